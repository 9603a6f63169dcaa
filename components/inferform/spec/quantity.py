"""Kubernetes quantities, such as `500m` and `16Gi`."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

_BINARY = {f"{letter}i": Decimal(1024**power) for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {"m": Decimal("0.001"), "": Decimal(1)} | {
    letter: Decimal(1000**power) for power, letter in enumerate("kMGTPE", 1)
}


def _split(value: Any) -> tuple[Decimal, str]:
    match = re.fullmatch(r"(\d{1,24}\.?\d*|\.\d+)(?:([eE][-+]?\d\d?)|([KMGTPE]i|[mkMGTPE]))?", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a Kubernetes quantity; write it like 500m, 4 or 16Gi")
    number, exponent, unit = (part or "" for part in match.groups())
    return Decimal(number + exponent) * (_BINARY | _DECIMAL)[unit], unit


def parse_quantity(value: Any) -> float:
    """In cores or bytes. Raises ValueError."""
    return float(_split(value)[0])


def canonical_quantity(value: Any) -> str:
    """As Kubernetes would write it back. KubeRay rewrites any other spelling, which a refresh then shows as drift."""
    amount, unit = _split(value)
    binary = unit in _BINARY and amount >= 1024 and amount % 1 == 0
    units = {"": Decimal(1), **_BINARY} if binary else _DECIMAL
    for suffix, size in reversed(units.items()):
        if amount >= size and amount % size == 0:
            return f"{int(amount / size)}{suffix}"
    return f"{math.ceil(amount * 1000)}m" if amount else "0"


Quantity = Annotated[
    str, BeforeValidator(canonical_quantity), WithJsonSchema({"type": ["string", "number"], "examples": ["16Gi"]})
]
