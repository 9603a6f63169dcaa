"""What vLLM measures in its profile run, besides weights, and takes from the KV cache."""

from dataclasses import dataclass

from inferform.catalog.gpus import Gpu
from inferform.catalog.shape import ModelShape
from inferform.sizing.settings import GIB, Settings
from inferform.sizing.weights import Stage


@dataclass(frozen=True, slots=True)
class Overhead:
    activations: float
    non_torch: float
    graphs: float
    doubt: float


def overhead_of(shape: ModelShape, gpu: Gpu, settings: Settings, stage: Stage) -> Overhead:
    tokens, size, hidden = settings.batched_tokens, settings.value_bytes, shape.hidden_size
    forward = tokens * size * (3 * shape.intermediate_size / settings.tensor + 4 * hidden)
    rate = 36 if settings.release < (0, 17) else 12
    sampler = settings.sequences * shape.vocab_size * (rate + size + 0.5) + tokens * hidden * size
    peak = max(forward, sampler * (stage.last and not settings.pooling))
    hopper = gpu.capability >= (9, 0)
    non_torch = (0.25 if hopper else 0.1) + (settings.tensor > 1) * (1.8 if hopper else 0.2)
    graphs = 0.7 * (settings.graphs and settings.release >= (0, 21))
    return Overhead(peak, non_torch * GIB, graphs * GIB, 0.5 * GIB + 0.25 * peak)
