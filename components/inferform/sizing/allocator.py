"""What PyTorch's caching allocator adds to the weights, which vLLM counts as part of them."""

from inferform.catalog.shape import ModelShape
from inferform.sizing.settings import Settings

_MIB = 2**20


def layer_slack(shape: ModelShape, settings: Settings, attention: int, dense: int, sparse: int) -> float:
    """In bytes, for so many attention blocks, dense MLPs and layers of experts. vLLM fuses QKV, and gate with up."""
    hidden, tensor, inputs = shape.hidden_size, settings.tensor, 2 if shape.gated_mlp else 1
    heads, kv_heads = shape.heads / tensor, max(1, shape.kv_heads / tensor)
    wide = shape.intermediate_size / tensor
    widths = [(dense, inputs * wide), (dense, wide)]
    if not shape.latent:
        fused = (1 + shape.gated_attention) * heads + 2 * kv_heads
        widths += [(attention, fused * shape.head_dim), (attention, heads * shape.head_dim)]
    if shape.experts:
        wide = shape.experts.count * shape.experts.intermediate_size / (tensor * settings.data)
        widths += [(sparse, inputs * wide), (sparse, wide)]
    value_bytes = settings.quantization.bits / 8 if settings.quantization else settings.value_bytes
    return sum(count * _slack(width * hidden * value_bytes, settings.release) for count, width in widths)


def _slack(size: float, release: tuple[int, ...]) -> float:
    """A tensor of 10 MiB or more gets a segment of whole 2 MiB, and keeps the rest unless over 1 MiB can be split off.
    From 0.21 vLLM loads with `max_split_size_mb:20`, so that no larger segment is split."""
    rest = -size % (2 * _MIB)
    kept = rest <= _MIB or (release >= (0, 21) and size >= 20 * _MIB)
    return rest if size >= 10 * _MIB and kept else 0
