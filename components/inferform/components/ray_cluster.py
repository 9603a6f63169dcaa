"""RayCluster: a long-lived Ray cluster with autoscaled GPU workers."""

import pulumi

from inferform.args import RayClusterArgs
from inferform.components.objects import shown_inputs
from inferform.components.pool import GpuNodePool
from inferform.components.program import current_program
from inferform.components.ray_work import RayWork
from inferform.manifests.objects import merge
from inferform.manifests.ray_cluster import RayClusterObjects
from inferform.manifests.ray_work import DASHBOARD_PORT
from inferform.runtime.labels import REVISION
from inferform.runtime.notes import annotations
from inferform.spec.ray_cluster import RayClusterSpec


class RayCluster(RayWork):
    """A KubeRay cluster per revision. The stable Service moves only to one whose GPUs and versions were probed."""

    url: pulumi.Output[str]
    """Of Ray's dashboard and job API, inside the namespace. It resolves once a revision has passed."""
    revision: pulumi.Output[str]
    """The name of the RayCluster object."""

    def __init__(
        self, name: str, args: RayClusterArgs | RayClusterSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        program, path = current_program(), f"rayClusters.{name}"
        spec = program.validate(RayClusterSpec, args, path)
        pools = [program.component(GpuNodePool, "pools", pool, f"{path}.workers.{pool}") for pool in spec.workers]
        plan = program.declare("ray_clusters", name, spec, pools[0].cluster.spec).ray_clusters[name]
        program.components["ray_clusters", name] = self
        rendered = RayClusterObjects(plan)
        revision = rendered.revision.name
        inputs = {"declared": shown_inputs(spec), "locked": {"image": plan.image.pinned, "revision": revision}}
        super().__init__("RayCluster", name, inputs, pools[0].cluster, opts)

        before = self._prepare(rendered.before(), rendered.secrets, pulumi.Output.from_input(self._claim(name)))
        ray_cluster = rendered.ray_cluster
        if spec.fault_tolerance:
            address = {"gcsFaultToleranceOptions": {"redisAddress": spec.fault_tolerance.redis}}
            ray_cluster = merge(ray_cluster, {"spec": address})
        # Its name is a hash of its spec, but for the counts: those are the autoscaler's, and the gate sets the limits.
        made = self._add(ray_cluster, *pools, *before, ignore_changes=["spec"])
        gate = self._gate(rendered.gate(), made, spec.probe_timeout)
        self.revision = self._passed.apply(lambda _: revision)
        service = merge(rendered.service(), annotations(stack=program.owner))
        self._add(merge(service, {"spec": {"selector": {REVISION: self.revision}}}), gate)
        self.url = self.revision.apply(lambda _: f"http://{name}.{plan.namespace}.svc:{DASHBOARD_PORT}")
        self.register_outputs({"url": self.url, "revision": self.revision})

    async def _claim(self, name: str) -> list[pulumi.Resource]:
        live = await self.cluster.ask(lambda connection: connection.kube.get("services", name))
        current_program().require_own(f"rayClusters.{name}", f"{self.cluster.namespace}/{name}", live, live)
        return []
