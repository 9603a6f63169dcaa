"""What RayCluster and VllmBatchJob share: a revision's objects, then its Ray object, then the gate."""

import asyncio
from collections.abc import Mapping
from typing import Any

import pulumi

from inferform.components.cluster import KubeCluster
from inferform.components.jobs import LONG, report_of, succeeded
from inferform.components.objects import KubeObject, with_secrets
from inferform.manifests.objects import Object
from inferform.manifests.pods import secret_values
from inferform.runtime.labels import WORKLOAD
from inferform.spec.secret import Secret


class RayWork(pulumi.ComponentResource):
    objects: dict[str, KubeObject]
    """Every child, by its kind."""
    report: pulumi.Output[dict[str, Any]]
    """What the gate saw. It resolves once the gate has passed."""

    def __init__(
        self, kind: str, name: str, inputs: Object, cluster: KubeCluster, opts: pulumi.ResourceOptions | None
    ) -> None:
        super().__init__(f"inferform:index:{kind}", name, inputs, opts)
        self.cluster, self.objects = cluster, {}

    def _add(self, rendered: Object, *after: Any, name: str | None = None, **options: Any) -> KubeObject:
        child = self.objects[rendered["kind"]] = KubeObject(
            rendered, self.cluster.options(self, *after, **options), name
        )
        return child

    def _prepare(self, objects: list[Object], secrets: Mapping[str, Secret], *after: Any) -> list[KubeObject]:
        """A revision keeps the runtime that it started with, so that upgrading inferform changes nothing."""
        return [
            self._add(
                with_secrets(each, secret_values(dict(secrets))) if each["kind"] == "Secret" else each,
                self.cluster.ready,
                *after,
                self.objects.get("Role") if each["kind"] == "RoleBinding" else None,
                ignore_changes=["data"] if each["kind"] == "ConfigMap" else None,
            )
            for each in objects
        ]

    def _gate(self, job: Object, after: KubeObject, start_deadline: float) -> KubeObject:
        name = f"{job['metadata']['labels'][WORKLOAD]}-gate"
        gate = self._add(job, after, name=name, custom_timeouts=LONG, protect=False)
        passed: pulumi.Output[Any] = pulumi.Output.from_input(
            asyncio.ensure_future(succeeded(gate, self.cluster, self, start_deadline))
        )
        self._passed, self.report = passed, report_of(passed)
        return gate
