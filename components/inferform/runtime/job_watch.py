"""Follows a Job from outside. A Job cannot report that its own pod does not start."""

from collections.abc import Mapping

from .failure import Failure
from .kube import Kube, Object
from .notes import noted
from .pod_status import STUCK_SECONDS, Spells, is_ending, stuck, waiting


class JobWatch:
    def __init__(self, kube: Kube, labels: Mapping[str, str], start_deadline: float) -> None:
        self.kube, self.start_deadline = kube, start_deadline
        self._selector = ",".join(f"{key}={value}" for key, value in labels.items())
        self._job, self._phase = "", ""
        self._spells = Spells()

    def poll(self) -> tuple[str | None, str | None]:
        """The phase if it is new, and why the Job will never run, if so. A missed look is no verdict."""
        try:
            phase, cause = self._look()
        except Failure:
            return None, None
        fresh, self._phase = phase != self._phase, phase or self._phase
        return phase if fresh else None, cause

    def fail(self) -> None:
        self.kube.patch("jobs", self._job, {"spec": {"activeDeadlineSeconds": 1}})

    def _look(self) -> tuple[str | None, str | None]:
        jobs = [job for job in self.kube.find("jobs", self._selector) if not finished(job) and not is_ending(job)]
        if not jobs:
            return None, None
        job = max(jobs, key=lambda job: job["metadata"]["creationTimestamp"])
        if job["metadata"]["name"] != self._job:
            self._job, self._spells = job["metadata"]["name"], Spells()
        if job["status"].get("ready"):
            self._spells.clear()
            return noted(job, "phase"), None
        pods = self.kube.find("pods", f"batch.kubernetes.io/job-name={self._job}")
        events = self.kube.find("events", fields="type=Warning")
        refused = (
            event["message"] for event in events if event["involvedObject"].get("name") == self._job and not pods
        )
        cause = next(filter(None, (*(stuck(pod, events) for pod in pods), *refused)), None)
        wait = next(filter(None, map(waiting, pods)), None)
        if self._spells.lasted("stuck", cause) > STUCK_SECONDS:
            return None, cause
        if self._spells.lasted("waiting", wait) > self.start_deadline:
            return None, f"after {self.start_deadline:.0f} s, the gate's own pod is still {wait}"
        return wait, None


def finished(job: Object) -> str | None:
    """Complete or Failed."""
    conditions = job.get("status", {}).get("conditions") or ()
    return next((c["type"] for c in conditions if c["type"] in ("Complete", "Failed") and c["status"] == "True"), None)
