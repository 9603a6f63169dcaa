"""Writes entries as a stack file, or into one, leaving every line that was there as it was."""

import re
import textwrap
from typing import Any

import yaml

from inferform.documents import load_document
from inferform.errors import InputError
from inferform.findings import Place
from inferform.importer.entries import Entries


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Pulumi's YAML reads more as numbers than PyYAML quotes, such as 1e3 and 0o7.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, "'" if re.fullmatch(r"[-+.\d][\w.+-]*", data) else None
        )


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 16)


def _sections(entries: Entries) -> dict[str, Any]:
    return {"inferform:pools": entries.pools, "inferform:services": entries.services}


def new_stack_text(entries: Entries) -> str:
    cluster = {"inferform:cluster": {"namespace": entries.namespace}} if entries.namespace else {}
    return _dump({"config": cluster | _sections(entries)})


def with_entries(text: str, file: str, entries: Entries) -> str:
    """It is read back, and refused unless the entries are all that has changed. Raises InputError."""
    before = load_document(text, file).value or {}
    wanted = dict(before.get("config") or {})
    newline = "\r\n" if "\r\n" in text else "\n"
    if "config" not in before:
        text += f"{'' if text.endswith(newline) or not text else newline}config:{newline}"
    for key, section in reversed(_sections(entries).items()):
        config = load_document(text, file)["config"]
        block, addition = (config[key], section) if key in (config.value or {}) else (config, {key: section})
        lines = text.splitlines(keepends=True)
        at = block.line or 1
        first = next((node.line for _, node in block.items()), None)
        indent = _indent(lines[first - 1]) if first else _indent(lines[at - 1]) + "  "
        lines[at - 1] = lines[at - 1].rstrip("\r\n") + newline
        lines.insert(at, textwrap.indent(_dump(addition), indent).replace("\n", newline))
        text, wanted[key] = "".join(lines), {**(wanted.get(key) or {}), **section}
        try:
            same = load_document(text, file).value == before | {"config": wanted}
        except InputError:
            same = False
        if not same:
            fix = "leave out --stack, and paste the entries that are printed"
            raise InputError.of("import", f"{key} is written in a way that cannot be added to", fix, Place(file, at))
    return text


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" "))]
