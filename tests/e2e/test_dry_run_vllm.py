"""The dry run against the real vLLM, on this machine. DRY_RUN_PYTHON names another Python than the sandbox's."""

import json
import os
import shutil

import pytest

from inferform.catalog.gpus import find_gpu
from inferform.cli.dry_run import Vllm
from inferform.dry_run.case import Case
from inferform.manifests.dry_run import device_of
from tests.dry_run.test_check import deployment
from tools.differential.cases import drawn
from tools.differential.compare import WEIGHTS_WITHIN, compare

GPU = device_of(find_gpu("A100-80GB"))
OWN_CODE = "import os, pathlib\npathlib.Path(os.environ['RAN']).touch()\nraise ValueError('its own code ran')\n"


@pytest.fixture
def python(engine_python):
    return os.environ.get("DRY_RUN_PYTHON") or engine_python


def served(model, **arguments):
    config = {"model_loading_config": {"model_id": "chat", "model_source": str(model)}, "engine_kwargs": arguments}
    return Case("serve-llm", str(model), config, GPU, task="chat")


def batch(model, template=None, **arguments):
    return Case("data-llm", str(model), arguments, GPU, task="chat", template_arguments=template or {})


def command(model, *words):
    return Case("vllm-serve", str(model), [str(model), *words], GPU)


def test_each_stage_refuses_in_vllms_words(python, model):
    expected = [
        (served(model), None, None),
        (batch(model), None, None),
        (command(model, "-tp", "3", "-pp", "2", "--enable-lora"), None, None),
        (command(model, "--dtype", "fp16"), "configuration", "invalid choice: 'fp16'"),
        (served(model, max_tokens=5), "configuration", "Unknown engine argument: max_tokens"),
        (batch(model, max_tokens=5), "configuration", "unexpected keyword argument 'max_tokens'"),
        (served(model, tensor_parallel_size=2), "configuration", "must be divisible by tensor parallel size (2)"),
        (served("/absent/model"), "files", "/absent/model"),
        (served(model, chat_template="/absent/chat.jinja"), "tokenizer and parsers", "/absent/chat.jinja"),
        (served(model, chat_template="{% for %}"), "tokenizer and parsers", "Expected an expression"),
        (batch(model, {"chat_template": "{% for %}"}), "tokenizer and parsers", "Expected an expression"),
        (served(model, enable_auto_tool_choice=True, tool_call_parser="absent"), "tokenizer and parsers", "absent"),
        (served(model, hf_overrides={"hidden_act": "gelu"}), "model", "Unsupported activation: gelu"),
        (served(model, kv_cache_memory_bytes=2**24), "KV cache", "To serve at least one request"),
    ]
    verdicts = Vllm(python, offline=True).judge([case for case, _, _ in expected])
    wrong = [
        (case.given, verdict)
        for (case, stage, words), verdict in zip(expected, verdicts, strict=True)
        if verdict.unjudged or verdict.stage != stage or (words or "") not in (verdict.refusal or "")
    ]
    assert not wrong, "\n".join(map(str, wrong))
    assert verdicts[0].weights_gib == pytest.approx((model / "model.safetensors").stat().st_size / 2**30, rel=0.01)


@pytest.mark.matrix
def test_check_runs_a_models_code_only_when_both_say_so(cli, python, model, tmp_path, monkeypatch):
    own = tmp_path / "models/acme/own"
    shutil.copytree(model, own, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((own / "config.json").read_text()) | {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Own"},
    }
    (own / "config.json").write_text(json.dumps(config))
    (own / "own.py").write_text(OWN_CODE)
    monkeypatch.setenv("RAN", str(ran := tmp_path / "ran"))
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))

    def check(words, *flags):
        (tmp_path / "a.json").write_text(json.dumps(deployment("acme/own", *words)))
        given = ["--gpu", "A100-80GB", "--models", tmp_path / "models", "--offline", "--format", "json"]
        findings = cli("check", tmp_path / "a.json", "--dry-run", "--python", python, *given, *flags).json()["findings"]
        [finding] = [each for each in findings if each["rule"] == "dry-run"]
        return finding["severity"], finding["message"]

    severity, message = check(["--trust-remote-code"])
    assert (severity, ran.exists()) == ("warning", False) and "only with --trust-remote-code" in message
    severity, message = check([], "--trust-remote-code")
    assert (severity, ran.exists()) == ("error", False) and "trust_remote_code" in message
    severity, message = check(["--trust-remote-code"], "--trust-remote-code")
    assert (severity, ran.exists()) == ("error", True) and "its own code ran" in message


def test_the_rules_agree_with_vllm_on_a_sample(python, shared):
    """`make differential` does 500."""
    # Each GPU costs an import of vLLM.
    sample = [setup for setup in drawn(shared / "models", 100) if setup.gpu.name == "H100"]
    compared = compare(sample, python, shared / "models")
    refused = [each for each in compared if each.verdict.refusal]
    assert refused and sum(each.accepted for each in compared) >= 5
    assert [str(each.setup) for each in compared if each.wrongly_refused] == []
    assert sum(each.missed for each in refused) <= max(len(refused) // 10, 1)
    assert [str(each.setup) for each in compared if abs(each.weights_error or 0) > WEIGHTS_WITHIN] == []
