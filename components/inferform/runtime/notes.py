"""What the gate writes down, as annotations. The components and the commands read them too.

The *ledger* is one ConfigMap per service:
  gate              the Job that may act. An older one, left by a killed `pulumi up`, sees this and ends.
  moving            {from, to, strategy, total}, while a rollout has taken replicas from the serving revision
  rolled-back-from  the revision that `pulumi up` must not bring back unasked

A *record* is one ConfigMap per revision:
  attempt     {number, siblings} of its last probe
  replaces    the revision that served before it
  report      of the last probe that it passed; failure, of the last that it did not
  job         the probe Job's spec, from which a rollback runs
  stopped     its RayService, once that is deleted
  keep-until  when it stops being kept warm, in seconds since the epoch
"""

import json
from typing import Any

from .kube import Kube, Object
from .labels import PREFIX, REVISION

NOBODY = "none"
"""Selected while no revision may have traffic."""


def noted(found: Object | None, key: str) -> Any:
    text = ((found or {}).get("metadata", {}).get("annotations") or {}).get(PREFIX + key)
    return json.loads(text) if text else None


def annotations(**notes: Any) -> Object:
    """A merge patch, in which None removes a note."""
    written = {
        PREFIX + key.replace("_", "-"): None if value is None else json.dumps(value) for key, value in notes.items()
    }
    return {"metadata": {"annotations": written}}


def selected(service: Object | None) -> str | None:
    """None when there is no Service yet, or when it selects both revisions of a rolling rollout."""
    revision: str | None = (service or {}).get("spec", {}).get("selector", {}).get(REVISION)
    return revision


def serving(ledger: Object | None, service: Object | None) -> str | None:
    """The last revision that passed whole and was given the traffic."""
    moving = noted(ledger, "moving")
    return str(moving["from"]) if moving else selected(service)


class Notebook:
    """The notes on one live ConfigMap."""

    def __init__(self, kube: Kube, name: str) -> None:
        self.kube, self.name = kube, name

    def read(self, key: str) -> Any:
        return noted(self.kube.get("configmaps", self.name), key)

    def write(self, **notes: Any) -> None:
        self.kube.patch("configmaps", self.name, annotations(**notes))
