"""The vision and audio encoders of a multimodal model."""

from inferform.catalog.shape.fields import Fields
from inferform.catalog.shape.model import Tower

_GATED = ("qwen2_5_vl", "qwen2_5_omni", "pixtral", "mistral3", "glm4v", "gemma4")
# Image limits are in preprocessor_config.json, which sizing does not read. These are the published processors' own.
_ITEM_TOKENS = {"qwen": 16384, "glm4v": 6144, "kimi_vl": 1024, "kimi_k25": 4096, "gemma4": 280, "gemma3": 256}
_TILES = {"llama4": 17, "idefics3": 17, "smolvlm": 17, "internvl": 13, "llava_next": 5, "llava_onevision": 10}


def towers_of(whole: Fields, text_hidden: int) -> tuple[Tower, ...]:
    towers = []
    if isinstance(given := whole.given.get("vision_config"), dict):
        towers.append(_vision(whole, whole.part("vision_config", given), text_hidden))
    if isinstance(given := whole.given.get("audio_config"), dict):
        towers.append(_audio(whole.part("audio_config", given), text_hidden))
    return tuple(towers)


def _vision(whole: Fields, vision: Fields, text_hidden: int) -> Tower:
    family = whole.model_type
    hidden = vision.number("embed_dim") or vision.number("hidden_size", 1152)
    wide = vision.number("intermediate_size", int(hidden * vision.get("mlp_ratio", 4)))
    if family.startswith("glm4v"):
        wide = vision.number("out_hidden_size", wide)
    matrices = 3 if family.startswith(_GATED) or vision.model_type == "pixtral" else 2
    patch = vision.number("patch_size", 14)
    patches = (vision.number("image_size", 448) // patch) ** 2
    side = (
        vision.number("spatial_merge_size")
        or vision.number("merge_kernel_size")
        or vision.number("merge_size")
        or vision.number("pooling_kernel_size")
        or whole.number("spatial_merge_size")
        or whole.number("scale_factor")
        or round(1 / (vision.get("pixel_shuffle_ratio") or whole.get("downsample_ratio") or 1))
    )
    merged = hidden * side**2
    levels = 1 + len(vision.get("deepstack_visual_indexes", ()))
    projector = merged * (merged + text_hidden) * levels
    if family.startswith("gemma"):
        projector = hidden * text_hidden  # Patches are pooled, not concatenated.
    elif family in ("idefics3", "smolvlm"):
        projector = merged * text_hidden
    elif family.startswith(("llava", "mistral3")):
        projector = (hidden + text_hidden) * text_hidden + merged * hidden * (side > 1)
    tiles = next((count for name, count in _TILES.items() if family.startswith(name)), 1)
    tokens = next((count for name, count in _ITEM_TOKENS.items() if family.startswith(name)), 0)
    layer = 4 * hidden**2 + matrices * hidden * wide + 9 * hidden + wide
    return Tower(
        modality="image",
        parameters=vision.number("num_hidden_layers", 27) * layer + projector + hidden * (3 * patch**2 + patches),
        hidden_size=hidden,
        intermediate_size=wide,
        heads=vision.number("num_attention_heads", 16),
        item_tokens=tokens or max(1, tiles * patches // side**2),
        patches_per_token=max(1, patches // tokens) if family == "gemma3" else side**2,
        feature_levels=levels,
    )


def _audio(audio: Fields, text_hidden: int) -> Tower:
    hidden = audio.number("hidden_size", 1280)
    wide = audio.number("intermediate_size", 4 * hidden)
    layer = 4 * hidden**2 + 2 * hidden * wide
    if audio.model_type.startswith("gemma"):
        layer = 8 * hidden**2 + 4 * hidden * wide  # A conformer has two MLPs and a convolution block.
    return Tower(
        modality="audio",
        parameters=audio.number("num_hidden_layers", 12) * layer + hidden * (3 * hidden + text_hidden),
        hidden_size=hidden,
        intermediate_size=wide,
        heads=audio.number("num_attention_heads", 8),
        item_tokens=audio.number("max_source_positions", 1500) // 2,
        patches_per_token=2,
    )
