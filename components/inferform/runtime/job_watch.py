"""Follows a Job from outside. A Job cannot report that its own pod does not start."""

import time
from collections.abc import Mapping

from .failure import Failure
from .kube import Kube, Object
from .labels import WORKLOAD
from .notes import annotations
from .own_job import phases
from .pod_status import OVER_QUOTA, STUCK_SECONDS, Spells, is_ending, stuck, waiting

_WAKE_SECONDS = 5


class JobWatch:
    """Follows the newest unfinished Job with these labels."""

    def __init__(self, kube: Kube, labels: Mapping[str, str], start_deadline: float) -> None:
        self.kube, self.labels, self.start_deadline = kube, labels, start_deadline
        self._job, self._shown = "", ""
        self._read = 0
        self._looked = False
        self._spells, self._woken = Spells(), time.monotonic()

    @property
    def following(self) -> bool:
        return bool(self._job)

    def poll(self) -> tuple[list[str], str | None]:
        """The phases since the last poll, and why the Job will never run, if so. A missed look is no verdict.

        Poll once more after the Job has ended, for its last phases.
        """
        fresh: list[str] = []
        try:
            job = self._follow()
            for number, phase in phases(job):
                if number > self._read:
                    self._read = number
                    fresh.append(phase)
            wait, cause = self._unstarted(job) if job and not finished(job) else (None, None)
            if wait and wait != self._shown and not fresh:
                fresh.append(wait)
            self._shown = fresh[-1] if fresh else self._shown
            self._wake_kuberay()
        except Failure:
            cause = None
        return fresh, cause

    def fail(self) -> None:
        self.kube.patch("jobs", self._job, {"spec": {"activeDeadlineSeconds": 1}})

    def _follow(self) -> Object | None:
        jobs = self.kube.find("jobs", ",".join(f"{key}={value}" for key, value in self.labels.items()))
        running = (job for job in jobs if not finished(job) and not is_ending(job))
        newest = max(running, key=lambda job: job["metadata"]["creationTimestamp"], default=None)
        if newest and newest["metadata"]["name"] != self._job:
            self._job, self._spells, self._read = newest["metadata"]["name"], Spells(), 0
            # One that a killed `pulumi up` left is shown from where it is.
            if not self._looked and (earlier := phases(newest)):
                self._read = earlier[-1][0] - 1
        self._looked = True
        return next((job for job in jobs if job["metadata"]["name"] == self._job), None)

    def _unstarted(self, job: Object) -> tuple[str | None, str | None]:
        """What the Job's own pod waits for, and why it will never start."""
        if job["status"].get("ready"):
            self._spells.clear()
            return None, None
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

    def _wake_kuberay(self) -> None:
        """KubeRay retries a pod that a quota refused ever more slowly, but at once when its cluster is annotated.

        The Job cannot do this: KubeRay names the clusters at random, so no role could be limited to them.
        """
        if OVER_QUOTA in self._shown and time.monotonic() - self._woken > _WAKE_SECONDS:
            self._woken = time.monotonic()
            for cluster in self.kube.find("rayclusters", f"{WORKLOAD}={self.labels[WORKLOAD]}", metadata_only=True):
                self.kube.patch("rayclusters", cluster["metadata"]["name"], annotations(woken=round(time.time())))


def finished(job: Object) -> str | None:
    """Complete or Failed."""
    conditions = job.get("status", {}).get("conditions") or ()
    return next((c["type"] for c in conditions if c["type"] in ("Complete", "Failed") and c["status"] == "True"), None)
