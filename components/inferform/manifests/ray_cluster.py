"""Every object of a long-lived Ray cluster. KubeRay applies no edit to running pods, so each change is a revision."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from inferform.manifests.objects import Object, labels_of, make, merge
from inferform.manifests.pods import RayPods, cluster_spec, cpu_group, fault_tolerance, gpu_group, secrets_of
from inferform.manifests.ranks import rank_settings
from inferform.manifests.ray_work import (
    DASHBOARD_PORT,
    Revision,
    claim_mounts,
    offer_pool,
    pool_resource,
    with_data_access,
)
from inferform.manifests.revision import UNNAMED, name_revision, runtime_config_map, secret_object
from inferform.plan.ray_cluster import RayClusterPlan
from inferform.runtime.labels import REVISION
from inferform.spec.secret import Secret

_CLIENT_PORT = 10001


@dataclass(frozen=True)
class RayClusterObjects:
    """Each is rendered when it is first asked for."""

    plan: RayClusterPlan

    @cached_property
    def ray_cluster(self) -> Object:
        plan, spec, pods = self.plan, self.plan.spec, self._pods(UNNAMED)
        workers = []
        for name, group in plan.groups.items():
            worker = offer_pool(
                gpu_group(pods, _group_name(name), group.pool, group.worker), group.pool, group.worker.gpus
            )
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
        versions = {name: secret.version for name, secret in self.secrets.items()}
        _, named = name_revision(plan.name, spec, draft, gpus, versions)
        # The limits are outside the revision. `replicas` is the autoscaler's alone.
        return merge(named, {"spec": {"workerGroupSpecs": self._limits()}})

    @cached_property
    def revision(self) -> Revision:
        return Revision(self.plan.name, self.ray_cluster["metadata"]["name"], self.plan.namespace, self.plan.spec)

    @property
    def secrets(self) -> dict[str, Secret]:
        """By their keys in the revision's Secret."""
        tolerant = self.plan.spec.fault_tolerance
        return secrets_of(self.plan.spec) | ({"password": tolerant.password} if tolerant and tolerant.password else {})

    def before(self) -> list[Object]:
        """What the pods and the gate need."""
        revision, spec = self.revision, self.plan.spec
        stored = [key for key, secret in self.secrets.items() if not secret.secret_name]
        neighbours: Object = {"podSelector": {}}
        return [
            runtime_config_map(revision.metadata, spec),
            *([secret_object(revision.metadata, spec, stored)] if stored else []),
            revision.network_policy({DASHBOARD_PORT: neighbours, _CLIENT_PORT: neighbours}),
            *revision.gate_access(["rayclusters"]),
        ]

    def gate(self) -> Object:
        groups = {
            name: {
                "resource": pool_resource(group.pool),
                **rank_settings(group.pool.gpu, self.plan.image, group.worker.gpus),
            }
            for name, group in self.plan.groups.items()
        }
        settings = {"limits": self._limits(), "groups": groups, "seconds": self.plan.spec.probe_timeout}
        return self.revision.gate(self._pods(self.revision.name, mounted=False), "cluster_gate", settings)

    def service(self) -> Object:
        plan = self.plan
        ports = {"dashboard": DASHBOARD_PORT, "client": _CLIENT_PORT}
        body: Object = {
            "selector": {REVISION: self.revision.name, "ray.io/node-type": "head"},
            "ports": [
                {"name": name, "port": port, "targetPort": port, "protocol": "TCP"} for name, port in ports.items()
            ],
        } | ({"ipFamilies": ["IPv6"]} if plan.spec.network.ipv6 else {})
        metadata = {"name": plan.name, "namespace": plan.namespace, "labels": labels_of(plan.name, plan.spec)}
        return make(
            "v1", "Service", {**metadata, "annotations": {"pulumi.com/skipAwait": "true"}}, plan.spec, spec=body
        )

    def all(self) -> list[Object]:
        return [*self.before(), self.ray_cluster, self.gate(), self.service()]

    def _pods(self, revision: str, mounted: bool = True) -> RayPods:
        plan = self.plan
        labels = {**labels_of(plan.name, plan.spec), REVISION: revision}
        pools = [group.pool for group in plan.groups.values()]
        mounts = claim_mounts(plan.spec.volumes) if mounted else []
        return RayPods(plan.spec, plan.image, pools, labels, revision, mounts=mounts)

    def _limits(self) -> list[Object]:
        return [
            {"groupName": _group_name(name), "minReplicas": group.min, "maxReplicas": group.max}
            for name, group in self.plan.groups.items()
        ]


def _group_name(pool: str) -> str:
    """It becomes part of pods' names."""
    return re.sub(r"[^a-z0-9]+", "-", pool.lower()).strip("-")
