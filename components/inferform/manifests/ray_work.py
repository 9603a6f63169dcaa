"""What Ray clusters and batch jobs share: a revision's objects, and the Job that waits for it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from inferform.manifests.job_pods import gate_template, job_spec
from inferform.manifests.objects import Object, labels_of, make, merge
from inferform.manifests.pods import Mount, RayPods
from inferform.plan.pools import PoolPlan
from inferform.runtime.labels import REVISION, WORKLOAD
from inferform.spec.workload import Pods

VOLUMES = "/inferform/volumes"
DASHBOARD_PORT = 8265
_RBAC = "rbac.authorization.k8s.io"


def pool_resource(pool: PoolPlan) -> str:
    """The Ray resource that only this pool's workers offer."""
    return f"pool:{pool.name}"


def offer_pool(group: Object, pool: PoolPlan, gpus: int) -> Object:
    # KubeRay puts `resources` on a shell's command line. Given it, KubeRay 1.7.0 no longer derives `num-gpus`.
    start = {"resources": json.dumps(json.dumps({pool_resource(pool): gpus})), "num-gpus": str(gpus)}
    return merge(group, {"rayStartParams": start})


def claim_mounts(claims: list[str]) -> list[Mount]:
    return [
        Mount(f"data-{index}", f"{VOLUMES}/{claim}", {"persistentVolumeClaim": {"claimName": claim}}, read_only=False)
        for index, claim in enumerate(claims)
    ]


def with_data_access(group: Object, spec: Pods, patch: Object, claims: list[str]) -> Object:
    """Lets a group's pods reach buckets and write to volumes. The user's patch keeps the last word."""
    pod: Object = {"serviceAccountName": spec.service_account} if spec.service_account else {}
    if claims:
        pod["securityContext"] = {"fsGroup": spec.run_as_user, "fsGroupChangePolicy": "OnRootMismatch"}
    said = {field: value for field, value in (patch.get("spec") or {}).items() if field in pod}
    return merge(merge(group, {"template": {"spec": pod}}), {"template": {"spec": said}})


@dataclass(frozen=True)
class Revision:
    """Every object of a revision has its name."""

    workload: str
    name: str
    namespace: str
    spec: Pods

    @property
    def metadata(self) -> Object:
        labels = {**labels_of(self.workload, self.spec), REVISION: self.name}
        return {"name": self.name, "namespace": self.namespace, "labels": labels}

    def network_policy(self, clients: Mapping[int, Object] | None = None) -> Object:
        """Ray's ports run any code that they are sent. `clients` says who else may reach which."""
        operator = {"app.kubernetes.io/component": "kuberay-operator"}
        peers = [(DASHBOARD_PORT, {"namespaceSelector": {}, "podSelector": {"matchLabels": operator}})]
        rules: list[Object] = [{"from": [{"podSelector": {"matchLabels": {WORKLOAD: self.workload}}}]}]
        for port, peer in [*peers, *(clients or {}).items()]:
            rules.append({"from": [peer], "ports": [{"port": port, "protocol": "TCP"}]})
        body = {"podSelector": {"matchLabels": {REVISION: self.name}}, "policyTypes": ["Ingress"], "ingress": rules}
        return make("networking.k8s.io/v1", "NetworkPolicy", self.metadata, self.spec, spec=body)

    def gate_access(self, resources: list[str], *more: Object) -> list[Object]:
        """The gate can change only this revision's Ray object, and reads no Secret."""
        rules = [
            {"apiGroups": ["ray.io"], "resources": resources, "verbs": ["get", "patch"], "resourceNames": [self.name]},
            {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["list"]},
            {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
            {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["patch"]},
            *more,
        ]
        # KubeRay gives its autoscaler's account and role the cluster's own name.
        metadata = {**self.metadata, "name": self._account}
        role = {"apiGroup": _RBAC, "kind": "Role", "name": self._account}
        subject = {"kind": "ServiceAccount", "name": self._account, "namespace": self.namespace}
        return [
            make("v1", "ServiceAccount", metadata, self.spec),
            make(f"{_RBAC}/v1", "Role", metadata, self.spec, rules=rules),
            make(f"{_RBAC}/v1", "RoleBinding", metadata, self.spec, roleRef=role, subjects=[subject]),
        ]

    def gate(self, pods: RayPods, module: str, settings: Object) -> Object:
        """It has no name, so that Pulumi can make another when it has failed."""
        given = json.dumps({**settings, "workload": self.workload, "revision": self.name}, sort_keys=True)
        template = gate_template(pods, module, "probe", {"INFERFORM_SETTINGS": given}, self._account)
        metadata = {**template["metadata"], "namespace": self.namespace}
        metadata["annotations"] = {"pulumi.com/replaceUnready": "true"}
        return make("batch/v1", "Job", metadata, self.spec, spec=job_spec(template))

    @property
    def _account(self) -> str:
        return f"{self.name}-gate"
