"""The facts that rules look up, each worked out once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Context:
    find_shape: Callable[[str], Any] = lambda name: None
