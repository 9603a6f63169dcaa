"""Facts that change from release to release, held as `{name: [[since, value], ...]}`. A null value is a removal."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from inferform.catalog.tables import read_json


@dataclass(frozen=True)
class Lifetime:
    """When a name came and went."""

    added: Version | None
    """None if the oldest release in the catalog already had it."""
    removed: Version | None
    """The first release without it. None if the newest still has it."""
    last: Version
    """The newest release with it."""


@cache
def versions(project: str) -> tuple[Version, ...]:
    """Every release of `vllm` or `ray` in the catalog, oldest first."""
    return tuple(map(Version, _positions(project)))


@cache
def nearest(project: str, version: Version) -> Version:
    """The release that best stands for a version. A candidate or a local build counts as its final release."""
    known = versions(project)
    if version not in known:
        version = Version(version.base_version)
    return max((release for release in known if release <= version), default=known[0])


def is_outside(project: str, version: Version) -> bool:
    known = versions(project)
    return not known[0] <= Version(version.base_version) <= known[-1]


@cache
def table_at(project: str, table: str, version: Version) -> dict[str, Any]:
    """Each name's value in one of `versions(project)`."""
    positions, position = _positions(project), versions(project).index(version)
    values = {}
    for name, changes in read_json(f"{project}/{table}").items():
        for since, value in reversed(changes):
            if positions[since] <= position:
                if value is not None:
                    values[name] = value
                break
    return values


def lifetime(project: str, table: str, name: str) -> Lifetime | None:
    changes = read_json(f"{project}/{table}").get(name)
    if not changes:
        return None
    known, positions = versions(project), _positions(project)
    first, (latest, value) = positions[changes[0][0]], changes[-1]
    added = known[first] if first else None
    if value is None:
        return Lifetime(added, known[positions[latest]], known[positions[latest] - 1])
    return Lifetime(added, None, known[-1])


@cache
def _positions(project: str) -> dict[str, int]:
    return {version: position for position, (version, _) in enumerate(read_json(f"{project}/facts")["date"])}
