"""What a release of Ray's Serve LLM accepts, and what it needs of vLLM."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tools.catalog.source import Located, Package

_SERVE = r"^ray\.llm\._internal\.serve\."


def read_ray(package: Package) -> dict[str, dict[str, Any]]:
    (config,) = package.search(r"\nclass LLMConfig\(", _SERVE)
    requirement = package.requirement("vllm", extra="llm")
    assert requirement
    fields = package.fields(package.find(f"{config}.LLMConfig"))
    accelerators = package.bindings("ray.util.accelerators.accelerators").values()
    return {
        "facts": {
            "vllm_requirement": str(requirement.specifier),
            "frontend_kwargs": bool(package.search(r"fields\(FrontendArgs\)", _SERVE)),
        },
        "llm_config_fields": {name: 1 for name in fields if not name.startswith("_")},
        "accelerator_types": {str(node.value): 1 for node in accelerators if isinstance(node, ast.Constant)},
        "vllm_names": vllm_names(package),
    }


def vllm_names(package: Package) -> dict[str, str]:
    """The names in vLLM without which no engine starts, each with the file that uses it.

    Those are what importing the engine's module imports, and what `__init__` and `start` reach outside any branch.
    """
    (engine,) = package.search(r"\nclass VLLMEngine\b", _SERVE)
    needed: dict[str, str] = {}
    modules = [engine]
    for module in modules:
        for name in _imports(package, module, _always_run(package.tree(module).body)):
            owner = name if name in package.modules else name.rpartition(".")[0]
            if owner in package.modules and owner not in modules:
                modules.append(owner)
            needed.setdefault(name, package.modules[module])
    cls = package.find(f"{engine}.VLLMEngine")
    assert cls
    needed = dict.fromkeys(_reached(package, cls), package.modules[engine]) | needed
    return {name: path for name, path in needed.items() if name.startswith("vllm.")}


def _reached(package: Package, cls: Located) -> Iterator[str]:
    scope = package.bindings(cls.module) | {"vllm": "vllm"}
    methods = package.bind(cls.module, ast.iter_child_nodes(cls.node))
    callable_by = scope | {f"self.{name}": method for name, method in methods.items()}
    calls = ["self.__init__", "self.start"]
    for call in calls:
        function = callable_by.get(call)
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        statements = list(_always_run(function.body))
        yield from _imports(package, cls.module, statements)
        names = scope | package.bind(cls.module, (s for s in statements if isinstance(s, ast.Import | ast.ImportFrom)))
        for node in (node for statement in statements for node in _always_evaluated(statement)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) not in calls:
                calls.append(ast.unparse(node.func))
            if isinstance(node, ast.Attribute) and (match := re.fullmatch(r"(\w+)(\.[\w.]+)", ast.unparse(node))):
                origin = names.get(match[1])
                yield origin + match[2] if isinstance(origin, str) else ""


def _imports(package: Package, module: str, statements: Iterable[ast.AST]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            yield from (f"{package.origin(module, statement)}.{alias.name}" for alias in statement.names)
        elif isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)


def _always_run(statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        match statement:
            case ast.If(test):
                yield test
            case ast.Try(body, handlers) if all(map(_gives_up, handlers)):
                yield from _always_run(body)
            case ast.Import() | ast.ImportFrom() | ast.Assign() | ast.Expr() | ast.Return():
                yield statement


def _gives_up(handler: ast.ExceptHandler) -> bool:
    """It raises, with no second try at vLLM. Ray falls back on SGLang first, which these images lack."""
    text = ast.unparse(handler)
    return bool(re.search(r"\braise", text)) and not re.search(r"(from|import) vllm", text)


def _always_evaluated(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    match node:
        case ast.BoolOp(_, [first, *_]) | ast.IfExp(first):
            yield from _always_evaluated(first)
        case ast.Lambda():
            return
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _always_evaluated(child)
