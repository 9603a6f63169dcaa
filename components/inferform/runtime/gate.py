"""The gate's Jobs: probe, drain, expire and rollback. INFERFORM_STEP names the one to run."""

import json
import os
import time
import traceback
from pathlib import Path
from typing import Any

from .diagnosis import diagnose
from .failure import Failure
from .logs import gather_logs
from .own_job import OwnJob, run_in_job
from .probe import probe_revision
from .revision import Revision, Sighting
from .rollout import Rollout
from .traffic import Traffic

_GONE_SECONDS = 60


class Superseded(BaseException):
    """A newer Job has taken over, and puts right whatever this one leaves."""


class Gate:
    def __init__(self, job: OwnJob, settings: dict[str, Any], attempt: dict[str, Any]) -> None:
        kube = job.kube
        self.kube, self.job, self.settings, self.attempt = kube, job, settings, attempt
        self.token = Path(os.environ["INFERFORM_GATE_TOKEN_FILE"]).read_text().strip()
        self.revision = Revision(kube, settings["revision"])
        self.siblings = [Revision(kube, name) for name in attempt["siblings"]]
        self.traffic = Traffic(kube, settings["service"], self.token, settings["deadlines"]["drain"], self.say)
        self._lease: list[str] | None = None
        self._probed: set[str] = set()
        self._report: dict[str, Any] = {}

    def probe(self) -> None:
        own = self._take_over()
        spec = {key: value for key, value in own["spec"].items() if key != "selector"}
        self.revision.record.write(attempt=self.attempt, job=spec)
        self._roll_out(Rollout(self.revision, self.siblings, self.traffic, self.settings))
        self.job.report(self._report)

    def drain(self) -> None:
        self._take_over()
        self.traffic.ledger.write(rolled_back_from=None)
        self._finish(self.settings["keep_previous"])

    def rollback(self) -> None:
        """A revision that was kept warm has passed already, and its replicas have been proving themselves since."""
        self._take_over()
        leaving = self.traffic.serving()
        warm = self.revision.count() if self.revision.record.read("keep-until") else 0
        settings = {**self.settings, "strategy": "side-by-side"} if warm else self.settings
        rollout = Rollout(self.revision, self.siblings, self.traffic, settings)
        if warm:
            rollout.run(lambda _: self.traffic.send_away(self.revision, on=False), warm)
        else:
            self._roll_out(rollout)
        self.traffic.ledger.write(rolled_back_from=leaving)
        self._finish(keep_previous=0)

    def expire(self) -> None:
        if not (name := self.revision.record.read("replaces")):
            return
        previous = Revision(self.kube, name)
        while until := previous.record.read("keep-until"):
            if time.time() >= until:
                previous.retire()
                return
            time.sleep(min(max(until - time.time(), 0), 30))

    def say(self, phase: str) -> None:
        """The program shows each phase. Waits call this every second, which is when a Job learns that it must end."""
        if self._lease and self.traffic.ledger.read("gate") != self._lease:
            raise Superseded
        self.job.say(phase)

    def _take_over(self) -> dict[str, Any]:
        own = self.job.read()
        held = self.traffic.ledger.read("gate")
        if not own or (held and held[0] > own["metadata"]["creationTimestamp"]):
            raise Superseded
        self._lease = [own["metadata"]["creationTimestamp"], self.job.name]
        self.traffic.ledger.write(gate=self._lease)
        return own

    def _roll_out(self, rollout: Rollout) -> None:
        try:
            rollout.run(self._check)
        except Exception as error:
            failure = self._explained(error)
            self.revision.record.write(failure={"cause": failure.cause, "fix": failure.fix})
            self.say(f"failed: {failure.cause}")
            try:
                rollout.undo()
            except Failure as second:
                failure = Failure(f"{failure.cause}; and undoing the rollout failed: {second.cause}", failure.fix)
            logs = f"logs: kubectl logs -n {self.kube.namespace} job/{self.job.name}"
            raise Failure(failure.cause, f"{failure.fix}\n{logs}") from None

    def _check(self, sighting: Sighting) -> None:
        fresh = set(sighting.running()) - self._probed
        if not fresh:
            return
        self.say(f"probing {len(fresh)} replica{'s' * (len(fresh) > 1)}")
        key_file = os.environ.get("INFERFORM_API_KEY_FILE")
        key = next(iter(Path(key_file).read_text().split()), None) if key_file else None
        found = probe_revision(sighting.url, self.settings["probe"], self.token, key, fresh, print)
        self._probed |= fresh
        earlier = self._report.get("probe", {}).get("replicas", [])
        found |= {"replica_count": len(self._probed), "replicas": [*earlier, *found["replicas"]][:8]}
        self._report = {"passed": True, "revision": self.revision.name, **self.settings["facts"], "probe": found}
        self.revision.record.write(report=self._report)
        self.traffic.send_away(self.revision, on=False)
        self.say("passed")

    def _explained(self, error: Exception) -> Failure:
        """Keeps the candidate's logs in this pod's own, and looks there for a cause behind the symptom."""
        if isinstance(error, Failure):
            failure = error
        else:
            traceback.print_exc()
            failure = Failure(f"the gate itself failed: {error!r}", "report it, with the logs")
        logs = gather_logs(self.revision)
        print(logs)
        known = next(iter(diagnose(f"{failure.cause}\n{logs}", waits=False)), None)
        if not known or known.fix == failure.fix or failure.cause.startswith("after "):
            return failure
        return Failure(f"{failure.cause}\n{known.cause}: {known.evidence}", known.fix)

    def _finish(self, keep_previous: float) -> None:
        """Leaves the revision serving alone, and the one before it ready for a rollback."""
        self.traffic.select(self.revision.name)
        self.say(f"serving {self.revision.name}")
        previous, ending = self.revision.record.read("replaces"), []
        for sibling in self.siblings:
            if sibling.name == previous and keep_previous and sibling.look().head:
                self.traffic.drain(sibling)
                until = sibling.record.read("keep-until") or round(time.time() + keep_previous)
                sibling.record.write(keep_until=until)
                continue
            self.traffic.stop(sibling)
            sibling.retire()
            ending.append(sibling)
        self.revision.release()
        # Pulumi could otherwise take back an object that is about to vanish.
        deadline = time.monotonic() + _GONE_SECONDS
        while any(sibling.exists() for sibling in ending) and time.monotonic() < deadline:
            time.sleep(0.5)
        for sibling in ending:
            if sibling.name != previous:
                self.kube.delete("configmaps", sibling.name)


def run_step(job: OwnJob) -> None:
    settings, attempt = (json.loads(os.environ[f"INFERFORM_{name}"]) for name in ("SETTINGS", "ATTEMPT"))
    try:
        getattr(Gate(job, settings, attempt), os.environ["INFERFORM_STEP"])()
    except Superseded:
        raise Failure("a newer rollout or rollback of this service took over", "run `inferform status`") from None


if __name__ == "__main__":
    run_in_job(run_step)
