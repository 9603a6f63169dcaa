"""YAML inside a string, where a syntax error is a finding and not the end of the check."""

from inferform.documents import Node, load_embedded
from inferform.errors import InputError
from inferform.readers.scope import Scope


def read_embedded(node: Node, scope: Scope) -> Node:
    """A node with no value if the text cannot be read."""
    if not isinstance(node.value, str):
        return node
    try:
        return load_embedded(node)
    except InputError as error:
        if "{{" in node.value or "{%" in node.value:
            scope.unread(f"{node.key} is a template, so it was not read", "check the rendered text", node.place)
        else:
            scope.findings += error.findings
        return Node.of(None, node.place)
