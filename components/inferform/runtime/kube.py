"""The few calls to Kubernetes that the gate makes. Serving images have no Kubernetes client."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
from urllib3 import Retry

from .failure import Failure

Object = dict[str, Any]

_GROUPS = {"rayservices": "apis/ray.io/v1", "rayclusters": "apis/ray.io/v1", "rayjobs": "apis/ray.io/v1"}
_GROUPS["jobs"] = "apis/batch/v1"
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Forbidden(Failure):
    """The account lacks a permission."""


class Kube:
    """One namespace of one cluster. An object that is absent is None."""

    def __init__(
        self,
        server: str,
        namespace: str,
        authorization: Callable[[], str | None],
        session: requests.Session,
        retries: int,
    ) -> None:
        self.server, self.namespace = server.rstrip("/"), namespace
        self._authorization, self._session = authorization, session
        retry = Retry(retries, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None)
        session.mount("https://", requests.adapters.HTTPAdapter(max_retries=retry))
        # A proxy or a CA bundle that is meant for the hub would override the cluster's own.
        session.trust_env = False

    @classmethod
    def in_cluster(cls) -> "Kube":
        session = requests.Session()
        session.verify = str(_ACCOUNT / "ca.crt")
        namespace = (_ACCOUNT / "namespace").read_text()
        return cls(
            "https://kubernetes.default.svc",
            namespace,
            lambda: f"Bearer {(_ACCOUNT / 'token').read_text()}",
            session,
            7,
        )

    def get(self, plural: str, name: str) -> Object | None:
        return self._json("GET", plural, name)

    def find(self, plural: str, labels: str = "", fields: str = "", *, metadata_only: bool = False) -> list[Object]:
        brief = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"} if metadata_only else {}
        found = self._json("GET", plural, "", brief, params={"labelSelector": labels, "fieldSelector": fields})
        return (found or {}).get("items") or []

    def create(self, plural: str, body: Object) -> Object | None:
        return self._json("POST", plural, "", json=body)

    def apply(self, plural: str, body: Object) -> Object | None:
        """Unlike `create`, a role can allow this for one name."""
        form = {"Content-Type": "application/apply-patch+yaml"}
        options = {"fieldManager": "inferform-gate", "force": "true"}
        return self._json("PATCH", plural, body["metadata"]["name"], form, data=json.dumps(body), params=options)

    def patch(self, plural: str, name: str, change: Object) -> Object | None:
        form = {"Content-Type": "application/merge-patch+json"}
        return self._json(
            "PATCH", plural, name, form, data=json.dumps(change), params={"fieldManager": "inferform-gate"}
        )

    def delete(self, plural: str, name: str) -> None:
        self._call("DELETE", plural, name, params={"propagationPolicy": "Background"})

    def log(self, pod: str, container: str, lines: int) -> str:
        """Empty for a container that has not started."""
        try:
            reply = self._call("GET", "pods", f"{pod}/log", params={"container": container, "tailLines": lines})
        except Failure:
            return ""
        return reply.content.decode(errors="replace") if reply else ""

    def _json(self, method: str, plural: str, name: str, headers: Object | None = None, **how: Any) -> Object | None:
        reply = self._call(method, plural, name, headers, **how)
        return reply.json() if reply else None

    def _call(
        self, method: str, plural: str, name: str, headers: Object | None = None, **how: Any
    ) -> requests.Response | None:
        scope = "" if plural == "namespaces" else f"/namespaces/{self.namespace}"
        url = f"{self.server}/{_GROUPS.get(plural, 'api/v1')}{scope}/{plural}/{name}".rstrip("/")
        headers = {"Authorization": self._authorization(), **(headers or {})}
        try:
            reply = self._session.request(method, url, headers=headers, timeout=(5, 30), **how)
        except requests.RequestException as error:
            cause = f"cannot reach Kubernetes at {self.server} ({type(error).__name__})"
            raise Failure(cause, "check the kube context, and the network between here and the cluster") from None
        if reply.status_code == 404:
            return None
        if not reply.ok:
            kind = Forbidden if reply.status_code == 403 else Failure
            cause = f"Kubernetes answered {reply.status_code} to {method} {plural}/{name}: {reply.text[:400]}"
            raise kind(cause, "check the account's credentials and its permissions in this namespace")
        return reply
