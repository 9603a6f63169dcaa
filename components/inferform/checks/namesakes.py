"""Judges a model that is read from a folder or a bucket by the catalog's model of the same name."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from inferform.catalog.models import model_names
from inferform.checks.context import Context
from inferform.findings import Finding
from inferform.readers.description import Engine


def namesake_of(location: str) -> str | None:
    """By the last part of a path or URL, or by the `models--org--name` folder of the hub's cache."""
    if not location.startswith(("/", "./")) and "://" not in location:
        return None
    folder = location.lower().partition("/snapshots/")[0].rstrip("/").rpartition("/")[2]
    return _by_short_name().get(folder.rpartition("--")[2])


def namesake_findings(
    engine: Engine, found: list[Finding], context: Context, judge: Callable[[Context], list[Finding]]
) -> list[Finding]:
    """What the namesake's shape adds to `found`. A folder can hold anything, so none of it is an error."""
    if context.in_stack or not engine.model or context.known_shape(engine):
        return []
    if not (name := namesake_of(engine.model.value)):
        return []
    known = {finding.rule for finding in found}
    return [
        replace(finding, severity="warning", message=f"{finding.message} (if it is a copy of {name})")
        for finding in judge(Context(lambda _: context.find_shape(name), context.is_gated))
        if finding.severity != "note" and finding.rule not in known
    ]


@cache
def _by_short_name() -> dict[str, str | None]:
    """None for a name that several publishers use."""
    names: dict[str, str | None] = {}
    for name in model_names():
        short = name.rpartition("/")[2].lower()
        names[short] = None if short in names else name
    return names
