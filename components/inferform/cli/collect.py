"""Learns what a user's own Pulumi program declares, by running it under Pulumi's mocks in a process of its own."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from inferform.errors import InferformError, InputError, UnavailableError
from inferform.findings import Finding, Place
from inferform.spec.project import PulumiProject, shown
from inferform.spec.stack import Stack
from inferform.spec.stackfile import read_config
from inferform.spec.validate import is_encrypted, validate

_STAND_IN = "secret"
"""What the program reads for each encrypted value, so that no passphrase is needed."""


def run_program(project: PulumiProject, name: str) -> Stack:
    # A stack with no configuration may have no file.
    if project.stack_names():
        project.existing_stack_path(name)
    written = {key: node.value for key, node in read_config(project, name).items()}
    config = {key: _as_pulumi_gives(value) for key, value in written.items()}
    place, python = Place(shown(project.program)), _interpreter(project)
    with tempfile.TemporaryDirectory() as folder:
        answer_path = Path(folder) / "answer.json"
        order = {
            "root": str(project.root),
            "program": str(project.program),
            "project": project.name,
            "stack": name.rpartition("/")[2],
            "answer": str(answer_path),
        }
        secret_keys = [key for key, value in written.items() if _masked(value) != value]
        done = subprocess.run(
            [python, "-m", "inferform.cli.collect"],
            input=json.dumps(order | {"config": config, "secretKeys": secret_keys}),
            cwd=project.program.parent,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if not answer_path.is_file():
            last = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            fix = f"check that {python} has inferform and the program's packages, or name another in PULUMI_PYTHON_CMD"
            raise UnavailableError.of("program", f"the Pulumi program did not run to its end: {last}", fix, place)
        answer = json.loads(answer_path.read_text(encoding="utf-8"))
    if "stack" in answer:
        return validate(Stack, answer["stack"])
    findings = []
    for fields in answer["findings"]:
        file, line, path = (fields.pop(key) for key in ("file", "line", "path"))
        file = shown(project.root / file) if file else place.file
        findings.append(Finding(**fields, place=Place(file, line, path)))
    raise (InputError if answer["status"] == InputError.exit_status else UnavailableError)(findings)


def _interpreter(project: PulumiProject) -> str:
    options = project.settings.at("runtime", "options")
    environment = options["virtualenv"].text or (".venv" if options["toolchain"].text == "uv" else None)
    own = [project.root / environment / name for name in ("bin/python", "Scripts/python.exe")] if environment else []
    return os.environ.get("PULUMI_PYTHON_CMD") or next((str(path) for path in own if path.exists()), sys.executable)


def _masked(value: Any) -> Any:
    if is_encrypted(value):
        return _STAND_IN
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    return [_masked(item) for item in value] if isinstance(value, list) else value


def _as_pulumi_gives(value: Any) -> str:
    value = _masked(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _declared(order: dict[str, Any]) -> dict[str, Any]:
    """Runs in the child."""
    os.environ["PULUMI_CONFIG"] = json.dumps(order["config"])
    os.environ["PULUMI_CONFIG_SECRET_KEYS"] = json.dumps(order["secretKeys"])
    import pulumi
    from pulumi.runtime.settings import SETTINGS

    from inferform.components.program import collect

    class Mocks(pulumi.runtime.Mocks):
        def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
            return args.resource_id or args.name, args.inputs

        def call(self, args: pulumi.runtime.MockCallArgs) -> Any:
            return {}

    pulumi.runtime.set_mocks(Mocks(), order["project"], order["stack"], preview=True, organization="organization")
    SETTINGS.root_directory = order["root"]

    def run() -> None:
        runpy.run_path(order["program"], run_name="__main__")

    stack = collect(run)
    # What cannot be written as JSON is an Output, which only a secret's or a wired field can hold.
    fields = stack.model_dump(mode="json", exclude_unset=True, fallback=lambda _: {"secure": _STAND_IN})
    return {"stack": fields}


def _failure(error: Exception, root: str) -> InferformError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, InferformError):
        cause = cause.__cause__ or cause.__context__
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(root) and "site-packages" not in frame.filename]
    file, line = (own[-1].filename, own[-1].lineno) if own else (None, None)
    if isinstance(cause, InferformError):
        placed = (f if f.place.file else replace(f, place=Place(file, line, f.place.path)) for f in cause.findings)
        return type(cause)(placed)
    if isinstance(error, SyntaxError):
        file, line = error.filename, error.lineno
    message = f"the Pulumi program raised {type(error).__name__}: {error}"
    fix = "correct it. Here it runs under Pulumi's mocks: secrets are stand-ins, and cloud look-ups return nothing"
    return InputError.of("program", message, fix, Place(file, line))


def _answer() -> None:
    order = json.load(sys.stdin)
    try:
        answer = _declared(order)
    except Exception as error:
        failure = _failure(error, order["root"])
        answer = {"status": failure.exit_status, "findings": [finding.to_json() for finding in failure.findings]}
    Path(order["answer"]).write_text(json.dumps(answer), encoding="utf-8")
    # Resources still being registered with the mocks would hold up the exit.
    os._exit(0)


if __name__ == "__main__":
    _answer()
