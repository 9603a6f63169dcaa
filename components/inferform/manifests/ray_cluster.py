"""The RayCluster of one revision. KubeRay applies no edit to running pods, so each change is a revision."""

import math
import re

from inferform.kube.labels import REVISION
from inferform.manifests.groups import claim_mounts, offer_pool, with_data_access
from inferform.manifests.objects import Object, labels_of, make, merge
from inferform.manifests.pods import RayPods, cluster_spec, cpu_group, fault_tolerance, gpu_group, secrets_of
from inferform.manifests.revision import UNNAMED, name_revision
from inferform.plan.ray_cluster import RayClusterPlan
from inferform.spec.secret import Secret


def render_ray_cluster(plan: RayClusterPlan) -> Object:
    spec, pods = plan.spec, cluster_pods(plan, UNNAMED)
    workers = []
    for name, group in plan.groups.items():
        worker = offer_pool(gpu_group(pods, group_name(name), group.pool, group.worker), group.pool, group.worker.gpus)
        workers.append(with_data_access(worker, spec, spec.patch.worker, spec.volumes))
    body = cluster_spec(pods, with_data_access(cpu_group(pods), spec, spec.patch.head, spec.volumes), workers)
    body["autoscalerOptions"]["idleTimeoutSeconds"] = math.ceil(spec.idle_timeout)
    metadata = {"name": UNNAMED, "namespace": plan.namespace, "labels": pods.labels}
    if spec.fault_tolerance:
        body["gcsFaultToleranceOptions"] = fault_tolerance(spec.fault_tolerance, UNNAMED)
        # Pulumi's foreground delete would first remove the account that KubeRay's Redis cleanup Job runs as.
        metadata["annotations"] = {"pulumi.com/deletionPropagationPolicy": "background"}
    draft = make("ray.io/v1", "RayCluster", metadata, spec, spec=body)
    gpus = [group.pool.gpu.name for group in plan.groups.values()]
    versions = {name: secret.version for name, secret in cluster_secrets(plan).items()}
    _, named = name_revision(plan.edition, plan.name, spec, draft, gpus, versions)
    # The limits are outside the revision. `replicas` is the autoscaler's alone.
    return merge(named, {"spec": {"workerGroupSpecs": worker_limits(plan)}})


def cluster_secrets(plan: RayClusterPlan) -> dict[str, Secret]:
    """By their keys in the revision's Secret."""
    tolerant = plan.spec.fault_tolerance
    return secrets_of(plan.spec) | ({"password": tolerant.password} if tolerant and tolerant.password else {})


def cluster_pods(plan: RayClusterPlan, revision: str) -> RayPods:
    labels = {**labels_of(plan.name, plan.spec), REVISION: revision}
    pools = [group.pool for group in plan.groups.values()]
    mounts = claim_mounts(plan.spec.volumes)
    return RayPods(plan.spec, plan.image, pools, labels, revision, mounts=mounts)


def worker_limits(plan: RayClusterPlan) -> list[Object]:
    return [
        {"groupName": group_name(name), "minReplicas": group.min, "maxReplicas": group.max}
        for name, group in plan.groups.items()
    ]


def group_name(pool: str) -> str:
    """It becomes part of pods' names."""
    return re.sub(r"[^a-z0-9]+", "-", pool.lower()).strip("-")
