"""Writes models.json: the shape of each model in models.tsv, derived from its config.json.

    uv run python -m tools.models.shapes [FOLDER...]

A config is read from FOLDER/<org>/<name>/config.json, or else downloaded from the hub (gated ones need HF_TOKEN).
"""

import csv
import json
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

from inferform.catalog.models import read_config
from inferform.catalog.shape import shape_from_config
from inferform.catalog.tables import DATA


def config_path(name: str, folders: list[Path]) -> Path:
    local = (path for folder in folders if (path := folder / name / "config.json").is_file())
    return (
        next(local, None)
        or Path(snapshot_download(name, allow_patterns=["config.json", "hf_quant_config.json"])) / "config.json"
    )


def main() -> None:
    lines = Path(__file__).with_name("models.tsv").read_text(encoding="utf-8").splitlines()
    rows = []
    for model in csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"):
        config = read_config(config_path(model["config_of"] or model["name"], list(map(Path, sys.argv[1:]))))
        shape = shape_from_config(config, pooling=model["pooling"] == "yes")
        gated = {"yes": True, "no": False}.get(model["gated"])
        entry = {"gated": gated, "source": model["source"], "shape": shape.model_dump(mode="json")}
        rows.append(f"{json.dumps(model['name'])}: {json.dumps(entry)}")
    text = '{"source": "python -m tools.models.shapes", "models": {\n' + ",\n".join(rows) + "\n}}\n"
    (DATA / "models.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
