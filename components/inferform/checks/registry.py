"""How a rule is declared, and how it speaks."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from inferform.findings import Finding, Place

_Check = TypeVar("_Check", bound=Callable[[Any, Any], Iterable[Finding]])


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    explanation: str
    authority: str | None = None
    subject: type | None = None
    """What `check` judges. None for an id whose findings are raised elsewhere, as while reading a file."""
    check: Callable[[Any, Any], Iterable[Finding]] | None = None
    waivable: bool = False


class CannotCheck(Exception):
    """A rule lacks a fact. Rules that lack the same one share a note."""

    def __init__(self, reason: str, fix: str) -> None:
        self.reason, self.fix = reason, fix


_RULES: dict[str, Rule] = {}


def rule(id: str, subject: type, authority: str | None = None, *, waivable: bool = True) -> Callable[[_Check], _Check]:
    """Declares `check(subject, context)`. Its docstring's first paragraph is the summary, and the rest explains."""

    def declare(check: _Check) -> _Check:
        summary, _, explanation = (inspect.getdoc(check) or "").partition("\n\n")
        if id in _RULES:
            raise ValueError(f"rule {id} is declared twice")
        _RULES[id] = Rule(id, " ".join(summary.split()), explanation, authority, subject, check, waivable)
        return check

    return declare


@cache
def rules(package: str) -> tuple[Rule, ...]:
    """Those that the modules of `rules` or `stack_rules` declare, in the order of module names and then of lines."""
    prefix = f"{__package__}.{package}"
    for module in pkgutil.iter_modules(importlib.import_module(prefix).__path__, f"{prefix}."):
        importlib.import_module(module.name)
    declared = (rule for rule in _RULES.values() if rule.check.__module__.startswith(prefix))
    return tuple(sorted(declared, key=lambda rule: rule.check.__module__))


def error(message: str, fix: str, place: Place | None = None) -> Finding:
    """It will fail."""
    return Finding("", "error", message, fix, place or Place())


def warning(message: str, fix: str, place: Place | None = None) -> Finding:
    return Finding("", "warning", message, fix, place or Place())


def note(message: str, fix: str, place: Place | None = None) -> Finding:
    return Finding("", "note", message, fix, place or Place())


def failure(certain: bool, message: str, fix: str, place: Place | None = None) -> Finding:
    """An error when every fact behind it is known, and otherwise a warning."""
    return (error if certain else warning)(message, fix, place)
