"""A registry's credentials, from where `docker login` keeps them."""

import base64
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inferform.resolve.reference import DOCKER_HUB
from inferform.resolve.web import json_object

_DOCKER_HUB_KEY = "https://index.docker.io/v1/"


@dataclass(frozen=True)
class Credentials:
    """Empty ones still pull public images, so a broken helper matters only once the registry refuses."""

    origin: str
    """Completes "the registry refused ... with", for messages."""
    basic: str | None = field(default=None, repr=False)
    """`user:password` in base64."""
    identity_token: str | None = field(default=None, repr=False)


def find_credentials(registry: str) -> Credentials:
    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    path = Path(os.environ.get("REGISTRY_AUTH_FILE") or folder / "config.json")
    try:
        config = json.loads(path.read_text(encoding="utf-8-sig"))
        helper = _entry(config.get("credHelpers"), registry) or config.get("credsStore")
        entry = _entry(config.get("auths"), registry) or {}
        basic = "".join(entry.get("auth", "").split()) or _basic(entry.get("username"), entry.get("password"))
        stored = Credentials(f"the credentials in {path}", basic, entry.get("identitytoken"))
    except FileNotFoundError:
        return Credentials("no credentials")
    except (OSError, ValueError, AttributeError):
        return Credentials(f"no credentials, as {path} cannot be read as Docker's configuration")
    fallback = _ask_helper(str(helper), registry) if helper else Credentials("no credentials")
    return next((found for found in (fallback, stored) if found.basic or found.identity_token), fallback)


def _entry(table: Any, registry: str) -> Any:
    """Keys may be URLs, and Docker Hub has several names."""
    hosts = {DOCKER_HUB, "index.docker.io", "registry-1.docker.io"} if registry == DOCKER_HUB else {registry}
    return next((value for key, value in (table or {}).items() if key.split("://")[-1].split("/")[0] in hosts), None)


def _basic(user: str | None, password: str | None) -> str | None:
    return base64.b64encode(f"{user}:{password}".encode()).decode() if user and password else None


def _ask_helper(helper: str, registry: str) -> Credentials:
    program = f"docker-credential-{helper}"
    server = _DOCKER_HUB_KEY if registry == DOCKER_HUB else registry
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=60, check=False)
    except OSError:
        return Credentials(f"no credentials, as Docker's helper {program} is not on PATH")
    except subprocess.TimeoutExpired:
        return Credentials(f"no credentials, as {program} did not answer")
    answer = json_object(done.stdout) if done.returncode == 0 else None
    if not answer:
        return Credentials(f"no credentials, as {program} gave none")
    if answer.get("Username") == "<token>":
        return Credentials(f"the token from {program}", identity_token=answer.get("Secret"))
    return Credentials(f"the credentials from {program}", _basic(answer.get("Username"), answer.get("Secret")))
