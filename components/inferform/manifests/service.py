"""Every object of one service, in the order that the gate needs them."""

from dataclasses import dataclass
from functools import cached_property

from inferform.manifests.exposure import disruption_budgets, network_policy, routes, stable_metadata, stable_service
from inferform.manifests.gate import gate_job, gate_name, role_rules
from inferform.manifests.monitoring import monitors
from inferform.manifests.objects import Object, make, merge
from inferform.manifests.ray_service import render_ray_service
from inferform.manifests.revision import runtime_config_map, secret_object, variables_secret
from inferform.plan.service import ServicePlan
from inferform.runtime.labels import REVISION

_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class ServiceObjects:
    """Each is rendered when it is first asked for."""

    plan: ServicePlan

    @cached_property
    def ray_service(self) -> Object:
        return render_ray_service(self.plan)

    @property
    def revision(self) -> str:
        return str(self.ray_service["metadata"]["name"])

    def keys(self) -> dict[str, Object]:
        """The Secrets that outlive revisions, by their names' endings."""
        spec = self.plan.spec
        password = spec.fault_tolerance and spec.fault_tolerance.password
        wanted = {"gate": "token"}
        wanted |= {"api-key": "key"} if spec.api_key and not spec.api_key.secret_name else {}
        wanted |= {"redis": "password"} if password and not password.secret_name else {}
        return {
            ending: secret_object(stable_metadata(self.plan, f"{self.plan.name}-{ending}"), spec, [key])
            for ending, key in wanted.items()
        }

    def ledger(self) -> Object:
        """Owns every revision, and holds the gate's notes."""
        return self._of_gate("v1", "ConfigMap")

    def accounts(self) -> list[Object]:
        plan = self.plan
        names = [gate_name(plan), *([f"{plan.name}-head"] if plan.spec.fault_tolerance else [])]
        return [make("v1", "ServiceAccount", stable_metadata(plan, name), plan.spec) for name in names]

    def role(self) -> Object:
        return self._of_gate(f"{_RBAC}/v1", "Role", rules=role_rules(self.plan, [self.revision]))

    def binding(self) -> Object:
        name = gate_name(self.plan)
        subject = {"kind": "ServiceAccount", "name": name, "namespace": self.plan.namespace}
        role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
        return self._of_gate(f"{_RBAC}/v1", "RoleBinding", roleRef=role, subjects=[subject])

    def network_policy(self) -> Object:
        return network_policy(self.plan)

    def record(self) -> Object:
        """Holds the runtime and the revision's history, and owns its other objects."""
        return runtime_config_map(self._revision_metadata(), self.plan.spec)

    def variables(self) -> Object | None:
        return variables_secret(self._revision_metadata(), self.plan.spec)

    def job(self, step: str) -> Object:
        return gate_job(self.plan, self.revision, step)

    def service(self) -> Object:
        return stable_service(self.plan, self.revision)

    def around_service(self) -> list[Object]:
        return [*routes(self.plan), *disruption_budgets(self.plan), *monitors(self.plan)]

    def all(self) -> list[Object]:
        objects = [
            *self.keys().values(),
            *(*self.accounts(), self.role(), self.binding(), self.network_policy(), self.ledger()),
            *(self.record(), self.variables(), self.ray_service, self.job("probe"), self.service(), self.job("drain")),
            self.job("expire") if self.plan.spec.rollout.keep_previous else None,
            *self.around_service(),
        ]
        return [found for found in objects if found]

    def _of_gate(self, api_version: str, kind: str, **body: object) -> Object:
        return make(api_version, kind, stable_metadata(self.plan, gate_name(self.plan)), self.plan.spec, **body)

    def _revision_metadata(self) -> Object:
        return merge(stable_metadata(self.plan, self.revision), {"labels": {REVISION: self.revision}})
