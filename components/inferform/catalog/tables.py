"""Reading the tables in `data/`. Each is parsed on first use, so a command pays only for what it asks."""

import csv
import json
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("data")


def read_rows(name: str) -> list[dict[str, str]]:
    return parse_rows(DATA / f"{name}.tsv")


def parse_rows(path: Path) -> list[dict[str, str]]:
    """A tab-separated table, less its `#` comments."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))


@cache
def read_json(name: str) -> dict[str, Any]:
    table: dict[str, Any] = json.loads((DATA / f"{name}.json").read_bytes())
    return table
