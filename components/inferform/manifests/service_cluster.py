"""The Ray cluster of a service: the pods of its replicas, and those of its ingress."""

import json
from dataclasses import replace
from typing import Any

from inferform.kube import names
from inferform.kube.labels import INGRESS, PODS_PER_REPLICA, RAY_GROUP, REVISION
from inferform.manifests.objects import Object, merge
from inferform.manifests.pods import (
    KEEP_FROM_KARPENTER,
    Mount,
    RayPods,
    cluster_spec,
    cpu_group,
    fault_tolerance,
    gpu_group,
)
from inferform.manifests.roles import group_of, with_resources
from inferform.plan.pod_size import ingress_size
from inferform.plan.service import ServicePlan
from inferform.serving.app import HEAD_STATE_VARIABLE, LEAVING_SECONDS, POD_IP_VARIABLE
from inferform.serving.routes import PORT, READY_PATH

# KubeRay ignores edits to a RayService's worker maximum, so it is constant, and Serve's own maximum is the limit.
_MOST_WORKERS = 10000
_STATE = "/inferform/state"
_POD_IP = {"name": POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}}
# The preStop hook has let the requests end by then, and Ray would wait another 30 s.
_NO_DRAIN = {"name": "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "value": "0"}
# On a busy node Ray's agents can take longer to start than its own 30 s, above all beside a restored dashboard.
_SLOW_START = {"RAY_raylet_start_wait_time_s": "300"}
# A head on a dead node is replaced only once that node has been deleted.
_AWAIT_HEAD = {"RAY_gcs_rpc_server_reconnect_timeout_s": str(24 * 3600)}
# Under a new head, Serve kills each replica that it has not heard from within this time. Its own 30 s are no longer
# than a worker can take to find that head.
_AWAIT_REPLICAS = {"RAY_SERVE_SLOW_STARTUP_WARNING_S": "120"}


def ingress_pods(plan: ServicePlan) -> int:
    """With none, the head's own ingress takes the requests. With two, it stands by."""
    return 2 if plan.spec.fault_tolerance or plan.spec.replicas.max > 1 else 0


def service_cluster(plan: ServicePlan, pods: RayPods) -> Object:
    """The same for any number of replicas. The head has an ingress too, unless the user's Redis has its state."""
    tolerant = plan.spec.fault_tolerance
    pods = replace(pods, env=pods.env | _SLOW_START)
    workers = replace(pods, env=pods.env | _AWAIT_HEAD)
    size = ingress_size(plan.spec.head.resources)
    ingress = {"groupName": names.INGRESS_GROUP, **_with_ingress(workers, _apart(pods), size=size, **_worker_probes())}
    # KubeRay stops at the first pod that it cannot create, so a full quota of GPUs blocks every later group.
    groups = [ingress, *(_replica_group(role, replace(workers, spec=role.spec)) for role in plan.roles)]
    patient = replace(pods, env=pods.env | _AWAIT_REPLICAS)
    if not tolerant:
        return cluster_spec(pods, _head_with_own_store(plan, patient), groups)
    options = {"gcsFaultToleranceOptions": fault_tolerance(tolerant, names.redis_password(plan.name))}
    # The Job that clears Redis runs as the head did. KubeRay's own account would be deleted with the cluster first.
    head = cpu_group(patient)
    head["template"]["spec"].setdefault("serviceAccountName", names.head_account(plan.name))
    return cluster_spec(pods, head, groups) | options


def with_counts(plan: ServicePlan, cluster: Object) -> Object:
    """What depends on the number of replicas, and so is outside the revision. KubeRay reads it only as it starts."""
    replicas, (ingress, gpus, *prefill) = plan.spec.replicas, cluster["workerGroupSpecs"]
    for role, group in zip(plan.roles, [gpus, *prefill], strict=True):
        # The first workers start beside the head, instead of waiting for its autoscaler to ask for them.
        first = 1 if plan.spec.rollout.strategy in ("rolling", "canary") else max(role.spec.replicas.min, 1)
        group |= {"replicas": first * role.engine.placement.pods, "minReplicas": 0, "maxReplicas": _MOST_WORKERS}
    ingress |= {"replicas": ingress_pods(plan), "minReplicas": 0, "maxReplicas": 2}
    # Where a disruption budget protects the service, a node upgrade must be able to go on.
    free = [cluster["headGroupSpec"], ingress] * bool(ingress_pods(plan)) + [gpus] * (replicas.min > 1)
    patches = {names.GPU_GROUP: plan.spec.patch.worker}
    for group in free:
        if KEEP_FROM_KARPENTER not in json.dumps(patches.get(group.get("groupName"), plan.spec.patch.head)):
            group["template"]["metadata"]["annotations"].pop(KEEP_FROM_KARPENTER, None)
    return cluster


def _replica_group(plan: ServicePlan, pods: RayPods) -> Object:
    pool, worker = plan.engine.pool, plan.engine.worker
    extra = merge(_leaving(), {"metadata": {"annotations": {PODS_PER_REPLICA: str(plan.engine.placement.pods)}}})
    group = with_resources(plan, gpu_group(pods, group_of(plan), pool, worker, extra, **_worker_probes()))
    # Nodes that are rented for these pods are priced as full. Among those that exist, spreading costs nothing.
    if not pool.provisioned:
        selector = {"matchLabels": {REVISION: pods.revision, RAY_GROUP: group_of(plan)}}
        rule = {
            "maxSkew": pool.gpus_per_node // worker.gpus,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector,
        }
        group["template"]["spec"].setdefault("topologySpreadConstraints", [rule])
    return group


def _head_with_own_store(plan: ServicePlan, pods: RayPods) -> Object:
    """KubeRay runs a container's command before `ray start`."""
    store = {"RAY_gcs_storage": "rocksdb", HEAD_STATE_VARIABLE: f"{_STATE}/gcs"}
    # It ends with the pod in any case, and on a disk each write would wait for a sync.
    volume = Mount("state", _STATE, {"emptyDir": {"medium": "Memory"}}, read_only=False)
    return _with_ingress(
        replace(pods, env=pods.env | store, mounts=[*pods.mounts, volume]),
        {},
        command=["python", "-m", "inferform.serving.head_state"],
        args=[f"http://{plan.name}:{PORT}"],
    )


def _apart(pods: RayPods) -> Object:
    others = {"matchLabels": {REVISION: pods.revision, RAY_GROUP: names.INGRESS_GROUP}}
    rule = {"weight": 100, "podAffinityTerm": {"labelSelector": others, "topologyKey": "kubernetes.io/hostname"}}
    return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [rule]}}}


