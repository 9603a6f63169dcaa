"""The failures that users are meant to read. The CLI and the components print them with no traceback."""

from collections.abc import Iterable

from inferform.findings import Finding, Place


class InferformError(Exception):
    """Carries every finding at once."""

    exit_status = 2

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n\n".join(map(str, self.findings)))

    @classmethod
    def of(cls, rule: str, message: str, fix: str, place: Place | None = None) -> "InferformError":
        return cls([Finding(rule, "error", message, fix, place or Place())])


class InputError(InferformError):
    """The input has errors."""

    exit_status = 1


class UnavailableError(InferformError):
    """The command could not run: a file, registry, hub or cluster was out of reach."""

    exit_status = 2
