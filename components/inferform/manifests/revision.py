"""A revision: everything that decides what a pod runs, under a name made from its hash."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from inferform.lockfile import EDITION
from inferform.manifests.objects import WITHHELD, Object, make
from inferform.manifests.pods import secret_values, secrets_of
from inferform.spec.workload import Pods

UNNAMED = "\0revision"
"""Stands for the revision's name in what is hashed to make that name."""


def name_revision(workload: str, spec: Pods, draft: Object, *unrendered: Any) -> tuple[str, Object]:
    """The name, and `draft` with the name filled in. `unrendered` is what else a pod depends on."""
    versions = {name: secret.version for name, secret in secrets_of(spec).items()}
    text = json.dumps(draft, sort_keys=True)
    digest = hashlib.sha256(json.dumps([EDITION, text, versions, unrendered], sort_keys=True).encode()).hexdigest()
    name = f"{workload}-{digest[:8]}"
    return name, json.loads(text.replace(json.dumps(UNNAMED), json.dumps(name)))


def runtime_config_map(metadata: Object, spec: Pods) -> Object:
    """The runtime's source. It is not in the hash: within an edition, a revision keeps the copy it started with."""
    return make("v1", "ConfigMap", metadata, spec, immutable=True, data=_runtime_source())


def secret_object(metadata: Object, spec: Pods, keys: list[str]) -> Object:
    return make("v1", "Secret", metadata, spec, stringData=dict.fromkeys(keys, WITHHELD))


def variables_secret(metadata: Object, spec: Pods) -> Object | None:
    keys = list(secret_values(secrets_of(spec)))
    return secret_object(metadata, spec, keys) if keys else None


@cache
def _runtime_source() -> dict[str, str]:
    folder = Path(__file__).parent.parent / "runtime"
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.py"))}
