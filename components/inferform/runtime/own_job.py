"""How a gate's pod speaks to those who wait for its Job: by phases, then a report or a verdict."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from .diagnosis import redact
from .failure import Failure
from .kube import Kube, Object
from .notes import annotations, noted

_PHASES_KEPT = 20
_PHASE_LENGTH = 1000


class OwnJob:
    def __init__(self, kube: Kube, name: str) -> None:
        self.kube, self.name = kube, name
        self.phase = ""

    def read(self) -> Object | None:
        """By an empty patch, so that the gate's role needs no second verb on Jobs."""
        return self.kube.patch("jobs", self.name, {})

    def say(self, phase: str) -> None:
        """The last phases are kept and numbered, since one can be over before a watcher looks again."""
        if phase == self.phase:
            return
        self.phase = phase
        print(phase)
        earlier = phases(self.read())
        latest = (earlier[-1][0] + 1 if earlier else 1, redact(phase)[:_PHASE_LENGTH])
        self.kube.patch("jobs", self.name, annotations(phases=[*earlier, latest][-_PHASES_KEPT:]))

    def report(self, report: Object) -> None:
        self.kube.patch("jobs", self.name, annotations(report=report))


def phases(job: Object | None) -> list[tuple[int, str]]:
    """Oldest first. The numbers go on from one pod of the Job to the next."""
    return [(number, phase) for number, phase in noted(job, "phases") or ()]


def run_in_job(run: Callable[[OwnJob], None]) -> None:
    # As process 1, Python would ignore the signal. This status is not a verdict, so the Job starts another pod.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
    try:
        run(OwnJob(Kube.in_cluster(), os.environ["INFERFORM_JOB"]))
    except Failure as failure:
        # Pulumi prints a failed pod's termination message, of which Kubernetes keeps 4096 bytes.
        verdict = redact(str(Failure(failure.cause[:2400], failure.fix[:800])))
        Path("/dev/termination-log").write_text(verdict)
        sys.exit(verdict)
