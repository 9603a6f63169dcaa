"""Writes schemas/, docs/reference.md and the argument types from the types: `python -m tools.schemas`."""

import json
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from inferform.files import write_atomically
from inferform.lockfile import Lock
from inferform.spec.base import Seconds, Spec, Wired
from inferform.spec.fields import field_kinds, fields_of, kinds_of
from inferform.spec.schema import EXTENDS, schema_text, stack_schema
from inferform.spec.stack import Stack
from inferform.spec.stackfile import NAMESPACE
from tools.component_args import component_args

ROOT = Path(__file__).resolve().parents[1]

_INTRODUCTION = """\
# Reference

<!-- Generated from the types by `make schemas`. -->

Every field of a stack file. The components take the same fields, in this spelling or in snake_case.
[Stacks](stacks.md) says how the files are read.

| Type | Meaning |
|---|---|
| duration | Seconds, or text such as `90s`, `15m` and `1h30m` |
| input | A value that is only passed on. It may be a Pulumi secret or, in a program, an `Output`. |
"""
_WORDS: dict[Any, str] = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "any", Wired: "input"}


def generated() -> dict[str, str]:
    """By path from the repository's root."""
    lock = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Lock.model_json_schema()}
    return {
        "schemas/stack.schema.json": schema_text(stack_schema()),
        "schemas/lock.schema.json": schema_text(lock),
        "docs/reference.md": _reference(),
        "components/inferform/args.py": component_args(),
    }


def _reference() -> str:
    blocks: list[type[Spec]] = [Stack]
    lines = [_INTRODUCTION]
    for block in blocks:
        lines += [f"## {_title(block)}", "", " ".join(cleandoc(block.__doc__ or "").split()), ""]
        if block.short_form:
            fields = " and ".join(f"`{block.model_fields[name].alias}`" for name in block.short_form)
            lines += [f"A single value in place of the map stands for {fields}.", ""]
        lines += ["| Field | Type | Default | Meaning |", "|---|---|---|---|", *_rows(block, blocks), ""]
    return "\n".join(lines)


def _rows(block: type[Spec], blocks: list[type[Spec]]) -> Iterator[str]:
    prefix = f"{NAMESPACE}:" if block is Stack else ""
    if block is Stack:
        yield f"| `{prefix}extends` | text or list of text | | {EXTENDS} |"
    for name, field in fields_of(block).items():
        duration = Seconds in get_args(field.annotation) or get_args(Seconds)[-1] in field.metadata
        kind = "duration" if duration else _type(field_kinds(field), blocks)
        cells = (f"`{prefix}{name}`", kind, _default(field), field.description or "")
        yield f"| {' | '.join(cell.replace('|', '&#124;').replace('<', '&lt;') for cell in cells)} |".replace("  ", " ")


def _title(block: type[Spec]) -> str:
    return block.__name__.removesuffix("Spec")


def _type(kinds: tuple[Any, ...], blocks: list[type[Spec]]) -> str:
    """Adds each block that it names to `blocks`."""
    words = []
    for kind in kinds:
        if get_origin(kind) is Literal:
            words.append(", ".join(f"`{choice}`" for choice in get_args(kind)))
        elif get_origin(kind) in (dict, list, tuple):
            item = _type(kinds_of(get_args(kind)[get_origin(kind) is dict]), blocks)
            words.append(f"{'map' if get_origin(kind) is dict else 'list'} of {item}")
        elif isinstance(kind, type) and issubclass(kind, Spec):
            blocks += [kind] if kind not in blocks else []
            words.append(f"[{_title(kind)}](#{_title(kind).lower()})")
        else:
            words.append(_WORDS[kind])
    return " or ".join(words)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default is None:
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        write_atomically(ROOT / name, text)
