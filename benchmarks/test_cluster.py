"""inferform beside doing without it, on the sandbox: `make bench-cluster`. These print figures and assert no time."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

import requests

from tests.e2e.conftest import new_project, sandbox  # noqa: F401 - fixtures
from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import ENGINE, MODEL, POOLS, Project
from tests.e2e.harness.small_service import SMALL_PODS

BARE_PROGRAM = """
import importlib, json, pulumi, pulumi_kubernetes as k8s
opts = pulumi.ResourceOptions(provider=k8s.Provider("cluster", context="inferform-sandbox"))
for index, found in enumerate(json.load(open("objects.json"))):
    version, kind = found.pop("apiVersion"), found.pop("kind")
    if version == "ray.io/v1":
        k8s.apiextensions.CustomResource(str(index), version, kind, opts=opts, **found)
        continue
    group = version.split("/")[0].split(".")[0] if "/" in version else "core"
    names = {"stringData": "string_data", "roleRef": "role_ref"}
    fields = {names.get(key, key): value for key, value in found.items()}
    getattr(importlib.import_module(f"pulumi_kubernetes.{group}.v1"), kind)(str(index), opts=opts, **fields)
"""


def declare(project: Project, count: int) -> list[dict[str, Any]]:
    """Returns the objects that it renders to."""
    service = {"model": MODEL, "pool": "b", "image": project.sandbox.engine_image, "engine": ENGINE, **SMALL_PODS}
    names = ["chat", *(f"chat{index}" for index in range(1, count))]
    project.configure(pools={"b": {**POOLS["b"], "maxNodes": count}}, services=dict.fromkeys(names, service))
    project.inferform("lock")
    return list(project.inferform("render", "--format", "json").json()["items"])


def test_preview_of_twenty_services(new_project: Any) -> None:  # noqa: F811
    ours, bare = new_project(), new_project()
    objects = declare(ours, 20)
    for found in objects:
        found["metadata"].pop("generateName", None)
    Path(bare.folder, "objects.json").write_text(json.dumps(objects))
    bare.write_program(BARE_PROGRAM)
    seconds: dict[Project, list[float]] = {ours: [], bare: []}
    for project in (ours, bare) * 3:
        start = time.monotonic()
        project.pulumi("preview", timeout=600)
        seconds[project].append(time.monotonic() - start)
    with_us, without = (statistics.median(seconds[project]) for project in (ours, bare))
    print(f"\npreview of {len(objects)} objects: {with_us:.1f} s, bare {without:.1f} s, ratio {with_us / without:.2f}")


def first_token(project: Project, service: str, start: float) -> float:
    eventually(lambda: project.get("service", service), f"Service {service}", timeout=900)
    url = f"{project.forward(service)}/v1/chat/completions"
    body = {"model": MODEL["source"], "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}

    def answered() -> bool:
        try:
            return requests.post(url, json=body, timeout=30).ok
        except requests.ConnectionError:
            return False

    eventually(answered, "a token", timeout=600, every=0.5)
    return time.monotonic() - start


def test_time_to_the_first_served_token(new_project: Any) -> None:  # noqa: F811
    """Ours goes first, so that cold caches count against it."""
    ours = new_project()
    declare(ours, 1)
    start = time.monotonic()
    up = ours.start_up()
    with_us = first_token(ours, "chat", start)
    up.wait(300)
    ours.remove()

    bare = new_project()
    needed = [found for found in declare(bare, 1) if found["kind"] in ("Secret", "ConfigMap", "RayService")]
    start = time.monotonic()
    bare.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": needed}))
    without = first_token(bare, f"{needed[-1]['metadata']['name']}-serve-svc", start)
    print(f"\nfirst token: {with_us:.0f} s, kubectl {without:.0f} s, ratio {with_us / without:.2f}")
