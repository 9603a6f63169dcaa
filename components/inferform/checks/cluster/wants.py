"""What a stack will ask of its cluster: pods, kinds of object, and objects that it names but does not make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from inferform.checks.cluster.scheduling import containers
from inferform.checks.cluster.state import Name, part
from inferform.checks.declared import Declared
from inferform.findings import Place
from inferform.kube import names
from inferform.manifests.cluster import RayClusterObjects
from inferform.manifests.job import JobObjects
from inferform.manifests.objects import Object, merge
from inferform.manifests.ray_cluster import group_name
from inferform.manifests.roles import group_of
from inferform.manifests.service import ServiceObjects
from inferform.plan.job import JobPlan
from inferform.plan.pools import PoolPlan
from inferform.plan.ray_cluster import RayClusterPlan
from inferform.plan.service import ServicePlan
from inferform.spec.wiring import STAND_IN

HEAD = "the head"
_RAY_KINDS = ("RayService", "RayCluster", "RayJob")
_AUTOSCALER_DEFAULT = {side: {"cpu": "500m", "memory": "512Mi"} for side in ("requests", "limits")}


@dataclass(frozen=True, eq=False)
class Pod:
    role: Literal["worker", "head", "gate"]
    """The key of its patch. The ingress's pods are placed and patched like the head."""
    label: str
    """Tells it from the workload's other pods, in words."""
    template: Object
    least: int = 1
    """How many run when it is idle."""
    replica: int = 1
    """How many make a replica."""
    pool: PoolPlan | None = None

    @property
    def count(self) -> int:
        """How many must run at once for the gate to pass. It starts one replica even of what scales to zero."""
        return self.least or self.replica

    @property
    def spec(self) -> Object:
        return part(self.template, "spec")


@dataclass(frozen=True)
class Reference:
    name: Name
    key: str | None = None
    essential: bool = True
    """Otherwise things may work without it."""


@dataclass(frozen=True, eq=False)
class Wants:
    """Of one workload."""

    workload: Declared

    @cached_property
    def objects(self) -> list[Object]:
        plan = self.workload.plan
        if isinstance(plan, ServicePlan):
            return ServiceObjects(plan).all()
        return JobObjects(plan).all() if isinstance(plan, JobPlan) else RayClusterObjects(plan).all()

    @property
    def ray_object(self) -> Object:
        return next(each for each in self.objects if each["kind"] in _RAY_KINDS)

    def runs_as(self, revision: str | None) -> bool:
        """Whether this is the revision that is declared. Where that depends on an Output, any may be."""
        return bool(revision) and (revision == self.ray_object["metadata"]["name"] or STAND_IN in str(self.ray_object))

    @cached_property
    def pods(self) -> list[Pod]:
        spec = self.ray_object["spec"]
        cluster = spec.get("rayClusterConfig") or spec.get("rayClusterSpec") or spec
        pods = [*self._workers(cluster.get("workerGroupSpecs") or ())]
        if head := cluster.get("headGroupSpec"):
            pods.append(Pod("head", HEAD, _with_autoscaler(head["template"], cluster)))
        gate = next(each for each in self.objects if each["kind"] == "Job")
        return [*pods, Pod("gate", "the gate's pod", gate["spec"]["template"])]

    def _workers(self, groups: Sequence[Object]) -> Iterator[Pod]:
        left = {group["groupName"]: group for group in groups}
        for name, label, replicas, pods, pool in self._gpu_groups():
            if group := left.pop(name, None):
                yield Pod("worker", label, group["template"], replicas * pods, pods, pool)
        for name, group in left.items():
            # Serve always asks for the ingress pods, so they need no minimum.
            if count := group.get("replicas" if name == names.INGRESS_GROUP else "minReplicas"):
                yield Pod("head", f"a pod of group {name}", group["template"], count)

    def _gpu_groups(self) -> Iterator[tuple[str, str, int, int, PoolPlan]]:
        """Each one's name, what to call its pods, its fewest replicas, the pods of one, and its pool."""
        plan = self.workload.plan
        if isinstance(plan, RayClusterPlan):
            for name, group in plan.groups.items():
                yield group_name(name), f"a worker on {name}", group.min, 1, group.pool
        elif isinstance(plan, JobPlan):
            yield names.GPU_GROUP, "a worker", plan.spec.replicas, plan.engine.placement.pods, plan.engine.pool
        else:
            for role in plan.roles:
                label = "a prefill worker" if role.role == "prefill" else "a worker"
                yield group_of(role), label, role.spec.replicas.min, role.engine.placement.pods, role.engine.pool

    @cached_property
    def of_pods(self) -> list[Reference]:
        return _known(each for pod in self.pods for each in _named_by(pod.spec, self.workload.plan.namespace))

    @cached_property
    def of_routes(self) -> list[Reference]:
        return _known(each for found in self.objects for each in _named_by_route(found, self.workload.plan.namespace))

    def place_of(self, name: Name) -> Place:
        """The field that holds this name."""

        def paths(value: object, path: str) -> Iterator[str]:
            if isinstance(value, dict):
                for key, item in value.items():
                    yield from paths(item, f"{path}.{key}")
            elif isinstance(value, list):
                yield from (path for item in value for _ in paths(item, path))
            elif isinstance(value, str) and name.name in value.split("/"):
                yield path

        fields = self.workload.plan.spec.model_dump(by_alias=True, exclude_unset=True, exclude={"pool"})
        return self.workload.places.of(next(paths(fields, self.workload.path), self.workload.path))


