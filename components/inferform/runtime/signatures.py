"""Known failures, by the text that they print."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    id: str
    pattern: str
    cause: str
    fix: str


SIGNATURES: tuple[Signature, ...] = ()
