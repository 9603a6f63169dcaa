"""What a pod's status and events say: that it waits, or that it will never run."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from .kube import Object

_NEVER_STARTS = {
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "CrashLoopBackOff",
}
OVER_QUOTA = "exceeded quota"
"""In the API server's refusal of a pod that a ResourceQuota has no room for."""
STUCK_SECONDS = 10
"""How long a pod may be unable to start before that counts: a registry can fail once."""


class Spells(dict[str, float]):
    """When each state that still holds was first seen."""

    def lasted(self, state: str, holds: object) -> float:
        """In seconds, or -1 if it does not hold."""
        if not holds:
            self.pop(state, None)
            return -1
        return time.monotonic() - self.setdefault(state, time.monotonic())


def containers(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def is_ready(pod: Object) -> bool:
    return _condition(pod, "Ready").get("status") == "True" and not is_ending(pod)


def is_ending(found: Object) -> bool:
    return "deletionTimestamp" in found["metadata"]


def unschedulable(pod: Object) -> str | None:
    """The scheduler's reason."""
    scheduled = _condition(pod, "PodScheduled")
    return scheduled.get("message", "not scheduled") if scheduled.get("status") == "False" else None


def waiting(pod: Object) -> str | None:
    """What a pod that has not started waits for."""
    if pod.get("status", {}).get("phase", "Pending") != "Pending":
        return None
    if reason := unschedulable(pod):
        return f"waiting for a node: {reason.split(' preemption:')[0].split(' no new claims')[0]}"
    return "pulling the image and starting pods"


def crashed(pod: Object) -> str | None:
    name, status = pod["metadata"]["name"], pod.get("status", {})
    if status.get("reason") == "Evicted":
        return f"pod {name} was Evicted: {status.get('message')}"
    # The autoscaler fails after Ray's own container does.
    for container in sorted(containers(pod), key=lambda found: found["name"] == "autoscaler"):
        ended = container.get("state", {}).get("terminated") or {}
        if ended and (ended.get("reason") == "OOMKilled" or (ended["exitCode"] and not _was_told_to_end(pod, ended))):
            how = f"{ended.get('reason')}, exit code {ended['exitCode']} {ended.get('message', '')}".strip()
            return f"container {container['name']} of pod {name} ended: {how}"
    return None


def stuck(pod: Object, events: Sequence[Object]) -> str | None:
    """Why a pod cannot start. The kubelet retries all of these, so callers allow a few seconds."""
    name = pod["metadata"]["name"]
    own = [event for event in events if event["involvedObject"].get("name") == name]
    for container in containers(pod):
        state = container.get("state", {}).get("waiting") or {}
        if state.get("reason") in _NEVER_STARTS:
            # A back-off's own message leaves out the registry's answer.
            pulls = [event["message"] for event in own if event.get("message", "").startswith("Failed to pull")]
            return f"pod {name}: {state['reason']}: {pulls[-1] if pulls else state.get('message')}"
    if waiting(pod) and _condition(pod, "PodReadyToStartContainers").get("status") != "True":
        for event in own:
            lacking = any(words in event.get("message", "") for words in ("not found", "non-existent"))
            if event.get("reason") == "FailedMount" and lacking:
                return f"pod {name}: FailedMount: {event['message']}"
    reason = unschedulable(pod) or ""
    return f"pod {name}: {reason}" if "persistentvolumeclaim" in reason and "not found" in reason else None


def _was_told_to_end(pod: Object, ended: Object) -> bool:
    """KubeRay deletes a pod that crashed, and the autoscaler one that is idle. Only the order tells them apart."""
    metadata = pod["metadata"]
    if not is_ending(pod) or not ended.get("finishedAt"):
        return is_ending(pod)
    grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0))
    return datetime.fromisoformat(ended["finishedAt"]) >= datetime.fromisoformat(metadata["deletionTimestamp"]) - grace


def _condition(pod: Object, kind: str) -> Object:
    return next((found for found in pod.get("status", {}).get("conditions", ()) if found["type"] == kind), {})
