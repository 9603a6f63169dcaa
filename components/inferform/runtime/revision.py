"""One revision of a service, live: its RayService, its pods and Serve's view of them."""

import json
import time
from dataclasses import dataclass
from typing import Any

import requests

from .failure import Failure
from .kube import Kube, Object
from .labels import PREFIX
from .notes import Notebook, annotations, noted
from .pod_status import is_ending


@dataclass(frozen=True)
class Sighting:
    """A revision at one moment."""

    ray_service: Object
    cluster: str | None
    pods: list[Object]
    head: str | None
    """Its address, as it stands in a URL."""
    application: Object

    def deployment(self, name: str) -> Object:
        found: Object = self.application.get("deployments", {}).get(name, {})
        return found

    def running(self, deployment: str = "Engine") -> list[str]:
        replicas = self.deployment(deployment).get("replicas", ())
        return [replica["replica_id"] for replica in replicas if replica["state"] == "RUNNING"]

    def lacks_workers(self, replicas: int) -> bool:
        """Whether the pods that exist have too few GPUs for this many replicas."""
        [config] = json.loads(self.ray_service["spec"]["serveConfigV2"])["applications"][0]["args"]["llm_configs"]
        each = sum(bundle.get("GPU", 0) for bundle in config["placement_group_config"]["bundles"])
        containers = (found for pod in self.pods if not is_ending(pod) for found in pod["spec"]["containers"])
        have = sum(int(found["resources"].get("limits", {}).get("nvidia.com/gpu", 0)) for found in containers)
        return bool(have < replicas * each)

    @property
    def url(self) -> str:
        return f"http://{self.head}:8000"


class Revision:
    def __init__(self, kube: Kube, name: str) -> None:
        self.kube, self.name = kube, name
        self.record = Notebook(kube, name)

    def look(self) -> Sighting:
        ray_service = self._get() or {}
        cluster = _cluster_of(ray_service)
        pods = self.kube.find("pods", f"ray.io/cluster={cluster},ray.io/is-ray-node=yes") if cluster else []
        heads = (pod for pod in pods if pod["metadata"]["labels"].get("ray.io/node-type") == "head")
        address = next((pod["status"].get("podIP") for pod in heads if not is_ending(pod)), None)
        head = f"[{address}]" if address and ":" in address else address
        status = dashboard(head, "api/serve/applications/") if head else None
        applications = status.json().get("applications", {}) if status else {}
        return Sighting(ray_service, cluster, pods, head, applications.get("llm", {}))

    def count(self) -> int:
        """Replicas that serve. A busy head can miss a question, and none must not be taken for its answer."""
        for _ in range(3):
            sighting = self.look()
            if sighting.application or not sighting.head:
                break
            time.sleep(1)
        return len(sighting.running())

    def declared(self) -> tuple[int, int]:
        bounds = noted(self._get(), "replicas")
        return bounds["min_replicas"], bounds["max_replicas"]

    def start(self) -> None:
        """Whether it was suspended or deleted."""
        while (live := self._get()) and is_ending(live):
            time.sleep(1)
        if live:
            if live["spec"].get("suspend"):
                self.kube.patch("rayservices", self.name, {"spec": {"suspend": None}})
        elif stopped := self.record.read("stopped"):
            self.kube.apply("rayservices", stopped)
        else:
            raise Failure(f"RayService {self.name} was deleted outside Pulumi", "run `pulumi up --refresh`")

    def hold(self, least: int, most: int | None = None) -> None:
        """Overrides the declared replica counts until `release`."""
        self._scale({"min_replicas": least, "max_replicas": most or least})

    def release(self) -> None:
        self._scale(None)

    def suspend(self) -> None:
        """Gives back its GPUs."""
        self.kube.patch("rayservices", self.name, {"spec": {"suspend": True}})
        self.record.write(keep_until=None)
        self.release()

    def retire(self) -> None:
        """Deletes the RayService, and keeps a copy in the record for a rollback."""
        self.release()
        if live := self._get():
            kept = ("name", "labels", "annotations", "ownerReferences")
            stopped = {
                **{key: live[key] for key in ("apiVersion", "kind")},
                "metadata": {key: value for key, value in live["metadata"].items() if key in kept},
                "spec": {key: value for key, value in live["spec"].items() if key != "suspend"},
            }
            self.record.write(stopped=stopped, keep_until=None)
            self.kube.delete("rayservices", self.name)

    def exists(self) -> bool:
        return self._get() is not None

    def _get(self) -> Object | None:
        return self.kube.get("rayservices", self.name)

    def _scale(self, held: dict[str, int] | None) -> None:
        """Releasing writes back the very text that Pulumi applied, so a refresh finds no drift."""
        if not (live := self._get()):
            return
        declared = noted(live, "replicas")
        config = json.loads(live["spec"]["serveConfigV2"])
        engine = next(found for found in config["applications"][0]["deployments"] if found["name"] == "Engine")
        engine["autoscaling_config"] |= held or declared
        text = json.dumps(config, indent=1, sort_keys=True)
        differs = True if held and held != declared else None
        if text != live["spec"]["serveConfigV2"] or noted(live, "held") != differs:
            self.kube.patch("rayservices", self.name, {**annotations(held=differs), "spec": {"serveConfigV2": text}})


def is_running(ray_service: Object | None) -> bool:
    return bool(ray_service and not is_ending(ray_service) and not ray_service["spec"].get("suspend"))


def is_held(ray_service: Object) -> bool:
    return f"{PREFIX}held" in ray_service["metadata"].get("annotations", {})


def dashboard(head: str, path: str, **query: Any) -> requests.Response | None:
    """None while the head is starting, or is too busy to answer."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.get(f"http://{head}:8265/{path}", params=query, timeout=(2, 10))
        except requests.RequestException:
            return None
    return reply if reply.ok else None


def _cluster_of(ray_service: Object) -> str | None:
    """KubeRay clears both names when it starts to suspend, so the pods of an earlier life are never counted."""
    status = ray_service.get("status", {}) if is_running(ray_service) else {}
    names = (status.get(f"{which}ServiceStatus", {}).get("rayClusterName") for which in ("active", "pending"))
    return next(filter(None, names), None)
