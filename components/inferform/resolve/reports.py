"""What a stack's outputs say that the gate has passed."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, StrictBool, ValidationError

from inferform.errors import InputError
from inferform.findings import Finding
from inferform.lockfile.entries import DIGEST
from inferform.spec.places import dotted


class PassedImage(BaseModel):
    reference: str
    digest: str = Field(pattern=DIGEST)
    architecture: str


class PassedModel(BaseModel):
    source: str
    revision: str | None = None
    commit: str | None = None


class Report(BaseModel):
    passed: StrictBool
    revision: str
    image: PassedImage
    model: PassedModel
    adapters: dict[str, PassedModel] = {}
    gpu: str | None = None
    arguments: dict[str, Any] = {}


def passing_reports(outputs: dict[str, Any], names: Iterable[str], stack: str) -> dict[str, Report]:
    """Raises unless each of these services has one, for the revision that it serves."""
    reports, findings = {}, []
    for name in names:
        output = outputs[name] if isinstance(outputs[name], dict) else {}
        written = output.get("report")
        try:
            if not isinstance(written, dict):
                cause = "has no report from the gate"
            elif written.get("passed") is not True:
                cause = "has not passed the gate"
            elif (report := Report.model_validate(written)).revision != output.get("revision"):
                cause = f"is at revision {output.get('revision')}, but what passed is {report.revision}"
            else:
                reports[name] = report
                continue
        except ValidationError as error:
            cause = f"has a report with no valid {dotted(error.errors()[0]['loc'])}"
        fix = f"run `pulumi up --stack {stack}` until it passes, or promote the others with --service"
        findings.append(Finding("promote", "error", f"in {stack}, service {name} {cause}", fix))
    if findings:
        raise InputError(findings)
    return reports
