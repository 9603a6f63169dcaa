"""Sets a RayCluster's size limits, and has a worker of each group probed."""

import json
import time
import uuid

from .diagnosis import explain
from .failure import Failure
from .job_log import told
from .kube import Object
from .notes import annotations, noted
from .pod_status import is_ready
from .ray_gate import RayGate, ray_jobs, run_gate

_LATE = (
    "make room on the pool, as by lowering `min` of the cluster that this one replaces, and check the pool's labels "
    "and taints; if nodes are just slow to come, raise `probeTimeout`"
)


def admit(gate: RayGate) -> None:
    cluster = _set_limits(gate)
    # A change of limits must not wait for GPUs that the cluster's own jobs are using.
    report = noted(cluster, "report") or _probe(gate)
    gate.kube.patch("rayclusters", gate.name, annotations(report=report))
    gate.passed(report)


def _set_limits(gate: RayGate, attempts: int = 5) -> Object:
    """To server-side apply the worker groups are one field, so Pulumi would reset the autoscaler's counts."""
    cluster = gate.kube.get("rayclusters", gate.name)
    if not cluster:
        raise Failure(f"RayCluster {gate.name} was deleted", "run `pulumi up --refresh`")
    limits = {group["groupName"]: group for group in gate.settings["limits"]}
    live = cluster["spec"]["workerGroupSpecs"]
    wanted = [group | limits.get(group["groupName"], {}) for group in live]
    if wanted != live:
        unchanged = {"resourceVersion": cluster["metadata"]["resourceVersion"]}
        try:
            gate.kube.patch("rayclusters", gate.name, {"metadata": unchanged, "spec": {"workerGroupSpecs": wanted}})
        except Failure:
            if attempts == 1:
                raise
            return _set_limits(gate, attempts - 1)
    return cluster


def _probe(gate: RayGate) -> Object:
    head, job = f"{gate.name}-head-svc:8265", f"inferform-probe-{uuid.uuid4().hex[:8]}"
    submission = {
        "submission_id": job,
        "entrypoint": f"python -m {__package__}.cluster_probe",
        "runtime_env": {"env_vars": {"INFERFORM_GROUPS": json.dumps(gate.settings["groups"])}},
    }
    deadline = time.monotonic() + gate.settings["seconds"]
    try:
        while time.monotonic() < deadline:
            pods = gate.pods(f"ray.io/cluster={gate.name}")
            up = any(is_ready(pod) and pod["metadata"]["labels"]["ray.io/node-type"] == "head" for pod in pods)
            gate.say(gate.waits(gate.name, pods) or ("probing the workers" if up else "waiting for the head"))
            state = up and (ray_jobs(head, job) or ray_jobs(head, body=submission))
            if state and state.get("status") in ("SUCCEEDED", "FAILED", "STOPPED"):
                facts = told((ray_jobs(head, f"{job}/logs") or {}).get("logs", ""))
                if "report" in facts:
                    return dict(facts["report"])
                if "cause" in facts:
                    raise Failure(facts["cause"], facts["fix"])
                raise explain(f"the probe ended: {state.get('message')}", "check that the image has torch and vLLM")
            time.sleep(1)
        raise Failure(f"after {gate.settings['seconds']:.0f} s, still {gate.job.phase}", _LATE)
    except Failure:
        # Or its request for GPUs would keep workers for ever.
        ray_jobs(head, f"{job}/stop", {})
        raise


if __name__ == "__main__":
    run_gate(admit)
