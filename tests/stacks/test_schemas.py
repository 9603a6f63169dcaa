"""The generated schemas and reference, and the repository's own stacks."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml
from jsonschema import Draft7Validator, validate

from inferform.lockfile import Lock, LockedLayout, LockedModel, format_lock
from inferform.spec.project import find_project
from tests.conftest import Cli
from tools.schemas import ROOT, generated

STACKS = Draft7Validator(json.loads((ROOT / "schemas/stack.schema.json").read_text(encoding="utf-8")))


def test_what_is_generated_is_fresh() -> None:
    stale = [name for name, text in generated().items() if (ROOT / name).read_text(encoding="utf-8") != text]
    assert not stale, "run `make schemas`"
    Draft7Validator.check_schema(STACKS.schema)


def test_the_repositorys_stack_files_fit_the_schema() -> None:
    paths = [ROOT / "stacks/defaults.yaml", *ROOT.glob("stacks/Pulumi.*.yaml")]
    assert len(paths) > 5
    for path in paths:
        STACKS.validate(yaml.safe_load(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize("stack", find_project(ROOT).stack_names())
def test_the_repositorys_stacks_plan_cleanly(cli: Cli, stack: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    findings = cli("check", "--stack", stack, "--offline", "--format", "json").json()["findings"]
    assert [finding for finding in findings if finding["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("service", "valid"),
    [
        ({"model": "a/b", "replicas": 2, "rollout": "rolling", "cache": "claim", "monitoring": True}, True),
        ({"replicas": {"min": "2", "scaleUpAfter": "5m"}, "vllm": 0.29, "hf_token": {"secretName": "a"}}, True),
        ({"hfToken": {"secure": "x"}, "env": {"A": 1, "B": {"secure": "x"}}, "expose": None, "probe": None}, True),
        ({"modle": "a/b"}, False),
        ({"replicas": "two"}, False),
        ({"replicas": {"min": -1}}, False),
        ({"rollout": "fast"}, False),
        ({"env": {"A": {"secret": "x"}}}, False),
    ],
)
def test_the_schema_knows_short_forms_and_mistakes(service: dict[str, Any], valid: bool) -> None:
    assert STACKS.is_valid({"config": {"aws:region": "x", "inferform:services": {"chat": service}}}) is valid


def test_the_schema_refuses_a_misspelt_key() -> None:
    assert not STACKS.is_valid({"config": {"inferform:service": {}}})


def test_a_lock_fits_its_schema() -> None:
    layouts = {"services.a": LockedLayout(tensor=1, pipeline=1, reason="", inputs={})}
    text = format_lock(Lock(models=(LockedModel(source="a/b", download_bytes=1),), layouts=layouts))
    validate(yaml.safe_load(text), json.loads(Path(ROOT, "schemas/lock.schema.json").read_text(encoding="utf-8")))
