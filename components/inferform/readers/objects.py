"""Reads Kubernetes objects and bare Serve configs into one description."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from inferform.catalog.gpus import Gpu
from inferform.documents import Node
from inferform.findings import Finding
from inferform.readers import kuberay, kubernetes
from inferform.readers.description import Description, Pod, Quota, Service, Workload
from inferform.readers.embedded import read_embedded
from inferform.readers.engines import Site
from inferform.readers.kubeai import read_kubeai_model
from inferform.readers.llm_configs import read_llm_config
from inferform.readers.numbers import quantity
from inferform.readers.scope import Scope, namespace_of
from inferform.readers.scripts import read_script
from inferform.readers.serve import read_serve_config

Reader = Callable[[Workload, Scope], None]

# By API group and kind.
_READERS: dict[tuple[str, str], Reader] = {
    ("ray.io", "RayCluster"): kuberay.read_ray_cluster,
    ("ray.io", "RayService"): kuberay.read_ray_service,
    ("ray.io", "RayJob"): kuberay.read_ray_job,
    ("ray.io", "RayCronJob"): kuberay.read_ray_job,
    ("kubeai.org", "Model"): read_kubeai_model,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): kubernetes.read_leader_worker_set,
    ("", "Pod"): kubernetes.read_pod_owner,
    **{("apps", kind): kubernetes.read_pod_owner for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    **{("batch", kind): kubernetes.read_pod_owner for kind in ("Job", "CronJob")},
}

_KINDS = [kind for _, kind in _READERS]


def read_objects(objects: Iterable[dict[str, Any] | Node], gpu: Gpu | None = None) -> Description:
    """Passes over every other kind. `gpu` is taken for pods whose manifest does not say which one they get."""
    nodes = [node for one in objects for node in _flatten(one if isinstance(one, Node) else Node.of(one))]
    scope = Scope(gpu)
    for node in nodes:
        scope.add(node)
    workloads = [_read(node, reader, scope) for node in nodes if (reader := _reader(node, scope))]
    loose = [node for node in nodes if node["kind"].value == "ConfigMap" and id(node.value) not in scope.used]
    workloads += [_read(node, _read_config_map, scope) for node in loose]
    workloads = [workload for workload in workloads if workload.engines or workload.kind.startswith("Ray")]
    _add_neighbours(workloads, nodes)
    return Description(workloads, scope.findings)


def _flatten(node: Node) -> Iterator[Node]:
    items = node["items"] if (node["kind"].text or "").endswith("List") else node
    if not isinstance(items.value, list):
        yield node
    for item in items:
        yield from _flatten(Node(item.value, item.source, start=item.line))


def _reader(node: Node, scope: Scope) -> Reader | None:
    if not (kind := node["kind"].text):
        return _read_bare_config if node["applications"] or node["model_loading_config"] else None
    # `kubectl get all` lists what a controller made beside the object that it was made from.
    for owner in node.at("metadata", "ownerReferences"):
        if owner["kind"].value in _KINDS and scope.find(owner["kind"].value, owner["name"].text, node):
            return None
    group = (node["apiVersion"].text or "").rpartition("/")[0]
    if not (reader := _READERS.get((group, kind))):
        _name_misspelt_kind(node, group, kind, scope)
    return reader


def _name_misspelt_kind(node: Node, group: str, kind: str, scope: Scope) -> None:
    """Passing over it in silence would read as a clean result."""
    letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
    for known_group, known in _READERS:
        if letters == known.lower() and (group == known_group or known_group == "ray.io"):
            message = f"no kind {kind} is known in {node['apiVersion'].text}, so this object was not read"
            fix = f"write `kind: {known}`" + (f" with `apiVersion: {known_group}/v1`" if group != known_group else "")
            scope.findings.append(Finding("invalid-value", "warning", message, fix, node["kind"].place))


def _read(node: Node, reader: Reader, scope: Scope) -> Workload:
    name = node.at("metadata", "name") or node.at("metadata", "generateName")
    kind = node["kind"].text or "ServeConfig"
    workload = Workload(kind, name.text or kind, namespace_of(node), (name or node).place, node)
    reader(workload, scope)
    if not workload.engines and kind != "RayCluster" and (pod := next(filter(_may_hide_engine, workload.pods), None)):
        message = f"{workload.name} has a vLLM image and GPUs, but no engine was found in what it runs"
        scope.unread(message, "pass the ConfigMap that holds its script, if there is one", pod.place)
    return workload


def _may_hide_engine(pod: Pod) -> bool:
    return bool(pod.gpus and (pod.software.has_vllm or "vllm" in (pod.software.image or "")))


def _read_bare_config(workload: Workload, scope: Scope) -> None:
    read_serve_config(workload.node, Site(workload, scope))
    if workload.node["model_loading_config"]:
        read_llm_config(workload.node, Site(workload, scope))


def _read_config_map(workload: Workload, scope: Scope) -> None:
    for name, file in workload.node["data"].items():
        if name.endswith(".py"):
            read_script(file, Site(workload, scope))
        elif name.endswith((".yaml", ".yml")) and "import_path" in (file.text or ""):
            read_serve_config(read_embedded(file, scope), Site(workload, scope))


def _add_neighbours(workloads: list[Workload], nodes: list[Node]) -> None:
    services: dict[str, list[Service]] = defaultdict(list)
    quotas: dict[str, list[Quota]] = defaultdict(list)
    for node in nodes:
        kind, namespace = node["kind"].value, namespace_of(node) or "default"
        service = node if kind == "Service" and node["apiVersion"].value == "v1" else node.at("spec", "serveService")
        if name := service.at("metadata", "name"):
            headless = service.at("spec", "clusterIP").value == "None" or bool(service.at("spec", "externalName"))
            services[namespace].append(Service(name.text or "", headless, name.place))
        limit = node.at("spec", "hard", "requests.nvidia.com/gpu")
        scoped = node.at("spec", "scopes") or node.at("spec", "scopeSelector")
        if kind == "ResourceQuota" and not scoped and (gpus := quantity(limit.value)) is not None:
            quotas[namespace].append(Quota(node.at("metadata", "name").text or "", gpus, limit.place))
    beside = {namespace: (tuple(services[namespace]), tuple(quotas[namespace])) for namespace in {*services, *quotas}}
    for workload in workloads:
        workload.services, workload.quotas = beside.get(workload.namespace or "default", ((), ()))
