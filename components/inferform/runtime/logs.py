"""Gathers a revision's logs while its pods still exist."""

from .diagnosis import redact
from .kube import Object
from .pod_status import containers
from .revision import Revision, dashboard

_LINES = 150
_MOST_PODS = 6
_MOST_REPLICAS = 3


def gather_logs(revision: Revision) -> str:
    """Serve's messages, then replicas' output, where vLLM writes the root cause, then the pods' own."""
    sighting = revision.look()
    deployments = sighting.application.get("deployments", {})
    sections = {"Serve": sighting.application.get("message", "")}
    for name, deployment in deployments.items():
        sections[f"Serve deployment {name}"] = deployment.get("message", "")
        for replica in [*deployment.get("recent_dead_replicas", ()), *deployment.get("replicas", ())][:_MOST_REPLICAS]:
            for stream in ("out", "err") if sighting.head and replica.get("actor_id") else ():
                query = {"actor_id": replica["actor_id"], "suffix": stream, "lines": _LINES}
                if reply := dashboard(str(sighting.head), "api/v0/logs/file", **query):
                    sections[f"{name} replica {replica['replica_id']}, std{stream}"] = reply.text
    for pod in sighting.pods[:_MOST_PODS]:
        name = pod["metadata"]["name"]
        for container in containers(pod):
            # The autoscaler and the wait for the head report every second that all is not ready yet.
            if container["name"] == "ray" or container.get("restartCount") or _ended_badly(container):
                sections[f"pod {name}, {container['name']}"] = revision.kube.log(name, container["name"], _LINES)
    return redact("\n".join(f"===== {title}\n{text.strip()}" for title, text in sections.items() if text.strip()))


def _ended_badly(container: Object) -> bool:
    return bool(container.get("state", {}).get("terminated", {}).get("exitCode"))