def node_class(node_pool: Object) -> Name | None:
    """The one that a rendered NodePool names."""
    given = part(node_pool, "spec", "template", "spec", "nodeClassRef")
    version = "v1beta1" if given.get("kind") == "AKSNodeClass" else "v1"
    return Name(f"{given['group']}/{version}", given["kind"], given["name"]) if given else None


def references_of(pod_specs: Sequence[Object], objects: Sequence[Object], namespace: str) -> list[Reference]:
    of_pods = _known(each for spec in pod_specs for each in _named_by(spec, namespace))
    return of_pods + _known(each for found in objects for each in _named_by_route(found, namespace))


def _known(references: Iterator[Reference]) -> list[Reference]:
    return [each for each in dict.fromkeys(references) if each.name.name != STAND_IN]


def _with_autoscaler(head: Object, cluster: Object) -> Object:
    """KubeRay adds its container."""
    if not cluster.get("enableInTreeAutoscaling"):
        return head
    options = part(cluster, "autoscalerOptions")
    container = {
        "name": "autoscaler",
        "image": options.get("image") or head["spec"]["containers"][0]["image"],
        "resources": options.get("resources") or _AUTOSCALER_DEFAULT,
        "securityContext": options.get("securityContext") or {},
    }
    return merge(head, {"spec": {"containers": [container]}})


def _named_by(spec: Object, namespace: str) -> Iterator[Reference]:
    def local(kind: str, name: str, key: str | None = None, essential: bool = True) -> Reference:
        return Reference(Name("v1", kind, name, namespace), key, essential)

    sources = [
        source
        for volume in spec.get("volumes") or ()
        for source in (volume, *(part(volume, "projected").get("sources") or ()))
    ]
    for container in containers(spec):
        sources += [*(part(each, "valueFrom") for each in container.get("env") or ()), *container.get("envFrom", ())]
    # The Secrets Store driver writes its Secrets only once a pod has mounted it.
    synced = any("secrets-store" in part(source, "csi").get("driver", "") for source in sources)
    for source in sources:
        for kind, stem in (("Secret", "secret"), ("ConfigMap", "configMap")):
            given = part(source, stem) or part(source, f"{stem}Ref") or part(source, f"{stem}KeyRef")
            if given and not given.get("optional") and not (synced and kind == "Secret"):
                for item in given.get("items") or [given]:
                    yield local(kind, given.get("secretName") or given["name"], item.get("key"))
        if claim := part(source, "persistentVolumeClaim"):
            yield local("PersistentVolumeClaim", claim["claimName"])
    yield from (local("Secret", each["name"], essential=False) for each in spec.get("imagePullSecrets") or ())
    if account := spec.get("serviceAccountName"):
        yield local("ServiceAccount", account)
    if priority := spec.get("priorityClassName"):
        yield Reference(Name("scheduling.k8s.io/v1", "PriorityClass", priority))
    if runtime := runtime_class(spec):
        yield Reference(runtime)


def runtime_class(spec: Object) -> Name | None:
    return Name("node.k8s.io/v1", "RuntimeClass", name) if (name := spec.get("runtimeClassName")) else None


def _named_by_route(route: Object, namespace: str) -> Iterator[Reference]:
    spec = part(route, "spec")
    if route["kind"] == "HTTPRoute":
        for parent in spec.get("parentRefs") or ():
            if parent.get("kind", "Gateway") == "Gateway":
                yield Reference(
                    Name(route["apiVersion"], "Gateway", parent["name"], parent.get("namespace", namespace))
                )
    elif route["kind"] == "Ingress":
        if name := spec.get("ingressClassName"):
            # GKE's controller has no IngressClass.
            yield Reference(Name(route["apiVersion"], "IngressClass", name), essential=not name.startswith("gce"))
        issued = any("cert-manager" in key or "acme" in key for key in part(route, "metadata", "annotations"))
        for tls in spec.get("tls") or ():
            if tls.get("secretName") and not issued:
                yield Reference(Name("v1", "Secret", tls["secretName"], namespace), essential=False)
