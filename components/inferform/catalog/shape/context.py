"""The context limit, as `_get_and_verify_max_len` in vllm/config/model.py derives it."""

from collections.abc import Mapping
from typing import Any

from inferform.catalog.shape.fields import Fields

LENGTH_FIELDS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_target_positions",
    "max_sequence_length",
    "max_seq_length",
    "seq_len",
)
_ALREADY_SCALED = ("su", "longrope", "llama3")


def ropes_of(text: Fields) -> list[Mapping[str, Any]]:
    """One set of rotary parameters, or one for each type of layer."""
    rope = text.get("rope_parameters") or {}
    return [value for value in rope.values() if isinstance(value, Mapping)] or [rope]


def context_limits(text: Fields) -> tuple[int | None, int | None]:
    """The longest context that vLLM accepts, and the one it picks where that is shorter."""
    stated = text.number("model_max_length")
    length = stated or min(filter(None, map(text.number, LENGTH_FIELDS)), default=0)
    if not length:
        return None, None
    if "roberta" in text.model_type and text.get("position_embedding_type", "absolute") == "absolute":
        return length - 2, None  # Positions start after the padding index.
    factor, default = 1.0, length
    for rope in [] if "gemma3" in text.model_type else ropes_of(text):
        kind = rope.get("rope_type") or rope.get("type")
        if kind not in _ALREADY_SCALED:
            factor = rope.get("factor") or factor
        if kind == "yarn":
            length = default = rope.get("original_max_position_embeddings") or length
        if kind in ("su", "longrope"):
            default = text.number("original_max_position_embeddings", length)
    limit = max(int(length * factor), stated)
    return limit, picked if (picked := int(default * factor)) < limit else None
