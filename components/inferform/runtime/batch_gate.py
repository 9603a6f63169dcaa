"""Follows a RayJob for Pulumi, which could otherwise only wait for its timeout."""

import time
from typing import Any

from .diagnosis import diagnose, explain
from .failure import Failure
from .job_log import told
from .kube import Object
from .notes import annotations, noted
from .pod_status import STUCK_SECONDS
from .ray_gate import RayGate, ray_jobs, run_gate

_ENDED = ("Complete", "Failed", "ValidationFailed")
_LOG_LINES = 2000


def follow(gate: RayGate) -> None:
    ray_job = _ray_job(gate)
    if noted(ray_job, "failure"):
        _run_again(gate, ray_job)
    try:
        gate.passed(_await_report(gate))
    except Failure as failure:
        gate.kube.patch("rayjobs", gate.name, annotations(failure=failure.cause[:1000]))
        status = _ray_job(gate).get("status", {})
        if status.get("jobStatus") in ("PENDING", "RUNNING"):
            ray_jobs(status["dashboardURL"], f"{status['jobId']}/stop", {})
        raise


def _await_report(gate: RayGate) -> Object:
    start = time.monotonic()
    facts: dict[str, Any] = {}
    while True:
        ray_job = _ray_job(gate)
        status = ray_job.get("status", {})
        submitters = gate.pods(f"batch.kubernetes.io/job-name={gate.name}")
        newest = max(submitters, key=lambda pod: str(pod["metadata"]["creationTimestamp"]), default=None)
        log = gate.kube.log(newest["metadata"]["name"], "gate", _LOG_LINES) if newest else ""
        facts |= told(log)
        if status.get("jobDeploymentStatus") in _ENDED:
            if status.get("jobStatus") == "SUCCEEDED":
                return {"finished": True, **facts.get("report", {})}
            raise _why(gate, status, facts, log)
        if facts.get("probed") and not gate.settings["wait"]:
            return {"finished": False}
        shared = ray_job["spec"].get("clusterSelector", {}).get("ray.io/cluster")
        cluster = shared or status.get("rayClusterName", "")
        pods = gate.pods(f"ray.io/cluster={cluster}") if cluster else []
        waits = gate.waits(cluster, pods + submitters, patient="probed" in facts)
        gate.say(", ".join(filter(None, [facts.get("phase"), waits])) or "waiting for the head to take the job")
        waited = time.monotonic() - start
        if shared and not pods and waited > 3 * STUCK_SECONDS and not facts:
            raise Failure(f"no RayCluster {shared} runs in namespace {gate.kube.namespace}", "correct `rayCluster`")
        if waited > gate.settings["seconds"] and status.get("jobStatus") not in ("RUNNING", "SUCCEEDED", "FAILED"):
            raise explain(
                f"after {waited:.0f} s, still {gate.job.phase}", "make room for the head, or raise `deadlines.start`"
            )
        time.sleep(10 if waited > 600 else 2)


def _why(gate: RayGate, status: Object, facts: Object, log: str) -> Failure:
    read = f"read `kubectl logs -n {gate.kube.namespace} job/{gate.name}`"
    if status.get("reason") == "DeadlineExceeded":
        return Failure("the job passed its deadline", "raise `deadlines.total`; it carries on from its last part")
    if facts.get("fix"):
        return Failure(facts["cause"], facts["fix"])
    # When an engine cannot start, the driver sees only a symptom. The cause is in what the engine printed before.
    for known in diagnose(log, waits=False):
        return Failure(f"{known.cause}: {known.evidence}", known.fix)
    if "cause" in facts:
        return Failure(facts["cause"], read)
    return explain(f"the job ended as {status.get('jobStatus') or status.get('reason')}: {status.get('message')}", read)


def _run_again(gate: RayGate, ray_job: Object) -> None:
    """KubeRay never restarts a RayJob that has ended. With no status and no submitter, it takes it for a new one."""
    status = ray_job.get("status", {})
    if status.get("jobDeploymentStatus") in _ENDED and status.get("jobStatus") != "SUCCEEDED":
        gate.say("running the job again")
        gate.kube.delete("jobs", gate.name)
        while gate.kube.get("jobs", gate.name) or gate.pods(f"batch.kubernetes.io/job-name={gate.name}"):
            time.sleep(0.5)
        gate.kube.patch("rayjobs", f"{gate.name}/status", {"status": dict.fromkeys(status)})
    gate.kube.patch("rayjobs", gate.name, annotations(failure=None))


def _ray_job(gate: RayGate) -> Object:
    if found := gate.kube.get("rayjobs", gate.name):
        return found
    raise Failure(f"RayJob {gate.name} was deleted", "run `pulumi up --refresh`")


if __name__ == "__main__":
    run_gate(follow)