def _with_ingress(pods: RayPods, spec: Object, **container: Any) -> Object:
    """The ingress stays off GPU pods, which it would keep from ever being idle."""
    extra = merge(_leaving(), {"metadata": {"labels": {INGRESS: "true"}}, "spec": spec})
    # HAProxy would inherit the low priority that Ray gives its workers.
    pods = replace(pods, env=pods.env | {"RAY_worker_niceness": "0"})
    return cpu_group(pods, {"resources": json.dumps(json.dumps({"ingress": 1}))}, extra, **container)


def _leaving() -> Object:
    hook = {"preStop": {"exec": {"command": ["python", "-m", "inferform.serving.leave"]}}}
    container = {"name": names.RAY_CONTAINER, "lifecycle": hook, "env": [_POD_IP, _NO_DRAIN]}
    # As process 1, Ray's autoscaler and KubeRay's wait for the head ignore the signal to end. A pod that is deleted
    # while it starts would then hold its GPUs for the whole grace period.
    ending = {"terminationGracePeriodSeconds": LEAVING_SECONDS, "shareProcessNamespace": True}
    return {"spec": {"containers": [container], **ending}}


def _worker_probes() -> Object:
    """KubeRay's own need wget, and take a pod out of service after one slow answer."""

    def probe(path: str, port: int, period: int, failures: int) -> Object:
        timing = {"periodSeconds": period, "timeoutSeconds": 10, "failureThreshold": failures}
        return {"httpGet": {"path": path, "port": port}, **timing}

    return {
        "readinessProbe": probe(READY_PATH, PORT, period=1, failures=2),
        "livenessProbe": probe("/api/local_raylet_healthz", 52365, period=10, failures=60),
    }
