"""What a request takes of one GPU's KV cache, as vllm/v1/core/kv_cache_utils.py lays it out."""

from dataclasses import dataclass

from inferform.catalog.shape import ModelShape
from inferform.sizing.settings import Settings
from inferform.sizing.weights import Stage, round_up


@dataclass(frozen=True, slots=True)
class CacheLayout:
    full: float
    """Bytes a token, in the layers that keep every token."""
    sliding: float
    """Bytes a token, in the layers that keep a window."""
    window: int
    """The most tokens that those keep: the window, and the batches on their way in."""
    state: float
    """Bytes a request, in recurrent layers."""
    block: int

    def request_bytes(self, length: int) -> float:
        kept = round_up(min(length, self.window), self.block) + self.block
        return self.full * round_up(length, self.block) + self.sliding * kept + self.state

    def longest_request(self, memory: float) -> int:
        """In tokens, for a cache of this many bytes."""
        memory -= self.state + self.sliding * self.block
        if memory <= 0:
            return 0
        if not self.full + self.sliding:
            return 2**40
        length = memory / (self.full + self.sliding)
        if length > (window := round_up(self.window, self.block)):
            length = (memory - self.sliding * window) / self.full if self.full else 2**40
        return int(length // self.block * self.block)

    def token_slots(self, memory: float) -> int:
        """The tokens that fit if every layer keeps every token. Recurrent layers' pages are a block's size."""
        per_token = self.full + self.sliding + self.state / self.block
        return int(memory / per_token // self.block * self.block) if per_token else 0


def cache_layout(shape: ModelShape, settings: Settings, stage: Stage) -> CacheLayout:
    full, sliding, recurrent = stage.count("FP") * shape.causal, stage.count("S") * shape.causal, stage.count("RP")
    full_bytes = _token_bytes(shape, settings, *shape.full_attention or (shape.kv_heads, shape.head_dim))
    sliding_bytes = _token_bytes(shape, settings, shape.kv_heads, shape.head_dim)
    block, state = settings.block_size, _state_bytes(shape, settings)
    if sliding and (settings.v0 or (full and not settings.hybrid_cache)):
        return CacheLayout(full * full_bytes + sliding * sliding_bytes, 0, 0, recurrent * state, block)
    if len(kinds := [count for count in (full, sliding, recurrent) if count]) > 1 and not settings.v0:
        # Layers are cached in groups of one size, and each kind is padded to whole groups.
        near = 1.5 if settings.release >= (0, 17) else 1.25 if settings.release >= (0, 12) else 1
        group = max(kinds) if max(kinds) < near * min(kinds) else min(kinds)
        full, sliding, recurrent = (round_up(count, group) for count in (full, sliding, recurrent))
    if recurrent and full and not settings.v0:
        # A block grows until its page can hold a recurrent layer's state.
        block = max(block, round_up(state / full_bytes, 16))
        state = block * full_bytes * (2 if settings.cached_states else 1)
    window = (shape.window or 0) - 1 + settings.batches_in_flight * settings.batched_tokens
    return CacheLayout(full * full_bytes, sliding * sliding_bytes, window, recurrent * state, block)


def _token_bytes(shape: ModelShape, settings: Settings, kv_heads: int, head_dim: int) -> float:
    if latent := shape.latent:
        # The sparse indexer caches FP8 keys, with a float32 scale for each 128.
        size = (latent.kv_rank + latent.rope_dim) * settings.kv_value_bytes + latent.index_dim * (1 + 4 / 128)
    else:
        size = 2 * max(1, kv_heads // settings.tensor) * head_dim * settings.kv_value_bytes
    return size / settings.context_parallel


def _state_bytes(shape: ModelShape, settings: Settings) -> float:
    if not (layer := shape.recurrent):
        return 0
    state_bytes = 4 if layer.float32_state else settings.value_bytes
    return (layer.conv_state * settings.value_bytes + layer.state * state_bytes) / settings.tensor
