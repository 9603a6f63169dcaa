"""A Pulumi project in a temporary folder, driven as a user would drive it."""

import shutil
from pathlib import Path
from typing import Any

import yaml

from tests.conftest import Result
from tests.e2e.harness.namespace import Namespace
from tests.e2e.harness.process import Process
from tests.e2e.harness.sandbox import CONTEXT, ROOT, Sandbox

MODEL = {"source": "HuggingFaceTB/SmolLM2-135M-Instruct", "revision": "12fd25f77366fa6b3b4b768ec3050bf629380bac"}
ENGINE = {"dtype": "float32", "enforce_eager": True, "max_model_len": 512, "kv_cache_memory_bytes": 2**28}
# On the CPU, pipeline stages need the warm-up that enforce_eager skips.
PIPELINED = {"enforce_eager": False, "compilation_config": {"mode": 2, "backend": "eager"}}
PIPELINED |= {"max_num_batched_tokens": 512, "max_num_seqs": 8}
POOLS = {
    name: {
        "gpu": "logical",
        "gpusPerNode": gpus,
        "labels": {"sandbox/pool": name},
        "taints": [{"key": "nvidia.com/gpu", "value": "present"}],
    }
    for name, gpus in (("a", 2), ("b", 4))
}
STACK = "test"


class Project(Namespace):
    """It runs the repository's own program, stacks/__main__.py, and has a namespace and a backend to itself."""

    def __init__(self, sandbox: Sandbox, folder: Path, namespace: str) -> None:
        super().__init__(sandbox, namespace)
        self.folder = folder / "project"
        self.stack_file = self.folder / f"Pulumi.{STACK}.yaml"
        self.env = {**sandbox.env, "PULUMI_BACKEND_URL": folder.as_uri(), "NO_COLOR": "1"}
        self.folder.mkdir()
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": namespace, "runtime": "python"}))
        shutil.copy(ROOT / "stacks/__main__.py", self.folder)
        self.pulumi("stack", "init", STACK)
        self.configure(cluster={"context": CONTEXT, "namespace": namespace})

    def configure(self, **sections: Any) -> None:
        """Replace these `inferform:` keys of the stack file, and keep the rest. None removes one."""
        document = yaml.safe_load(self.stack_file.read_text())
        config = document.get("config", {}) | {f"inferform:{name}": value for name, value in sections.items()}
        document["config"] = {key: value for key, value in config.items() if value is not None}
        self.stack_file.write_text(yaml.dump(document, Dumper=_NoAliases, sort_keys=False))

    def encrypt(self, text: str) -> dict[str, str]:
        """A Pulumi secret, to put anywhere in what `configure` is given."""
        self.pulumi("config", "set", "--secret", "inferform:sealed", "--", text)
        sealed: dict[str, str] = yaml.safe_load(self.stack_file.read_text())["config"]["inferform:sealed"]
        self.configure(sealed=None)
        return sealed

    def write_program(self, source: str) -> None:
        """A user's own program, in place of the one that reads the stack file."""
        (self.folder / "__main__.py").write_text(source)

    def start(self, *command: object) -> Process:
        """Run in the background. It is killed, at the latest, when the project is removed."""
        return self._processes.enter_context(Process(command, self.env, self.folder))

    def inferform(self, command: str, *arguments: object, timeout: float = 180, check: bool = True) -> Result:
        """For the subcommands that take --stack."""
        return self.start("inferform", command, "--stack", STACK, *arguments).wait(timeout, check)

    def pulumi(self, *arguments: object, timeout: float = 180, check: bool = True) -> Result:
        return self.start("pulumi", "--non-interactive", *arguments).wait(timeout, check)

    def start_up(self, *flags: object) -> Process:
        return self.start("pulumi", "--non-interactive", "up", "--yes", "--skip-preview", *flags)

    def up(self, *flags: object, timeout: float = 600, check: bool = True) -> Result:
        return self.start_up(*flags).wait(timeout, check)

    def destroy(self) -> Result:
        return self.pulumi("destroy", "--yes", "--skip-preview", timeout=300)

    def outputs(self) -> Any:
        return self.pulumi("stack", "output", "--json").json()


class _NoAliases(yaml.SafeDumper):
    """Writes a value that is used twice in full both times, as a user would."""

    def ignore_aliases(self, data: Any) -> bool:
        return True
