"""An image reference, by the grammar of distribution/reference."""

import re
from dataclasses import dataclass

from inferform.errors import InputError

DOCKER_HUB = "docker.io"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:]+\])(?::\d{{1,5}})?")
_REST = re.compile(
    rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}|sha512:[0-9a-f]{{128}}))?", re.ASCII
)


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    tag: str | None
    digest: str | None

    @property
    def target(self) -> str:
        """A digest wins over a tag beside it."""
        return self.digest or self.tag or "latest"


def parse_reference(text: str) -> Reference:
    first, slash, rest = text.partition("/")
    if not slash or not (first == "localhost" or re.search("[.:A-Z]", first)):
        first, rest = DOCKER_HUB, text
    match = _REST.fullmatch(rest) if _HOST.fullmatch(first) and len(text) <= 512 else None
    if not match:
        fix = "write it like registry.example.com/team/name:tag, with no scheme and the name in lower case"
        raise InputError.of("image-reference", f"{text!r} is not an image reference", fix)
    registry = DOCKER_HUB if first in ("index.docker.io", "registry-1.docker.io") else first
    official = registry == DOCKER_HUB and "/" not in match[1]
    return Reference(registry, f"library/{match[1]}" if official else match[1], match[2], match[3])
