"""What a namespace holds of each service, as the components and the commands need to know it."""

from dataclasses import dataclass
from typing import Any

from .kube import Kube, Object
from .labels import REVISION, WORKLOAD
from .notes import noted, selected, serving
from .pod_status import is_ending
from .revision import is_held, is_running


@dataclass(frozen=True)
class LiveService:
    service: Object | None
    ledger: Object | None
    records: dict[str, Object]
    ray_services: dict[str, Object]

    @property
    def serving(self) -> str | None:
        return serving(self.ledger, self.service)

    @property
    def previous(self) -> str | None:
        """The revision that a rollback returns to."""
        name = noted(self.records.get(self.serving or ""), "replaces")
        return name if name in self.records else None

    def attempt(self, revision: str) -> dict[str, Any]:
        """Goes into the gate's Jobs, so they run again exactly when the cluster is not as they would leave it.

        Pulumi's state cannot tell: after a killed `up` or a rollback it still holds Jobs that once succeeded.
        """
        last: dict[str, Any] | None = noted(self.records.get(revision), "attempt")
        if last and self._settled_on(revision):
            return last
        number = last["number"] + 1 if last else 1
        return {"number": number, "siblings": sorted({*self.records, *self.ray_services} - {revision})}

    def _settled_on(self, revision: str) -> bool:
        own = self.ray_services.get(revision)
        if own is None or not is_running(own) or is_held(own) or selected(self.service) != revision:
            return False
        kept = {name for name, record in self.records.items() if noted(record, "keep-until")}
        return (
            not noted(self.ledger, "moving")
            and not noted(self.ledger, "rolled-back-from")
            and self.records.keys() <= {revision, self.previous}
            and self.ray_services.keys() <= {revision, *kept}
        )


@dataclass(frozen=True)
class Survey:
    services: list[Object]
    config_maps: list[Object]
    ray_services: list[Object]

    @classmethod
    def of(cls, kube: Kube) -> "Survey":
        config_maps = kube.find("configmaps", WORKLOAD, metadata_only=True)
        return cls(kube.find("services"), config_maps, kube.find("rayservices", WORKLOAD))

    def service(self, name: str) -> LiveService:
        def named(objects: list[Object], wanted: str) -> Object | None:
            return next((found for found in objects if found["metadata"]["name"] == wanted), None)

        def revisions(objects: list[Object]) -> dict[str, Object]:
            labelled = ((found["metadata"]["labels"], found) for found in objects if not is_ending(found))
            return {
                labels[REVISION]: found for labels, found in labelled if labels[WORKLOAD] == name and REVISION in labels
            }

        ledger = named(self.config_maps, f"{name}-gate")
        return LiveService(
            named(self.services, name), ledger, revisions(self.config_maps), revisions(self.ray_services)
        )
