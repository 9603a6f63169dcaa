"""Lays a stack's own values over the defaults that it extends, and remembers where each was written."""

from collections.abc import Iterator
from typing import Any

from inferform.documents import Node
from inferform.errors import InputError
from inferform.findings import Place
from inferform.spec.fields import Slot, slot_at
from inferform.spec.places import dotted
from inferform.spec.secret import Secret
from inferform.spec.stack import Stack
from inferform.spec.validate import is_encrypted
from inferform.spec.workload import argument_name

At = tuple[str | int, ...]


class Layers:
    """Maps merge, whatever the spelling of their fields. Lists, scalars and secrets replace, and null removes."""

    def __init__(self) -> None:
        self.data: dict[str, Any] = {}
        self._nodes: dict[At, Node] = {}

    def add(self, key: str, value: Any, node: Node) -> None:
        """Lay one top-level key over what is there. `node` is where it was written, if anywhere."""
        self._set(self.data, key, value, node, slot_at(Stack, (key,)), (key,))

    def walk(self) -> Iterator[tuple[At, Any, Slot]]:
        pending: list[tuple[At, Any, Slot]] = [((), self.data, slot_at(Stack, ()))]
        for at, value, slot in pending:
            yield at, value, slot
            if isinstance(value, dict | list):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                pending += [((*at, key), item, slot.child(key)) for key, item in items]

    def places(self) -> Iterator[Place]:
        for at, _, _ in self.walk():
            if (node := self._nodes.get(at)) is not None:
                yield Place(node.source.file, node.line, dotted(at))

    def _set(self, into: dict[str, Any], key: str, value: Any, node: Node, slot: Slot, at: At) -> None:
        if value is None and key not in into and key == "operator" and len(at) == 1:
            fix = "write `{}` to install KubeRay with its defaults, or remove the line"
            raise InputError.of("invalid-value", "operator is empty", fix, node.place)
        # A null with nothing to remove is a field left empty. Anywhere else it is a value: a patch's, or a mistake.
        if value is None and (key in into or slot.field or str in slot.kinds):
            into.pop(key, None)
        else:
            into[key] = self._merge(into.get(key), value, node, slot, at)

    def _merge(self, below: Any, value: Any, node: Node, slot: Slot, at: At) -> Any:
        self._nodes[at] = node
        if isinstance(value, list):
            return [self._merge(None, item, node[i], slot.child(i), (*at, i)) for i, item in enumerate(value)]
        if type(value) in (int, float) and value == node.value and _holds_text(slot):
            return node.spelling
        if not isinstance(value, dict) or is_encrypted(value):
            return value
        merged = _as_map(below, slot)
        inherited = {_identity(key, slot): key for key in merged}
        for key, item in value.items():
            name = inherited.pop(_identity(key, slot), key) if inherited else key
            self._set(merged, name, item, node[key], slot.child(key), (*at, name))
        return merged


def _holds_text(slot: Slot) -> bool:
    """YAML reads `vllm: 0.20` as 0.2, so such a field takes its number as it was typed."""
    if slot.block and slot.block.short_form and str not in slot.kinds:
        slot = slot.child(slot.block.short_form[0])
    return str in slot.kinds and not {int, float} & set(slot.kinds)


def _as_map(below: Any, slot: Slot) -> dict[str, Any]:
    if below is None or Secret in slot.kinds or is_encrypted(below):
        return {}
    if isinstance(below, dict):
        return below
    return dict.fromkeys(slot.block.short_form, below) if slot.block else {}


def _identity(key: str, slot: Slot) -> str:
    return argument_name(key) if slot.block or (slot.field and slot.field.alias == "engine") else key
