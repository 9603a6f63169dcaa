"""Waits for a revision's replicas, and gives up as soon as they cannot come."""

import time
from collections.abc import Callable, Mapping

from .diagnosis import explain
from .kube import Object
from .pod_status import OVER_QUOTA, STUCK_SECONDS, Spells, crashed, is_ending, is_ready, stuck, unschedulable, waiting
from .revision import Revision, Sighting

_REFUSALS = ("FailedToCreateHeadPod", "FailedToCreateWorkerPod", "FailedToCreateRayCluster", "InvalidRayCluster")
_READ_LOGS = "read the logs"
_LATE = {
    "node": "make room on the pool, check its labels and taints, or use `rollout.strategy: rolling`; "
    "if nodes are just slow to come, raise `rollout.deadlines.node`",
    "load": f"{_READ_LOGS}; if the model is just slow to load, raise `rollout.deadlines.load`",
}


def await_replicas(
    revision: Revision,
    count: int,
    deadlines: Mapping[str, float],
    say: Callable[[str], None],
    short_of_gpus: Callable[[float], bool],
) -> Sighting:
    """`short_of_gpus` is told for how long a pod has lacked a GPU, until it answers that it has freed what it can."""
    spent = {"node": 0.0, "load": 0.0}
    spells = Spells()
    heads: set[str] = set()
    crashes: set[str] = set()
    freed, last = False, time.monotonic()

    while True:
        sighting = revision.look()
        pods = [pod for pod in sighting.pods if not is_ending(pod)]
        running = len(sighting.running())
        routed = any(is_ready(pod) and pod["metadata"]["labels"].get("ray.io/serve") == "true" for pod in pods)
        if running >= count and sighting.running("Ingress") and routed:
            return sighting

        events = revision.kube.find("events", fields="type=Warning")
        heads |= {pod["metadata"]["name"] for pod in pods if pod["metadata"]["labels"]["ray.io/node-type"] == "head"}
        if cause := _failed(sighting) or _crash_loop(sighting, crashes, heads):
            raise explain(cause, _READ_LOGS)
        refusal = _refusal(sighting, events, count)
        quota = (refusal or "").partition(OVER_QUOTA)[2]
        over_quota = f"waiting for room: {OVER_QUOTA}{quota}" if quota else None
        cause = next(filter(None, (stuck(pod, events) for pod in pods)), None if over_quota else refusal)
        if spells.lasted("stuck", cause) > STUCK_SECONDS and cause:
            raise explain(cause, "correct what Kubernetes names, and run `pulumi up` again")

        full = over_quota or any("Insufficient" in (unschedulable(pod) or "") for pod in pods if _is_gpu_worker(pod))
        if (short_for := spells.lasted("full", full)) >= 0 and not freed:
            freed = short_of_gpus(short_for)
            last = time.monotonic()

        waits = sorted(filter(None, [over_quota, *map(waiting, pods)]), reverse=True)
        phase = "node" if waits or not pods else "load"
        doing = waits[0] if waits else f"loading: {running} of {count} replicas run" if pods else "waiting for KubeRay"
        say(doing)
        now = time.monotonic()
        spent[phase] += now - last
        last = now
        if spent[phase] > deadlines[phase]:
            told = "" if waits else sighting.deployment("Engine").get("message", "")
            raise explain(f"after {deadlines[phase]:.0f} s, still {doing} {told}".strip(), _LATE[phase])
        time.sleep(1)


def _is_gpu_worker(pod: Object) -> bool:
    return bool(pod["metadata"]["labels"].get("ray.io/group") == "gpu")


def _failed(sighting: Sighting) -> str | None:
    for condition in sighting.ray_service.get("status", {}).get("conditions", ()):
        if condition.get("reason") == "ValidationFailed":
            return f"KubeRay rejects the RayService: {condition['message']}"
    parts = [*sighting.application.get("deployments", {}).values(), sighting.application]
    for part in parts:
        # Serve retries a replica that failed to start, for minutes, and says DEPLOYING all the while.
        if "Traceback" in part.get("message", "") or part.get("status") == "DEPLOY_FAILED":
            lines = [line for line in part.get("message", "").splitlines() if line.strip()]
            return f"a replica failed to start: {lines[-1].strip() if lines else 'DEPLOY_FAILED'}"
    return None


def _crash_loop(sighting: Sighting, crashes: set[str], heads: set[str]) -> str | None:
    """KubeRay replaces a pod that crashed, and one can have bad luck. A lack of memory or disk only comes again."""
    for pod in sighting.pods:
        if cause := crashed(pod):
            crashes.add(pod["metadata"]["name"])
            if len(crashes) > 1 or "OOMKilled" in cause or "Evicted" in cause:
                return cause
    return "the head pod keeps being replaced: CrashLoopBackOff" if len(heads) > 3 else None


def _refusal(sighting: Sighting, events: list[Object], count: int) -> str | None:
    """KubeRay reports these only as events. One counts while what it refused is still missing."""
    roles = {pod["metadata"]["labels"]["ray.io/node-type"] for pod in sighting.pods}
    name = sighting.ray_service.get("metadata", {}).get("name")
    for event in reversed(events):
        reason, message = event.get("reason", ""), event.get("message", "")
        about = event["involvedObject"].get("name")
        if not sighting.cluster or (about != sighting.cluster and not (about == name and sighting.cluster in message)):
            continue
        missing = "worker" not in roles if reason == "FailedToCreateWorkerPod" else "head" not in roles
        # A quota can have room for some replicas and not for the next.
        missing = missing or (OVER_QUOTA in message and sighting.lacks_workers(count))
        rejected = (
            reason == "FailedToUpdateServeApplications" and "400 Bad Request" in message and not sighting.application
        )
        if rejected or (missing and reason.startswith(_REFUSALS)):
            return f"{reason}: {message}"
    return None
