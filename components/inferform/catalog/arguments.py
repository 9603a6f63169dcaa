"""Engine arguments as people write them, turned into the values that vLLM would have."""

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from packaging.version import Version

from inferform.catalog.releases import Argument, vllm_lifetime, vllm_release, vllm_versions

_BOOLEANS = {"true": True, "false": False}


def find_argument(name: str, vllm: Version | None) -> Argument | None:
    """An engine or frontend argument of that release. With no release, the newest one that has it decides."""
    if vllm is None:
        lifetimes = (vllm_lifetime(table, name) for table in ("arguments", "frontend_arguments"))
        vllm = max((lifetime.last for lifetime in lifetimes if lifetime), default=vllm_versions()[-1])
    release = vllm_release(vllm)
    return release.arguments.get(name) or release.frontend_arguments.get(name)


def coerce_arguments(arguments: Mapping[str, Any], vllm: Version | None) -> dict[str, Any]:
    """Reads quoted numbers, `32k`, `"true"` and JSON text. What it cannot read stays as it is, for the rules."""
    coerced = {}
    for name, value in arguments.items():
        argument = find_argument(name, vllm) or find_argument(name, None)
        coerced[name] = coerce_value(argument, value) if argument else value
    return coerced


def has_type(argument: Argument, value: Any) -> bool:
    """Whether the value is of a type that the argument takes. Its choices are another matter."""
    kinds = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
    kind = "object" if isinstance(value, Mapping) else "array" if isinstance(value, list | tuple) else None
    kind = kind or next((name for base, name in kinds.items() if isinstance(value, base)), None)
    return not argument.types or kind in argument.types or (kind == "integer" and "number" in argument.types)


def coerce_value(argument: Argument, value: Any) -> Any:
    types = argument.types
    if isinstance(value, float) and value.is_integer() and "integer" in types and "number" not in types:
        return int(value)
    if not isinstance(value, str) or value in argument.choices:
        return value
    text = value.strip()
    if "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if "integer" in types and (integer := _read_integer(text)) is not None:
        return integer
    if argument.auto and text.lower() == "auto":
        return -1
    if "number" in types and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.ASCII | re.IGNORECASE):
        return number if math.isfinite(number := float(text)) else value
    if ("object" in types and text.startswith("{")) or ("array" in types and text.startswith("[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return value
    return None if "null" in types and text == "None" else value


def _read_integer(text: str) -> int | None:
    """As vLLM's `human_readable_int`: k, m, g and t are powers of 1000, and their capitals powers of 1024."""
    if re.fullmatch(r"[-+]?\d{1,24}", text, re.ASCII):
        return int(text)
    if match := re.fullmatch(r"(\d{1,24}(?:\.\d+)?)([kmgt])|(\d{1,24})([KMGT])", text, re.ASCII):
        number, suffix = (part for part in match.groups() if part)
        return int(Decimal(number) * (1024 if suffix.isupper() else 1000) ** ("kmgt".index(suffix.lower()) + 1))
    return None
