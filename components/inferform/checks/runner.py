"""Runs the rules over subjects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from inferform.checks.context import Context
from inferform.checks.registry import CannotCheck, rules
from inferform.findings import Finding, Place


def judge(subjects: Iterable[Any], context: Context) -> list[Finding]:
    """Each subject meets the rules declared for its type. Its `place` stands in for a finding that gives none."""
    findings: list[Finding] = []
    for subject in subjects:
        place = getattr(subject, "place", Place())
        skipped: dict[tuple[str, str], list[str]] = {}
        for rule in rules():
            if not (rule.check and rule.subject and isinstance(subject, rule.subject)):
                continue
            try:
                for found in rule.check(subject, context):
                    findings.append(replace(found, rule=rule.id, place=found.place if str(found.place) else place))
            except CannotCheck as gap:
                skipped.setdefault((gap.reason, gap.fix), []).append(rule.id)
        findings += [
            Finding("unchecked", "note", f"{reason}, so these rules did not run: {', '.join(ids)}", fix, place)
            for (reason, fix), ids in skipped.items()
        ]
    return list(dict.fromkeys(findings))
