"""Sets fields of services in a stack file, keeping its comments and the rest of its layout."""

import io
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from inferform.documents import read_text
from inferform.errors import InputError
from inferform.findings import Place
from inferform.spec.project import PulumiProject, shown
from inferform.spec.stack import Stack
from inferform.spec.stackfile import NAMESPACE, stack_from_text

Edits = Mapping[tuple[str, ...], str]
"""Values by their path below `services`."""


def _edited(value: Any, path: tuple[str, ...], new: str) -> Any:
    """A copy of a declaration with one field set."""
    if not path:
        return new
    if isinstance(value, dict):
        return value | {path[0]: _edited(value[path[0]], path[1:], new)}
    return value.model_copy(update={path[0]: _edited(getattr(value, path[0]), path[1:], new)})


def edit_stack(stack: Stack, edits: Edits) -> Stack:
    return reduce(lambda done, edit: _edited(done, ("services", *edit[0]), edit[1]), edits.items(), stack)


def edit_text(project: PulumiProject, name: str, stack: Stack, edits: Edits) -> str:
    """The file's new text. It is read back, and refused unless these fields alone have changed."""
    path = project.stack_path(name)
    try:
        text = _set(read_text(path), edits)
        if stack_from_text(project, name, text).stack == edit_stack(stack, edits):
            return text
    except (YAMLError, InputError, AttributeError, TypeError):
        pass
    raise edit_yourself(edits, f"{shown(path)} shares or writes them in a way that cannot be edited", shown(path))


def edit_yourself(edits: Edits, why: str, file: str) -> Exception:
    fields = "; ".join(f"services.{'.'.join(path)}: {value}" for path, value in edits.items())
    return InputError.of("promote", f"fields must change, but {why}", f"set {fields}; then promote again", Place(file))


def _set(text: str, edits: Edits) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    # ruamel.yaml keeps comments and styles, but has one indentation for the whole file.
    indent = len(found[1]) if (found := re.search(r"^( +)[^\s#]", text, re.MULTILINE)) else 2
    dash = re.search(r"^( *)\S.*:\s*\n\1( *)- ", text, re.MULTILINE)
    offset = len(dash[2]) if dash else indent
    yaml.indent(mapping=indent, sequence=offset + 2, offset=offset)
    document = yaml.load(text.replace("\r\n", "\n"))
    for (*blocks, field), value in edits.items():
        node = document
        for key in ("config", f"{NAMESPACE}:services", *blocks):
            if isinstance(node.get(key), str):
                node[key] = {"source": node[key]}
            node = node.setdefault(key, {})
        node[field] = value if re.match("[A-Za-z]", value) else SingleQuotedScalarString(value)
    yaml.dump(document, written := io.StringIO())
    return written.getvalue().replace("\n", "\r\n") if "\r\n" in text else written.getvalue()
