"""Kinds that run plain pods: Pod, Deployment and its relatives, and LeaderWorkerSet."""

import re

from inferform.documents import Node
from inferform.findings import Place
from inferform.readers.commands import VLLM_FLAGS, read_pod_engines
from inferform.readers.description import Role, Variable, Workload
from inferform.readers.engines import Site
from inferform.readers.numbers import count, whole_number
from inferform.readers.pods import read_pod
from inferform.readers.scope import Scope

_MAY_RUN_AN_ENGINE = re.compile(rf"vllm|ray\b|\.sh\b|\.py\b|{VLLM_FLAGS.pattern}", re.IGNORECASE)


def read_pod_owner(workload: Workload, scope: Scope) -> None:
    spec = workload.node["spec"]
    spec = spec.at("jobTemplate", "spec") or spec
    workload.copies = count((spec["replicas"] or spec["parallelism"]).value, 1)
    _read_template(workload, spec.at("template", "spec") or spec, "pod", 1, scope, {})
    _read_engines(workload, scope)


def read_leader_worker_set(workload: Workload, scope: Scope) -> None:
    group = workload.node.at("spec", "leaderWorkerTemplate")
    workload.copies = count(workload.node.at("spec", "replicas").value, 1)
    size = whole_number(group["size"].value) if group["size"] else 1
    given = {
        name: Variable(name, value, Place(), "computed")
        for name, value in [("LWS_GROUP_SIZE", (size and str(size)) or None), ("LWS_WORKER_INDEX", None)]
    }
    given["LWS_LEADER_ADDRESS"] = Variable("LWS_LEADER_ADDRESS", None, Place(), "computed", "LWS_LEADER_ADDRESS")
    leader = group["leaderTemplate"] or group["workerTemplate"]
    _read_template(workload, leader["spec"], "leader", 1, scope, given)
    if size != 1:
        # A size that is still to be filled in may be any.
        _read_template(workload, group.at("workerTemplate", "spec"), "worker", (size or 1000) - 1, scope, given)
    _read_engines(workload, scope)


def _read_template(
    workload: Workload, spec: Node, role: Role, copies: int, scope: Scope, given: dict[str, Variable]
) -> None:
    pods = [
        read_pod(role if role != "pod" else workload.name, role, container, workload.node, scope, given)
        for container in spec["containers"]
        if role == "worker"
        or _MAY_RUN_AN_ENGINE.search(str([container[key].value for key in ("image", "command", "args")]))
    ]
    sidecars = [
        read_pod(workload.name, role, container, workload.node, scope, given)
        for container in spec["initContainers"]
        if container["restartPolicy"].value == "Always"
    ]
    for pod in pods:
        pod.count = pod.max_count = copies
        # Containers share the pod's address, and can share Ray's sockets.
        pod.runs_ray = any(other.runs_ray for other in pods + sidecars)
    workload.pods += pods


def _read_engines(workload: Workload, scope: Scope) -> None:
    site, read = Site(workload, scope), set()
    for pod in workload.pods:
        if id(pod.container.value) not in read:
            read.add(id(pod.container.value))
            read_pod_engines(pod, site)
    drivers = [engine.driver for engine in workload.engines]
    workload.pods = [pod for pod in workload.pods if pod in drivers or pod.gpus != 0 or pod.runs_ray]
