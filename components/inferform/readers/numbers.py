"""Numbers as manifests write them. Whatever is not one is None, never an exception."""

import re
from typing import Any

from inferform.spec.quantity import parse_quantity


def number(value: Any) -> float | None:
    """A number that is not negative, quoted or not."""
    if isinstance(value, str):
        return float(value) if re.fullmatch(r"\s*(\d{1,15}(\.\d*)?|\.\d+)\s*", value, re.ASCII) else None
    return float(value) if type(value) in (int, float) and 0 <= value < 1e18 else None


def whole_number(value: Any) -> int | None:
    amount = number(value)
    return int(amount) if amount is not None and amount.is_integer() else None


def count(value: Any, default: int) -> int:
    amount = whole_number(value)
    return default if amount is None else amount


def quantity(value: Any) -> float | None:
    try:
        return number(parse_quantity(value)) if isinstance(value, str | int | float) else None
    except (ValueError, ArithmeticError):
        return None
