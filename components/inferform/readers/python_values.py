"""The constant values in Python source, worked out from its syntax tree. Nothing is run."""

import ast
from collections import Counter
from typing import Any

from inferform.documents import Node
from inferform.documents.node import Key, Source
from inferform.readers.description import UNKNOWN, Variable
from inferform.readers.numbers import number, whole_number

MAX_STEPS = 20_000
MAX_DEPTH = 30
# Calls that do no more than hold their keyword arguments.
_RECORDS = {"dict", "ModelLoadingConfig", "AutoscalingConfig", "CloudMirrorConfig", "LoraConfig", "RuntimeEnv"}
_CASTS = {"int": whole_number, "float": number}


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _bound_parameters(tree: ast.AST) -> dict[str, ast.expr]:
    """What a Serve deployment's constructor is given, where the script binds its class exactly once."""
    binds = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and called_name(node) == "bind"]
    constructors = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    if len(binds) != 1 or len(constructors) != 1:
        return {}
    call, signature = binds[0], constructors[0].args
    if any(isinstance(one, ast.Starred) for one in call.args) or not all(one.arg for one in call.keywords):
        return {}
    names = [parameter.arg for parameter in signature.args[1:]]
    defaults = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
    return defaults | dict(zip(names, call.args, strict=False)) | {one.arg or "": one.value for one in call.keywords}


class Constants:
    """Whatever cannot be told comes out as UNKNOWN, which is also the key that stands for an unknown `**`."""

    def __init__(self, tree: ast.AST, file: Node, env: dict[str, Variable], env_complete: bool) -> None:
        self.file, self.env, self.env_complete = file, env, env_complete
        self.source = Source(file.source.file)
        self.steps = 0
        bindings: Counter[str] = Counter()
        assigned: dict[str, ast.expr] = {}
        for node in ast.walk(tree):
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    assigned[name] = value
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    bindings[name] += 1
                case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()) | ast.Attribute(
                    ast.Name(name), "update" | "append" | "extend" | "pop" | "setdefault"
                ):
                    bindings[name] += 2
        assigned |= _bound_parameters(tree)
        self.assigned = {name: value for name, value in assigned.items() if bindings[name] == 1}

    def keywords(self, call: ast.Call) -> Node:
        """A call's keyword arguments, as a mapping whose keys know their lines."""
        return Node(self._record(call, 0), self.source, self.file, "", self.file.place_within(call.lineno).line)

    def value(self, node: ast.expr, depth: int = 0) -> Any:
        self.steps += 1
        if self.steps > MAX_STEPS or depth > MAX_DEPTH:
            return UNKNOWN
        depth += 1
        match node:
            case ast.Constant(str() | bool() | None as value):
                return value
            case ast.Constant(int() | float() as value) if abs(value) < 1e18:
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() as value)) if value < 1e18:
                return -value
            case ast.Name(name) if name in self.assigned:
                return self.value(self.assigned[name], depth)
            case ast.List(items) | ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
                return [self.value(item, depth) for item in items]
            case ast.BinOp(left, ast.Mult(), right):
                return self._product(self.value(left, depth), self.value(right, depth))
            case ast.BinOp(left, ast.Add(), right):
                first, second = self.value(left, depth), self.value(right, depth)
                return self._sized(first + second) if type(first) is type(second) is list else UNKNOWN
            case ast.Dict(keys, values):
                names = [key and str(self.value(key, depth)) for key in keys]
                return self._mapping(list(zip(names, values, strict=True)), depth)
            case ast.Subscript(ast.Attribute(_, "environ") | ast.Name("environ"), key):
                return self._variable([key], depth)
            case ast.Call():
                return self._call(node, depth)
        return UNKNOWN

    def _product(self, left: Any, right: Any) -> Any:
        if type(left) is list and type(right) is int and right * len(left) <= 1024:
            return self._sized(left * right, right)
        return left * right if type(left) is type(right) is int and abs(left * right) < 1e18 else UNKNOWN

    def _sized(self, items: list[Any], copies: int = 1) -> Any:
        """Copies of nested lists would grow faster than the steps that made them."""
        return UNKNOWN if copies > 1 and any(len(repr(item)) > 200 for item in items[: len(items) // copies]) else items

    def _call(self, call: ast.Call, depth: int) -> Any:
        name = called_name(call)
        if name in _RECORDS and not call.args:
            return self._record(call, depth)
        if name == "getenv" or (name == "get" and getattr(getattr(call.func, "value", None), "attr", "") == "environ"):
            return self._variable(call.args, depth)
        if name in _CASTS and len(call.args) == 1:
            amount = _CASTS[name](self.value(call.args[0], depth))
            return UNKNOWN if amount is None else amount
        return UNKNOWN

    def _variable(self, arguments: list[ast.expr], depth: int) -> Any:
        name = self.value(arguments[0], depth) if arguments else UNKNOWN
        if isinstance(name, str) and name in self.env:
            value = self.env[name].value
            return UNKNOWN if value is None else value
        return self.value(arguments[1], depth) if arguments[1:] and self.env_complete and name != UNKNOWN else UNKNOWN

    def _record(self, call: ast.Call, depth: int) -> dict[str, Any]:
        return self._mapping([(keyword.arg, keyword.value) for keyword in call.keywords], depth)

    def _mapping(self, entries: list[tuple[Any, ast.expr]], depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines: dict[Key, int] = {}
        for key, node in entries:
            value = self.value(node, depth)
            more = {key: value} if key is not None else value if isinstance(value, dict) else {UNKNOWN: True}
            mapping |= more
            lines |= dict.fromkeys(more, self.file.place_within(node.lineno).line or 0)
        self.source.lines[id(mapping)] = lines
        self.source.containers.append(mapping)
        return mapping
