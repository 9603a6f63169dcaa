"""The sandbox's scripts and its cluster, from Python."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from tests.conftest import Result
from tests.e2e.harness.process import Process, eventually

ROOT = Path(__file__).resolve().parents[3]
CONTEXT = "inferform-sandbox"


class Sandbox:
    """The cluster that sandbox/env.sh points at. Making this object starts nothing."""

    def __init__(self) -> None:
        script = ["bash", "-c", '. "$0" && env -0', str(ROOT / "sandbox/env.sh")]
        variables = subprocess.run(script, capture_output=True, text=True, check=True).stdout.split("\0")
        self.env = {name: value for name, _, value in (item.partition("=") for item in variables) if name}
        self.state = Path(self.env["SANDBOX_STATE"])
        self.registry = self.env["SANDBOX_REGISTRY"]
        self.engine_image = self.env["SANDBOX_IMAGE"]

    @property
    def is_up(self) -> bool:
        return self.script("status.sh", check=False).status == 0

    def build(self) -> Path:
        """The cache, with all that it lacked. Its progress is not captured: a first build takes 20 minutes."""
        cache = Path(self.env["SANDBOX_CACHE"])
        subprocess.run(ROOT / "sandbox/needs.sh", check=True)
        subprocess.run(["flock", cache / "up.lock", ROOT / "sandbox/build.sh"], check=True)
        return cache

    def up(self) -> None:
        subprocess.run(ROOT / "sandbox/up.sh", env=os.environ, check=True)

    def run(self, *command: object, timeout: float = 120, check: bool = True, stdin: str = "") -> Result:
        """Any of the sandbox's programs, such as kubectl or crane."""
        return Process(command, self.env, stdin=stdin).wait(timeout, check)

    def script(self, name: str, *arguments: object, timeout: float = 660, check: bool = True) -> Result:
        return self.run(ROOT / "sandbox" / name, *arguments, timeout=timeout, check=check)

    def get(self, *arguments: object) -> Any:
        """`kubectl get` as JSON: an object, None if it is absent, or a list of them."""
        text = self.run("kubectl", "get", *arguments, "--ignore-not-found", "-o", "json").stdout
        document = json.loads(text) if text.strip() else None
        return document.get("items", document) if document else None

    def await_crds(self, *which: object) -> None:
        """`kubectl wait` fails on one that has no conditions yet."""
        wait = ("kubectl", "wait", "--for=condition=Established", *which)
        eventually(lambda: self.run(*wait, check=False).status == 0, "the CRDs to be established")

    @contextmanager
    def demo_suspended(self) -> Iterator[None]:
        """The tests need every GPU, and `make demo` leaves its model running."""
        found = self.get("-n", "demo", "rayservices") or []
        names = [item["metadata"]["name"] for item in found if not item["spec"].get("suspend")]

        def suspend(value: bool | None) -> None:
            for name in names:
                patch = json.dumps({"spec": {"suspend": value}})
                # Unchecked, as the demo may have been rolled out or destroyed meanwhile.
                self.run("kubectl", "-n", "demo", "patch", "rayservice", name, "--type=merge", "-p", patch, check=False)

        suspend(True)
        try:
            yield
        finally:
            suspend(None)

    @contextmanager
    def node(self, number: int, cpus: int, gib: int, pool: str | None = None, gpus: int = 0) -> Iterator[str]:
        """One more node, 4 or 5, of this size. With a pool it has logical GPUs and their taint."""
        try:
            self.script("node.sh", "start", number, cpus, gib, *([pool, gpus] if pool else []))
            yield f"node{number}"
        finally:
            self.script("node.sh", "remove", number)

    @cached_property
    def small_image(self) -> str:
        """The engine image, with today's tests/e2e/small_engine.py."""
        return self.script("image.sh", "test").stdout.strip()

    @cached_property
    def servers_image(self) -> str:
        """An image with bash, wget, `weed` and `valkey-server`."""
        return self.script("image.sh", "servers").stdout.strip()
