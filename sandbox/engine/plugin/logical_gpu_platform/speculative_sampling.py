"""Lets a speculating engine take sampled requests on the CPU.

vLLM 0.29 gives each drafted token its request's temperature, top-k and top-p with one kernel. The CPU's version writes
to an int64 copy of its output, so the real output stays uninitialised. Greedy requests in that batch are garbled too.
"""

import torch
from vllm.utils import cpu_triton_utils


def _expand(
    output: torch.Tensor, values: torch.Tensor, ends: torch.Tensor, replace_from: int, replace_to: int, **_: int
) -> None:
    lengths = ends.diff(prepend=ends.new_zeros(1))
    output.copy_(values.masked_fill(values == replace_from, replace_to).repeat_interleave(lengths))


def mend() -> None:
    cpu_triton_utils.expand_kernel.func = _expand
