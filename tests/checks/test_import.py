"""`inferform import`."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml

from inferform.checks.stack import check_stack
from inferform.readers.objects import read_objects
from tests.checks.setups import Object, deployment, plan, ray_service
from tests.conftest import Cli

TOKEN = "hf_" + "x" * 34
WORKING = ray_service(
    "m/8b",
    {"tensor_parallel_size": 2, "pipeline_parallel_size": 2, "max_model_len": 8192, "hf_overrides": {"a": "1e3"}},
    ray="2.60.0-py312-cu130",
    per_pod=4,
    deployment_config={"autoscaling_config": {"min_replicas": 1, "max_replicas": 3}},
)


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "Pulumi.yaml").write_text("name: p\nruntime: python\n")
    monkeypatch.chdir(tmp_path)


def saved(*objects: Object) -> str:
    Path("in.yaml").write_text(yaml.safe_dump_all(objects))
    return "in.yaml"


def essentials(objects: list[Object]) -> list[Any]:
    """Each engine's model, arguments, GPUs and replicas."""
    sizes = {"tensor_parallel_size": 1, "pipeline_parallel_size": 1}
    return [
        (
            engine.model and engine.model.value,
            sizes | {name: argument.value for name, argument in engine.arguments.items() if name != "device"},
            [gpu.value.name for gpu in engine.gpus],
            (engine.min_replicas, engine.max_replicas),
        )
        for workload in read_objects(objects).workloads
        for engine in workload.engines
    ]


def round_trip(cli: Cli, file: str | Path) -> list[Object]:
    assert cli("import", file, "--stack", "dev").status == 0
    return list(yaml.safe_load_all(cli("render", "--stack", "dev").stdout))


def test_rendering_what_was_imported_keeps_model_arguments_and_gpus(cli: Cli) -> None:
    assert essentials(round_trip(cli, saved(WORKING))) == essentials([WORKING]) != []


def test_kuberay_s_sample_is_kept_too(cli: Cli, shared: Path) -> None:
    file = shared / "failures" / "ok-kuberay-serve-llm-sample" / "manifest.yaml"
    assert essentials(round_trip(cli, file)) == essentials(list(yaml.safe_load_all(file.read_text())))
    assert cli("check", "--stack", "dev", "--models", shared / "models").status == 0


def test_the_entries_pass_the_rules(cli: Cli) -> None:
    entries = cli("import", saved(WORKING), "--format", "json").json()
    assert entries["findings"] == []
    assert entries["pools"] == {
        "h100": {"gpu": "H100", "gpusPerNode": 4, "labels": {"nvidia.com/gpu.product": "H100"}, "maxNodes": 3}
    }
    assert check_stack(plan(pools=entries["pools"], services=entries["services"])) == []


def test_what_is_left_out_is_listed_and_no_secret_is_copied(cli: Cli) -> None:
    env = {"HF_TOKEN": TOKEN, "HTTPS_PROXY": "http://me:hunter2@proxy", "VLLM_LOGGING_LEVEL": "DEBUG"}
    flags = (
        "--served-model-name small --api-key hunter2 --swap-space 4 --port 80 --max-model-len 4k --lora-modules a=o/a"
    )
    manifest = deployment(f"m/tiny {flags}", env=env)
    pod = manifest["spec"]["template"]["spec"]
    pod["hostNetwork"] = True
    pod["containers"][0]["env"].append({"name": "S3", "valueFrom": {"secretKeyRef": {"name": "s3", "key": "id"}}})
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"}, "stringData": {"id": "hunter2"}}
    result = cli("import", saved(manifest, secret), "--format", "json")
    assert result.json()["services"]["chat"] == {
        "model": {"source": "m/tiny", "name": "small"},
        "pool": "h100",
        "replicas": 1,
        "parallelism": {"tensor": 1, "pipeline": 1},
        "engine": {"max_model_len": 4000},
        "adapters": {"a": "o/a"},
        "env": {"VLLM_LOGGING_LEVEL": "DEBUG", "S3": {"secretName": "s3", "key": "id"}},
    }
    assert [each["message"].removeprefix("not carried over: ").split(",")[0] for each in result.json()["findings"]] == [
        "the image vllm/vllm-openai:v0.11.0",
        "--api-key",
        "--swap-space",
        "HF_TOKEN",
        "HTTPS_PROXY",
        "hostNetwork",
        "Secret s3",
    ]
    assert TOKEN not in result.output
    assert "hunter2" not in result.output


def test_an_old_spelling_of_a_value_is_brought_up_to_date(cli: Cli) -> None:
    file = saved(deployment("m/tiny --limit-mm-per-prompt image=5", vllm="v0.8.5"))
    engine = cli("import", file, "--format", "json").json()["services"]["chat"]["engine"]
    assert engine == {"limit_mm_per_prompt": {"image": 5}}


def test_weights_on_a_claim(cli: Cli) -> None:
    manifest = deployment("/models/llama")
    pod = manifest["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "v", "persistentVolumeClaim": {"claimName": "weights"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/models/"}]
    model = cli("import", saved(manifest), "--format", "json").json()["services"]["chat"]["model"]
    assert model == {"source": "pvc://weights/llama", "name": "/models/llama"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "encryptionsalt: v1:abc",
        "config:\n",
        "# ours\r\nconfig:\r\n    inferform:pools:  # two\r\n        h100: {gpu: L4}\r\n    aws:region: x\r\n",
    ],
)
def test_a_stack_file_keeps_every_line(cli: Cli, text: str) -> None:
    file = Path("Pulumi.dev.yaml")
    file.write_bytes(text.encode())
    assert cli("import", saved(WORKING), "--stack", "dev").status == 0
    after = file.read_bytes().decode()
    assert [line for line in after.splitlines() if line in text.splitlines()] == text.splitlines()
    assert ("\n" not in after.replace("\r\n", "")) == ("\r\n" in text)
    config = yaml.safe_load(after)["config"]
    assert config["inferform:pools"][config["inferform:services"]["chat"]["pool"]]["gpu"] == "H100"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("config: {}\n", ["--output", "Pulumi.dev.yaml"], "already exists"),
        (json.dumps({"config": {"inferform:pools": {}}}), ["--stack", "dev"], "cannot be added to"),
        (
            "config:\n  inferform:pools: {p: {gpu: L4}}\n  inferform:services:\n    chat: {model: a/b, pool: p}\n",
            ["--stack", "dev"],
            "already has chat",
        ),
    ],
)
def test_nothing_is_overwritten(cli: Cli, text: str, options: list[str], cause: str) -> None:
    Path("Pulumi.dev.yaml").write_text(text)
    result = cli("import", saved(WORKING), *options)
    assert (result.status, cause in result.stderr, Path("Pulumi.dev.yaml").read_text()) == (1, True, text)


def test_an_unknown_gpu_is_asked_for(cli: Cli) -> None:
    file = saved(deployment("m/tiny", gpu=None))
    refused = cli("import", file)
    assert (refused.status, "--gpu" in refused.stderr, refused.stdout) == (1, True, "")
    assert yaml.safe_load(cli("import", file, "--gpu", "l4").stdout)["config"]["inferform:pools"]["l4"]["gpu"] == "L4"
