"""VllmService: a model served behind the gate."""

import asyncio
import json
import math
import secrets
from typing import Any

import pulumi

from inferform.args import VllmServiceArgs
from inferform.components.jobs import LONG, report_of, succeeded
from inferform.components.objects import KubeObject, shown_inputs, with_secrets
from inferform.components.pool import GpuNodePool
from inferform.components.program import current_program
from inferform.errors import InputError
from inferform.manifests.gate import role_rules
from inferform.manifests.objects import Object, merge, variable
from inferform.manifests.pods import secret_values, secrets_of
from inferform.manifests.ray_service import SERVE_PORT
from inferform.manifests.service import ServiceObjects
from inferform.runtime.kube import Kube
from inferform.runtime.labels import REVISION
from inferform.runtime.notes import annotations, noted
from inferform.runtime.revision import Revision
from inferform.runtime.survey import LiveService
from inferform.spec.service import ServiceSpec

# The drain Job removes a revision, and Kubernetes removes what is left with the ledger. Pulumi never does, so that no
# flag or failure can make it delete the one that serves.
_OF_A_REVISION: dict[str, Any] = {"retain_on_delete": True, "protect": False}


class VllmService(pulumi.ComponentResource):
    """Ray Serve LLM in a RayService per revision. The stable Service moves only to one that passed the probe."""

    url: pulumi.Output[str]
    """The OpenAI base URL inside the cluster. It resolves once a revision serves."""
    revision: pulumi.Output[str]
    report: pulumi.Output[dict[str, Any]]
    """What the probe ran, on what, and how long it took."""
    ray_service: KubeObject
    service: KubeObject
    objects: dict[str, KubeObject]
    """Every child, by `Kind/name`."""

    def __init__(
        self, name: str, args: VllmServiceArgs | ServiceSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        program = self._program = current_program()
        spec = program.validate(ServiceSpec, args, f"services.{name}")
        pool = program.component(GpuNodePool, "pools", spec.pool, f"services.{name}.pool")
        self._plan = program.declare("services", name, spec, pool.cluster.spec).services[name]
        self._cluster, self._rendered = pool.cluster, ServiceObjects(self._plan)
        super().__init__("inferform:index:VllmService", name, self._inputs(), opts)
        self.objects = {}

        self._live = asyncio.ensure_future(self._survey())
        ledger = self._lasting(pool)
        record = self._candidate(ledger)
        self._gate(record)
        self.register_outputs({"url": self.url, "revision": self.revision})

    def _inputs(self) -> Object:
        engine = self._plan.engine
        locked = {
            "image": engine.image.pinned,
            "commit": engine.model.facts.commit,
            "revision": self._rendered.revision,
        }
        return {"declared": shown_inputs(self._plan.spec), "locked": locked}

    def _add(self, rendered: Object, *after: Any, name: str | None = None, **options: Any) -> KubeObject:
        child = KubeObject(rendered, self._cluster.options(self, *after, **options), name)
        self.objects[f"{rendered['kind']}/{name or rendered['metadata']['name']}"] = child
        return child

    async def _survey(self) -> LiveService:
        survey, name = await self._cluster.survey, self._plan.name
        live = survey.service(name) if survey else LiveService(None, None, {}, {})
        path = f"services.{name}"
        self._program.require_own(path, f"{self._plan.namespace}/{name}", live.service or live.ledger, live.ledger)
        with self._program.refusing():
            if noted(live.ledger, "rolled-back-from") == self._rendered.revision:
                message = f"{name} was rolled back from {self._rendered.revision}, which this would deploy again"
                clear = f"inferform rollback {name} --stack {pulumi.get_stack()} --clear"
                fix = f"revert or fix the change, or run `{clear}`"
                raise InputError.of("rolled-back", message, fix, self._program.places.of(path))
        return live

    async def _next_attempt(self) -> Object:
        return (await self._live).attempt(self._rendered.revision)

    def _lasting(self, pool: GpuNodePool) -> KubeObject:
        """What outlives revisions. The ledger is made last and so deleted first, taking every revision with it."""
        rendered, spec = self._rendered, self._plan.spec
        self._attempt: pulumi.Output[Object] = pulumi.Output.from_input(self._next_attempt())
        ready = pulumi.Output.all(self._cluster.ready, self._attempt).apply(lambda both: both[0])
        password = spec.fault_tolerance and spec.fault_tolerance.password
        values: dict[str, Object] = {
            "gate": {"token": secrets.token_hex(32)},
            "api-key": {"key": spec.api_key and spec.api_key.value},
            "redis": {"password": password and password.value},
        }
        before = [
            self._add(with_secrets(key, values[use]), ready, ignore_changes=["stringData", "data"] * (use == "gate"))
            for use, key in rendered.keys().items()
        ]
        rules = self._attempt.apply(lambda attempt: role_rules(self._plan, [rendered.revision, *attempt["siblings"]]))
        role = rendered.role()
        role |= {} if "rules" in spec.patch.objects.get("Role", {}) else {"rules": rules}
        before += [self._add(found, ready) for found in (*rendered.accounts(), role, rendered.network_policy())]
        self._binding = self._add(rendered.binding(), *before)
        ledger = merge(rendered.ledger(), annotations(stack=self._program.owner))
        return self._add(ledger, pool, *before)

    def _candidate(self, ledger: KubeObject) -> KubeObject:
        rendered, spec = self._rendered, self._plan.spec
        record = ledger.owning(rendered.record())
        record["data"] = self._runtime(record["data"])
        owner = self._add(record, ignore_changes=["data"], **_OF_A_REVISION)
        variables = None
        if secret := rendered.variables():
            secret = with_secrets(secret, secret_values(secrets_of(spec)))
            variables = self._add(owner.owning(secret), **_OF_A_REVISION)
        ray_service = owner.owning(rendered.ray_service)
        if spec.fault_tolerance:
            address = {"gcsFaultToleranceOptions": {"redisAddress": spec.fault_tolerance.redis}}
            ray_service = merge(ray_service, {"spec": {"rayClusterConfig": address}})
        self.ray_service = self._add(ray_service, variables, **_OF_A_REVISION)
        return owner

    async def _runtime(self, ours: dict[str, str]) -> dict[str, str]:
        """A revision that is taken back keeps its own copy, which cannot be changed."""
        revision, live = self._rendered.revision, await self._live
        if revision not in live.records or (revision == live.serving and not noted(live.ledger, "rolled-back-from")):
            return ours
        record = await self._cluster.ask(lambda connection: connection.kube.get("configmaps", revision))
        return dict(record["data"]) if record else ours

    def _gate(self, record: KubeObject) -> None:
        rendered, plan = self._rendered, self._plan
        probe = self._job("probe", record, self.ray_service, self._binding)
        probed = self._outcome(probe)
        service = rendered.service()
        service["spec"]["selector"][REVISION] = probed.apply(lambda _: rendered.revision)
        self.service = self._add(service, probe)
        drain = self._job("drain", record, self.service)
        if plan.spec.rollout.keep_previous:
            self._job("expire", record, drain)
        for found in rendered.around_service():
            self._add(found, self.service)

        self.revision = self._outcome(drain).apply(lambda _: rendered.revision)
        self.url = self.revision.apply(lambda _: f"http://{plan.name}.{plan.namespace}.svc:{SERVE_PORT}/v1")
        self.report = report_of(probed).apply(self._with_prediction)

    def _job(self, step: str, record: KubeObject, *after: pulumi.Resource) -> KubeObject:
        job = record.owning(self._rendered.job(step))
        attempt = self._attempt.apply(
            lambda attempt: variable("INFERFORM_ATTEMPT", json.dumps(attempt, sort_keys=True))
        )
        job["spec"]["template"]["spec"]["containers"][0]["env"].append(attempt)
        return self._add(job, *after, name=f"{self._plan.name}-{step}", custom_timeouts=LONG, protect=False)

    def _outcome(self, job: KubeObject) -> pulumi.Output[Any]:
        deadline = self._plan.spec.rollout.deadlines.node
        return pulumi.Output.from_input(succeeded(job, self._cluster, self, deadline, self._give_back))

    def _give_back(self, kube: Kube) -> None:
        """For a gate that never ran. The serving revision, and one that a rollout is moving to, stay."""
        live, revision = self._live.result(), self._rendered.revision
        if revision not in (live.serving, (noted(live.ledger, "moving") or {}).get("to")):
            Revision(kube, revision).suspend()

    def _with_prediction(self, report: Object) -> dict[str, Any]:
        """The prediction is added here, so that a better memory model does not change the Job."""
        estimate = self._plan.engine.estimate
        if not estimate:
            return report
        # An encoder keeps no cache, and what vLLM reports for one means nothing.
        cache = {"predicted": estimate.kv_tokens} if math.isfinite(estimate.concurrency) else None
        return merge(report, {"probe": {"kv_tokens": cache}})
