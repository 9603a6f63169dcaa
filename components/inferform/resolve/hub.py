"""A model on the Hugging Face hub, or on the mirror that HF_ENDPOINT names."""

import json
import os
import re
from urllib.parse import quote

from huggingface_hub import get_token, hf_hub_url
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from inferform.catalog.models import model_names
from inferform.catalog.shape import ModelShape
from inferform.errors import InferformError, InputError, UnavailableError
from inferform.resolve.checkpoint import Checkpoint
from inferform.resolve.web import Reply, UnreachableError, request
from inferform.spec.validate import nearest

_MAX_ANSWER_BYTES = 64 << 20
_LOGIN = "set HF_TOKEN or run `hf auth login`"


def fetch_shape(name: str, revision: str | None = None) -> ModelShape:
    if shape := open_hub(name, revision).shape():
        return shape
    raise InputError.of("model-files", f"{name} has no config.json", "name the model that it was made from")


def open_hub(name: str, revision: str | None) -> Checkpoint:
    """Every file is then read at the commit, so a push meanwhile cannot mix two."""
    hub = _Hub(name, revision)
    at = f"/revision/{quote(revision, safe='')}" if revision else ""
    info = hub.get(f"{hub.endpoint}/api/models/{name}{at}", _MAX_ANSWER_BYTES).json()
    commit = info.get("sha")
    if not isinstance(commit, str) or not re.fullmatch("[0-9a-f]{40}", commit):
        raise hub.not_a_hub()
    hub.gated = bool(info.get("gated") or info.get("private"))

    def read(file: str, length: int) -> bytes:
        url = hf_hub_url(name, file, revision=commit, endpoint=hub.endpoint)
        return hub.get(url, length, file).body

    return Checkpoint(name, hub.sizes(commit), read, commit, hub.gated)


class _Hub:
    def __init__(self, name: str, revision: str | None) -> None:
        try:
            validate_repo_id(name)
        except HFValidationError:
            fix = "write it like org/name; for a folder, use s3://, gs:// or pvc://claim/path"
            raise InputError.of("model-unknown", f"{name!r} is not the name of a model on the hub", fix) from None
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
            raise UnavailableError.of("hub", f"HF_HUB_OFFLINE forbids asking the hub about {name}", "unset it")
        self.name, self.revision, self.gated = name, revision, False
        self.endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        self.token = get_token()
        if self.token and not re.fullmatch("[!-~]+", self.token):
            raise UnavailableError.of("hub", "your Hugging Face token holds characters that no token has", _LOGIN)

    def sizes(self, commit: str) -> dict[str, int]:
        """From the tree, since some mirrors leave the sizes out of a model's own record."""
        sizes: dict[str, int] = {}
        url: str | None = f"{self.endpoint}/api/models/{self.name}/tree/{commit}?recursive=true&expand=false"
        while url:
            reply = self.get(url, _MAX_ANSWER_BYTES, "the listing")
            try:
                sizes |= {e["path"]: int(e["size"]) for e in json.loads(reply.body) if e["type"] == "file"}
            except (ValueError, LookupError, TypeError):
                raise self.not_a_hub() from None
            # A mirror may pass on the hub's own address, and the token goes only to the endpoint.
            url = reply.next_page and f"{url.partition('?')[0]}?{reply.next_page.partition('?')[2]}"
        return sizes

    def not_a_hub(self) -> InferformError:
        message = f"{self.endpoint} did not answer as a model hub does for {self.name}"
        return UnavailableError.of("hub", message, "check HF_ENDPOINT and your proxy")

    def get(self, url: str, length: int, file: str | None = None) -> Reply:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if file and file.endswith((".safetensors", ".bin", ".pt")):
            headers |= {"Range": f"bytes=0-{length - 1}", "Accept-Encoding": "identity"}
        try:
            reply = request(url, headers, limit=length)
        except UnreachableError as error:
            message = f"cannot reach {self.endpoint} to ask about {self.name}: {error}"
            raise UnavailableError.of("hub", message, "check your network, or name a mirror in HF_ENDPOINT") from None
        if not reply.ok:
            raise self._failure(reply, file)
        return reply

    def _failure(self, reply: Reply, file: str | None) -> InferformError:
        code, refused = reply.headers.get("X-Error-Code"), reply.status in (401, 403)
        if refused and (self.gated or code == "GatedRepo"):
            cause = "your token has no access to it" if self.token else "you gave no token"
            fix = f"ask for access at {self.endpoint}/{self.name}, then {_LOGIN} as that account"
            return InputError.of("model-gated", f"{self.name} is gated, and {cause}", fix)
        if file or not (refused or reply.status == 404):
            message = f"{self.endpoint} failed to send {file or 'the files'} of {self.name} ({reply.summary})"
            return UnavailableError.of("hub", message, "try again" + ("" if self.token else f", or {_LOGIN}"))
        if self.revision and reply.status == 404 and code != "RepoNotFound":
            message = f"{self.name} has no revision {self.revision}"
            return InputError.of("model-revision", message, "name one of its branches, tags or commits")
        # To a stranger, the hub answers alike for a private model and for none.
        meant = nearest(self.name, model_names(), cutoff=0.9)
        fix = f"did you mean {meant}?" if meant and meant != self.name else "correct the name."
        access = "check that your token is valid and may read it" if self.token else _LOGIN
        message = f"the hub has no model {self.name} that you can see ({reply.summary})"
        return InputError.of("model-unknown", message, f"{fix} If it is private, {access}")
