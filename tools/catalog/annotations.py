"""What a type annotation admits, in the terms of JSON, and what a default comes to."""

import ast
from dataclasses import dataclass
from functools import reduce
from typing import Any

from tools.catalog.source import Located, Package

_KINDS = {
    **dict.fromkeys(("dict", "Dict", "Mapping"), "object"),
    **dict.fromkeys(("list", "List", "set", "tuple", "Tuple", "Sequence"), "array"),
    "bool": "boolean",
    "int": "integer",
    "float": "number",
    "str": "string",
    "None": "null",
    "NoneType": "null",
}
# No configuration file can hold one of these.
_PYTHON_ONLY = {"type", "Type", "Callable", "dtype", "device"}


@dataclass(frozen=True)
class Admits:
    kinds: frozenset[str] = frozenset()
    """The kinds of which any value will do. `any` stands for what could not be read."""
    literals: tuple[Any, ...] = ()
    items: frozenset[str] = frozenset()

    def __or__(self, other: "Admits") -> "Admits":
        literals = tuple(dict.fromkeys(self.literals + other.literals))
        return Admits(self.kinds | other.kinds, literals, self.items | other.items)

    @property
    def types(self) -> list[str]:
        return sorted(self.kinds | {_KINDS[type(literal).__name__] for literal in self.literals})

    @property
    def choices(self) -> list[Any]:
        values = (value for value in self.literals if value is not None)
        return [] if self.kinds - {"null"} else sorted(values, key=lambda value: (isinstance(value, str), value))


def kind(name: str) -> Admits:
    return Admits(frozenset({name}))


def admits(package: Package, annotation: Located) -> Admits:
    def union(*nodes: ast.AST) -> Admits:
        return reduce(Admits.__or__, (admits(package, annotation.at(node)) for node in nodes), Admits())

    match annotation.node:
        case ast.Constant(str(text)):
            return union(ast.parse(text, mode="eval").body)
        case ast.BinOp(left, ast.BitOr(), right):
            return union(left, right)
        case ast.Tuple(members):
            return union(*members)
        case ast.Subscript(generic, inner):
            members = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            match ast.unparse(generic).rpartition(".")[2]:
                case "Literal":
                    literals = tuple(member.value for member in members if isinstance(member, ast.Constant))
                    return Admits(literals=literals) | union(*(m for m in members if not isinstance(m, ast.Constant)))
                case "Optional":
                    return union(inner) | kind("null")
                case "Union":
                    return union(inner)
                case "Annotated" | "SkipValidation" | "InitVar":
                    return union(members[0])
                case name if _KINDS.get(name) == "array":
                    return kind("array") | Admits(items=frozenset(union(members[0]).types))
            return union(generic)
    name = ast.unparse(annotation.node).rpartition(".")[2]
    if name in _KINDS or name in _PYTHON_ONLY:
        return kind(_KINDS[name]) if name in _KINDS else Admits()
    definition = package.resolve(annotation)
    if definition and isinstance(definition.node, ast.ClassDef):
        bases = " ".join(map(ast.unparse, definition.node.bases))
        return (
            kind("integer") | kind("string") if "IntEnum" in bases else kind("string" if "Enum" in bases else "object")
        )
    return admits(package, definition) if definition and isinstance(definition.node, ast.expr) else kind("any")


def constant(package: Package, default: Located | None) -> Any:
    """A default that is a plain number, boolean or string, followed through names. Otherwise None."""
    if default is None:
        return None
    match default.node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
        case ast.Call(ast.Name("Field" | "field"), values, keywords):
            given = [*values, *(keyword.value for keyword in keywords if keyword.arg == "default")]
            return constant(package, default.at(given[0])) if given else None
        case ast.Attribute(owner, name) | ast.Call(ast.Name("get_field"), [owner, ast.Constant(str(name))]):
            field = package.fields(package.resolve(default.at(owner))).get(name)
            return constant(package, field.default) if field else None
        case ast.Name():
            return constant(package, package.resolve(default))
    return None
