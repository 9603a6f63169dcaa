"""Writes model_defaults.json: the defaults of transformers' config classes, for the fields that a shape is read from.

uv run --with transformers python -m tools.models.defaults
"""

import json
import re
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto import modeling_auto

CATALOG = Path(__file__).parents[2] / "components" / "inferform" / "catalog"
# A class computes these from other fields when they are left out, so a default instance's values would mislead.
COMPUTED = {
    "layer_types",
    "mlp_layer_types",
    "layers_block_type",
    "rope_parameters",
    "rope_scaling",
    "dtype",
    "architectures",
    "model_type",
    "hybrid_override_pattern",
}
PARTS = ("text_config", "vision_config", "audio_config")


def declared_defaults(config: Any, wanted: set[str]) -> dict[str, Any]:
    declared = {name: getattr(config, name, None) for name in sorted(wanted - COMPUTED)}
    return {name: value for name, value in declared.items() if isinstance(value, int | float | str)}


def main() -> None:
    source = "".join(path.read_text(encoding="utf-8") for path in (CATALOG / "shape").glob("*.py"))
    wanted = set(re.findall(r'"(\w+)"', source))
    names = {
        *modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        *modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        *("bert", "roberta", "xlm-roberta", "modernbert", "mpnet", "distilbert", "qwen2_audio", "voxtral"),
        *("siglip_vision_model", "clip_vision_model", "pixtral", "ministral3"),
    }
    table: dict[str, dict[str, Any]] = {}
    for name in sorted(names):
        config = transformers.CONFIG_MAPPING[name]
        entry = table.setdefault(name, {}) | declared_defaults(config, wanted)
        if config.sub_configs.keys() & PARTS:
            try:
                instance = config()
            except Exception:  # Some need timm, or have no default parts.
                continue
            for part in filter(lambda part: getattr(instance, part, None), PARTS):
                inner = getattr(instance, part)
                entry[f"{part}_type"] = kind = inner.model_type if inner.model_type != name else f"{name}.{part}"
                table.setdefault(kind, declared_defaults(type(inner), wanted))
        table[name] = entry
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(table.items()) if entry)
    origin = f"Config classes of transformers {transformers.__version__}, by python -m tools.models.defaults"
    text = f'{{"source": "{origin}", "model_types": {{\n{rows}\n}}}}\n'
    (CATALOG / "data" / "model_defaults.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
