"""The names that vLLM registers: variables, architectures, parsers and quantisation methods."""

import ast
import re
from typing import Any

from tools.catalog.source import Located, Package, strings_in

_MODELS = "vllm.model_executor.models.registry"
_QUANTIZATION = "vllm.model_executor.layers.quantization"


def read_registries(package: Package) -> dict[str, dict[str, Any]]:
    dropped = package.entries(package.find(f"{_MODELS}._PREVIOUSLY_SUPPORTED_MODELS"))
    return {
        "variables": dict.fromkeys(package.entries(package.find("vllm.envs.environment_variables")), 1),
        "architectures": dict.fromkeys(package.entries(package.find(f"{_MODELS}._VLLM_MODELS")), 1),
        "dropped_architectures": {name: ast.literal_eval(version) for name, version in dropped.items()},
        "tool_parsers": _parsers(package, "tool_parsers", "ToolParserManager"),
        "reasoning_parsers": _parsers(package, "reasoning", "ReasoningParserManager"),
        "quantizations": _quantizations(package),
    }


def _parsers(package: Package, folder: str, manager: str) -> dict[str, int]:
    """Registered by a decorator in old releases, and by a table in newer ones."""
    names: list[str] = []
    for module in package.search(manager, rf"\.{folder}"):
        for arguments in re.findall(rf"^@{manager}\.register_module\(([^)]*)\)", package.text(module), re.MULTILINE):
            names += re.findall(r"""["']([^"']+)["']""", arguments)
        for table in re.findall(r"^(_\w+_PARSERS_TO_REGISTER)\b", package.text(module), re.MULTILINE):
            names += package.entries(package.find(f"{module}.{table}"))
    return dict.fromkeys(names, 1)


def _quantizations(package: Package) -> dict[str, int]:
    """Each method's lowest capability, as vLLM writes it (75 for 7.5), or 0 if that is no constant."""
    names = package.bindings(_QUANTIZATION)
    listed, getter = names.get("QuantizationMethods") or names["QUANTIZATION_METHODS"], names["get_quantization_config"]
    assert isinstance(listed, ast.AST) and isinstance(getter, ast.AST)
    local = package.bind(_QUANTIZATION, ast.walk(getter))
    table = local["method_to_config"]
    assert isinstance(table, ast.AST)
    classes = {
        method: package.find(str(local.get(ast.unparse(cls))))
        for method, cls in package.entries(Located(_QUANTIZATION, table)).items()
    }
    return {method: _min_capability(package, classes.get(method)) for method in strings_in(listed)}


def _min_capability(package: Package, config: Located | None) -> int:
    for cls in reversed(package.lineage(config)):
        match package.bind(cls.module, ast.iter_child_nodes(cls.node)).get("get_min_capability"):
            case ast.FunctionDef(body=[ast.Return(ast.Constant(int(floor)))]):
                return floor
            case ast.FunctionDef(body=[ast.Expr(), ast.Return(ast.Constant(int(floor)))]):
                return floor
            case ast.FunctionDef():
                break
    return 0
