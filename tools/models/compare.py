"""Compares computed parameter counts with those of transformers' own models, built without weights.

uv run --with transformers --with torch python -m tools.models.compare
"""

import torch
from transformers import CONFIG_MAPPING, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from inferform.catalog.shape import shape_from_config
from inferform.catalog.shape.families import ENCODERS, UNDERSTOOD
from inferform.sizing.weights import parameter_count


def main() -> None:
    errors = {}
    for name in sorted((UNDERSTOOD - ENCODERS) & MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys()):
        try:
            config = CONFIG_MAPPING[name]()
            with torch.device("meta"):
                real = AutoModelForCausalLM.from_config(config).num_parameters()
        except (TypeError, AttributeError):
            print(f"{name}: transformers cannot build it from its defaults")
            continue
        errors[name] = parameter_count(shape_from_config(config.to_dict())) / real - 1
    far = {name: f"{error:+.1%}" for name, error in errors.items() if abs(error) > 0.005}
    print(f"{len(errors) - len(far)} of {len(errors)} architectures within 0.5%; the others: {far}")


if __name__ == "__main__":
    main()
