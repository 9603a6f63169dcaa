"""What the gates of Ray clusters and batch jobs share: they watch pods, show a phase, and give a verdict."""

import json
import os
from collections.abc import Callable
from typing import Any

import requests

from .diagnosis import explain
from .kube import Object
from .own_job import OwnJob, run_in_job
from .pod_status import STUCK_SECONDS, Spells, crashed, is_ending, stuck, waiting


class RayGate:
    def __init__(self, job: OwnJob, settings: dict[str, Any]) -> None:
        self.kube, self.job, self.say, self.settings = job.kube, job, job.say, settings
        self.name: str = settings["revision"]
        self._spells = Spells()

    def pods(self, labels: str) -> list[Object]:
        return [pod for pod in self.kube.find("pods", labels) if not is_ending(pod)]

    def waits(self, cluster: str, pods: list[Object], patient: bool = False) -> str | None:
        """What pods wait for. Raises Failure once one of them has been unable to start for a while.

        With `patient`, only the head counts: work that is under way outlasts a worker that is slow to be replaced.
        """
        events = self.kube.find("events", fields="type=Warning")
        roles = {pod["metadata"]["labels"].get("ray.io/node-type"): pod for pod in pods}
        # KubeRay reports a pod that the API server refused, as for Pod Security or a quota, only as an event.
        lacking = "FailedToCreateWorkerPod" if "head" in roles else "FailedToCreateHeadPod"
        refusals = [
            event["message"]
            for event in events
            if event["involvedObject"].get("name") == cluster
            and event.get("reason") == lacking
            and "worker" not in roles
        ]
        causes = [stuck(pod, events) for pod in pods if not patient] + (
            [crashed(roles["head"])] if "head" in roles else refusals
        )
        cause = next(filter(None, causes), "")
        if self._spells.lasted("stuck", cause) > STUCK_SECONDS:
            raise explain(cause, "correct what Kubernetes names, and run `pulumi up` again")
        return max(filter(None, [*map(waiting, pods), *refusals[-1:]]), default=None)

    def passed(self, report: Object) -> None:
        print(json.dumps(report))
        self.job.report({"revision": self.name, **report})


def ray_jobs(address: str, path: str = "", body: Object | None = None) -> Object | None:
    """A call to Ray's job API. None while the head does not answer."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.request(
                "GET" if body is None else "POST", f"http://{address}/api/jobs/{path}", json=body, timeout=20
            )
            return dict(reply.json()) if reply.ok else None
        except requests.RequestException:
            return None


def run_gate(run: Callable[[RayGate], None]) -> None:
    run_in_job(lambda job: run(RayGate(job, json.loads(os.environ["INFERFORM_SETTINGS"]))))
