"""Reads manifests and blobs from one repository, by the OCI distribution API."""

import hashlib
import os
from functools import cached_property
from typing import Any
from urllib.request import parse_http_list

from inferform.errors import InferformError, InputError, UnavailableError
from inferform.resolve.credentials import Credentials, find_credentials
from inferform.resolve.reference import DOCKER_HUB, Reference
from inferform.resolve.web import Reply, UnreachableError, is_loopback, json_object, request

INSECURE = "INFERFORM_INSECURE_REGISTRIES"
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class Repository:
    def __init__(self, reference: Reference) -> None:
        self.registry, self.name = reference.registry, reference.repository
        self._host = "registry-1.docker.io" if self.registry == DOCKER_HUB else self.registry
        insecure = os.environ.get(INSECURE, "").replace(",", " ").split()
        self._may_be_plain = is_loopback(f"//{self._host}") or self.registry in insecure
        self._scheme = "https"
        self._headers = {"Accept": ", ".join(_MANIFESTS)}

    def manifest(self, target: str) -> tuple[str, dict[str, Any]]:
        """A tag's or digest's manifest, with the digest of the bytes that came."""
        return self._document("manifests", target)

    def blob(self, digest: str) -> dict[str, Any]:
        return self._document("blobs", digest)[1]

    def _document(self, kind: str, target: str) -> tuple[str, dict[str, Any]]:
        what = f"{self.name}{'@' if ':' in target else ':'}{target}"
        reply = self._get(f"/v2/{self.name}/{kind}/{target}")
        if not reply.ok:
            raise self._failure(reply, what)
        algorithm = "sha512" if target.startswith("sha512:") else "sha256"
        digest = f"{algorithm}:{hashlib.new(algorithm, reply.body).hexdigest()}"
        document = json_object(reply.body)
        if document is None or (":" in target and digest != target):
            cause = "is not JSON" if document is None else "does not match its digest"
            fix = "check that this host is a registry, and that no proxy rewrites its answers"
            raise UnavailableError.of("registry", f"what {self.registry} sent for {what} {cause}", fix)
        return digest, document

    def _get(self, path: str) -> Reply:
        try:
            reply = self._send(path)
            if reply.status == 401 and (authorization := self._authorize(reply.headers.get("WWW-Authenticate", ""))):
                self._headers["Authorization"] = authorization
                reply = self._send(path)
        except UnreachableError as error:
            fix = "check the registry's name, and that it is up"
            if error.tls:
                fix = f"name its authority's certificate in REQUESTS_CA_BUNDLE; for plain HTTP, list it in {INSECURE}"
            raise UnavailableError.of("registry", f"cannot reach the registry {self.registry}: {error}", fix) from None
        return reply

    def _send(self, path: str) -> Reply:
        try:
            return request(f"{self._scheme}://{self._host}{path}", self._headers)
        except UnreachableError as error:
            if not (error.tls and self._may_be_plain and self._scheme == "https"):
                raise
        self._scheme = "http"
        return self._send(path)

    @cached_property
    def _credentials(self) -> Credentials:
        return find_credentials(self.registry)

    def _authorize(self, challenge: str) -> str | None:
        scheme, _, rest = challenge.partition(" ")
        basic = f"Basic {self._credentials.basic}" if self._credentials.basic else None
        if scheme.lower() != "bearer":
            return basic
        pairs = (item.partition("=") for item in parse_http_list(rest))
        asked = {key.lower(): value.strip('"') for key, _, value in pairs}
        realm = asked.get("realm", "")
        if not realm.startswith(("https://", f"{self._scheme}://")):
            message = f"the registry {self.registry} sends logins to {realm!r}, which is not HTTPS"
            raise UnavailableError.of("registry", message, "correct the token realm in the registry's configuration")
        scope = {"service": asked.get("service", ""), "scope": asked.get("scope") or f"repository:{self.name}:pull"}
        if refresh := self._credentials.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": refresh, "client_id": "inferform"}
            reply = request(realm, {}, form=scope | grant)
        else:
            reply = request(realm, {"Authorization": basic} if basic else {}, query=scope)
        token = reply.json().get("token") or reply.json().get("access_token")
        if not reply.ok:
            raise self._failure(reply, self.name)
        return f"Bearer {token}" if token else None

    def _failure(self, reply: Reply, what: str) -> InferformError:
        if reply.status == 404:
            message = f"the registry {self.registry} has no {what} ({reply.summary})"
            return InputError.of("image-unknown", message, "correct the image's name or tag, or push it")
        login = f"log in with `docker login {self.registry}`"
        if reply.status in (401, 403):
            message = f"the registry {self.registry} refused {what} with {self._credentials.origin} ({reply.summary})"
            fix = f"{login}, and check the name: registries also refuse repositories that do not exist"
            return UnavailableError.of("registry-refused", message, fix)
        fix = f"wait, or {login} for a higher limit" if reply.status == 429 else "try again when it has recovered"
        message = f"the registry {self.registry} failed to send {what} ({reply.summary})"
        return UnavailableError.of("registry", message, fix)
