"""A workload may set a rule aside, with a reason that stays on show."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from inferform.checks.index import all_rules
from inferform.findings import Finding, Place
from inferform.spec.validate import nearest

ANNOTATION = "waive.inferform.dev/"
"""A manifest waives a rule with this prefix and the rule's id as an annotation, whose value is the reason."""


def waive(findings: Iterable[Finding], waivers: Mapping[str, str]) -> list[Finding]:
    """A waived finding becomes a note."""
    return [
        replace(finding, severity="note", message=f"{finding.message} (waived: {reason})")
        if finding.severity != "note"
        and (reason := waivers.get(finding.rule, "").strip())
        and (rule := all_rules().get(finding.rule))
        and rule.waivable
        else finding
        for finding in findings
    ]


def waiver_mistakes(waivers: Mapping[str, str], place_of: Callable[[str], Place], prefix: str) -> list[Finding]:
    """`place_of` finds a rule's id with `prefix` before it."""
    mistakes = []
    for name, reason in waivers.items():
        if not (rule := all_rules().get(name)):
            guess = nearest(name, (rule.id for rule in all_rules().values() if rule.waivable))
            problem = (
                f"there is no rule {name}",
                f"did you mean {guess}?" if guess else "`inferform explain` lists them",
            )
        elif not rule.waivable:
            problem = f"{name} cannot be waived", f"remove the waiver, and see `inferform explain {name}`"
        elif not reason.strip():
            problem = f"the waiver of {name} gives no reason", "say why the rule does not apply"
        else:
            continue
        mistakes.append(Finding("waiver", "error", *problem, place_of(prefix + name)))
    return mistakes
