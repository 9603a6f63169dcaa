"""Which tensor and pipeline sizes vLLM accepts for a shape. Both the choice of layout and the rules ask here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from packaging.version import Version

from inferform.catalog.shape import ModelShape
from inferform.catalog.shape.model import Group
from inferform.sizing.weights import round_up


@dataclass(frozen=True, slots=True)
class Obstacle:
    kind: Literal["heads", "kv-heads", "width", "quantization", "pipeline"]
    reason: str
    """Follows the model's name: "has 28 attention heads, which tensor_parallel_size 8 does not divide"."""
    cured_by_expert_parallel: bool = False


def obstacles(
    shape: ModelShape,
    tensor: int,
    pipeline: int = 1,
    arguments: Mapping[str, Any] | None = None,
    vllm: Version | None = None,
) -> list[Obstacle]:
    """Empty where vLLM accepts the split. With no release, it is the split that every release accepts."""
    expert_parallel = (arguments or {}).get("enable_expert_parallel") is True
    found = [*_tensor_obstacles(shape, tensor, vllm)] if tensor > 1 else []
    if pipeline > shape.layers:
        found.append(Obstacle("pipeline", f"has {shape.layers} layers, fewer than pipeline_parallel_size {pipeline}"))
    elif pipeline > 1 and not shape.causal:
        found.append(Obstacle("pipeline", "is an encoder, which vLLM does not divide into pipeline stages"))
    return [obstacle for obstacle in found if not (expert_parallel and obstacle.cured_by_expert_parallel)]


def admits(
    shape: ModelShape,
    tensor: int,
    pipeline: int = 1,
    arguments: Mapping[str, Any] | None = None,
    vllm: Version | None = None,
) -> bool:
    return not obstacles(shape, tensor, pipeline, arguments, vllm)


def tensor_sizes(shape: ModelShape, most: int, arguments: Mapping[str, Any] | None = None) -> list[int]:
    """Those that the shape admits, from 1 up."""
    return [
        size for size in range(1, min(most, 128) + 1) if shape.heads % size == 0 and admits(shape, size, 1, arguments)
    ]


def _tensor_obstacles(shape: ModelShape, tensor: int, vllm: Version | None) -> Iterator[Obstacle]:
    size = f"tensor_parallel_size {tensor}"
    if shape.heads % tensor and shape.mixers.strip("RN"):
        yield Obstacle("heads", f"has {shape.heads} attention heads, which {size} does not divide")
        return
    for heads in {shape.kv_heads, (shape.full_attention or (shape.kv_heads,))[0]}:
        if not shape.latent and heads % tensor and tensor % heads:
            yield Obstacle("kv-heads", f"has {heads} KV heads, and {size} is neither a divisor nor a multiple of that")
            return
    if shape.recurrent and shape.recurrent.heads % tensor:
        yield Obstacle(
            "heads", f"has {shape.recurrent.heads} heads in its recurrent layers, which {size} does not divide"
        )
        return
    if (vocabulary := round_up(shape.vocab_size, 64)) % tensor:
        yield Obstacle("width", f"has a vocabulary padded to {vocabulary}, which {size} does not divide")
    quantization = shape.quantization
    if quantization and quantization.method == "bitsandbytes":
        yield Obstacle("quantization", "is a bitsandbytes checkpoint, which vLLM can divide only into pipeline stages")
    for group, name, width in _split_widths(shape):
        routed = group == "experts"
        if width % tensor:
            yield Obstacle("width", f"has {name} of {width}, which {size} does not divide", routed)
        elif quantization and quantization.unquantized.get(group, 0) < 1:
            # Kernels for experts shrink or pad a group that does not divide; a block they cannot.
            padded = routed or quantization.format == "mxfp4" or quantization.method == "bitsandbytes"
            unit = max(quantization.block) if quantization.block else None if padded else quantization.group_size
            # From 0.29 the experts' FP8 blocks are refined, down to 32, at the price of the fastest kernels.
            if unit and routed and quantization.method == "fp8" and vllm and vllm.release >= (0, 29):
                unit = min(unit, 32)
            if unit and width % unit == 0 and width // tensor % unit:
                what = "block" if quantization.block else "group"
                reason = (
                    f"has {name} of {width}, and {size} leaves each GPU {width // tensor}, "
                    f"which is not a multiple of its quantisation {what} of {unit}"
                )
                yield Obstacle("quantization", reason, routed)


def _split_widths(shape: ModelShape) -> Iterator[tuple[Group, str, int]]:
    if "D" in shape.mlps:
        yield "mlp", "an intermediate size", shape.intermediate_size
    if shape.experts:
        yield "experts", "an expert size", shape.experts.intermediate_size
        yield "shared_experts", "a shared expert size", shape.experts.shared_size
    if shape.mixers.strip("RN"):
        yield (
            "attention",
            "an attention width",
            shape.heads * (shape.latent.value_dim if shape.latent else shape.head_dim),
        )
