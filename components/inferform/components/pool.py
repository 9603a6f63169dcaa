"""GpuNodePool: nodes with one kind of GPU."""

from collections.abc import Mapping
from typing import Any

import pulumi

from inferform.components.cluster import KubeCluster
from inferform.components.objects import KubeObject, shown_inputs
from inferform.components.program import current_program
from inferform.manifests.pools import render_pool
from inferform.spec.pool import PoolSpec


class GpuNodePool(pulumi.ComponentResource):
    """Existing nodes, or nodes that it provisions. Its workloads go to its `cluster`."""

    def __init__(
        self, name: str, args: PoolSpec | Mapping[str, Any], opts: pulumi.ResourceOptions | None = None
    ) -> None:
        program = current_program()
        given = args if isinstance(args, PoolSpec) else {key: value for key, value in args.items() if key != "cluster"}
        spec = program.validate(PoolSpec, given, f"pools.{name}")
        self.name = name
        self.cluster: KubeCluster = (
            None if isinstance(args, PoolSpec) else args.get("cluster")
        ) or KubeCluster.of_stack()
        self.plan = program.declare("pools", name, spec, self.cluster.spec).pools[name]
        program.components["pools", name] = self
        super().__init__("inferform:index:GpuNodePool", name, {"declared": shown_inputs(spec)}, opts)
        self.objects = [KubeObject(found, self.cluster.options(self)) for found in render_pool(self.plan)]
        self.register_outputs({})
