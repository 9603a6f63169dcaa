"""Moves a service's traffic, and takes a revision out of service without cutting a request."""

import time
from collections.abc import Callable

from .failure import Failure
from .kube import Kube
from .labels import REVISION
from .notes import Notebook, selected, serving
from .probe import drain
from .revision import Revision

_QUIET_SECONDS = 4
"""For kube-proxy to follow the selector, and for a keep-alive client to come back and be sent away."""
_SILENT_SECONDS = 20


class Traffic:
    def __init__(self, kube: Kube, service: str, token: str, deadline: float, say: Callable[[str], None]) -> None:
        self.kube, self.service, self.token, self.deadline, self.say = kube, service, token, deadline, say
        self.ledger = Notebook(kube, f"{service}-gate")

    def serving(self) -> str | None:
        return serving(self.kube.get("configmaps", self.ledger.name), self.kube.get("services", self.service))

    def reaches(self, revision: Revision) -> bool:
        service = self.kube.get("services", self.service)
        return service is not None and selected(service) in (None, revision.name)

    def select(self, revision: str | None) -> None:
        """None selects every revision that runs."""
        self.kube.patch("services", self.service, {"spec": {"selector": {REVISION: revision}}})

    def send_away(self, revision: Revision, on: bool = True) -> None:
        """A keep-alive client stays with its pod whatever the selector says, until an answer closes the connection."""
        sighting = revision.look()
        if sighting.running("Ingress"):
            try:
                drain(sighting.url, self.token, on)
            except Failure as failure:
                self.say(f"{revision.name} did not change how it treats connections: {failure.cause}")

    def drain(self, revision: Revision) -> None:
        """Returns when nothing is in flight, at the deadline, or when the revision has stopped answering."""
        start = heard = time.monotonic()
        while time.monotonic() - start < self.deadline and time.monotonic() - heard < _SILENT_SECONDS:
            sighting = revision.look()
            if not sighting.head or (sighting.application and not sighting.running("Ingress")):
                return
            try:
                load = drain(sighting.url, self.token, True)
            except Failure:
                time.sleep(1)
                continue
            heard = time.monotonic()
            if not load["in_flight"] and min(load["quiet_seconds"], heard - start) >= _QUIET_SECONDS:
                return
            self.say(f"draining {revision.name}")
            time.sleep(0.5)
        self.say(f"gave up draining {revision.name}")

    def stop(self, revision: Revision) -> None:
        """For a revision that the Service no longer selects. One that never passed has had no client to drain."""
        if revision.record.read("report"):
            self.drain(revision)
        revision.suspend()
