"""Models and adapters, from the hub, buckets and volumes."""

import sys
from pathlib import Path
from typing import Any

import pytest

from inferform.errors import InputError, UnavailableError
from inferform.lockfile import LockedModel
from inferform.resolve.hub import fetch_shape
from inferform.resolve.models import resolve_model
from tests.lock.servers import Buckets, Hub, adapter_files, model_files, safetensors

WEIGHTS = model_files()["model.safetensors"]


def resolve(source: str, revision: str | None = None, folder: Path | None = None) -> LockedModel:
    return resolve_model(LockedModel(source=source, revision=revision), folder)


def test_only_the_files_that_vllm_loads_count(hub: Hub) -> None:
    # The second header is longer than the first read.
    shards = {
        "model-1.safetensors": WEIGHTS,
        "model-2.safetensors": safetensors({f"model.layers.0.mlp.{'x' * 99}{n}.weight": [2] for n in range(1000)}),
    }
    index = {"model.safetensors.index.json": {"weight_map": dict(zip("ab", shards, strict=True))}}
    loaded = model_files(**shards, **index, **{"model.safetensors": None})
    others = {"consolidated.safetensors": WEIGHTS, "pytorch_model.bin": WEIGHTS, "onnx/config.json": b"{}"}
    hub.push("acme/m", model_files())
    commit = hub.push("acme/m", others | loaded, branch="refs/pr/1")
    model = resolve("acme/m", "refs/pr/1")
    assert (model.commit, model.gated) == (commit, False)
    assert model.download_bytes == sum(map(len, loaded.values()))
    assert model.shape
    assert model.shape.checkpoint_bytes == 2 * (256 * 64 + 2 * 1000)
    assert all(commit in request.path for request in hub.requests[1:])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (True, False, False)),
        ({"tokenizer_config.json": {}}, (False, False, False)),
        ({"tokenizer_config.json": None}, (None, False, False)),
        ({"tokenizer_config.json": {}, "chat_template.jinja": b"<think>\n"}, (True, True, False)),
        ({"tokenizer_config.json": {"chat_template": [{"template": "enable_thinking"}]}}, (True, True, False)),
        ({"tokenizer_config.json": {}, "modules.json": []}, (False, False, True)),
    ],
)
def test_the_kind_of_model(hub: Hub, files: dict[str, Any], expected: tuple[bool | None, bool, bool]) -> None:
    hub.push("acme/m", model_files(**files))
    model = resolve("acme/m")
    assert (model.chat_template, model.reasoning, model.embedding) == expected


@pytest.mark.parametrize("files", [{"config.json": {"model_type": "new"}}, {"config.json": None, "params.json": {}}])
def test_a_model_that_cannot_be_sized_is_still_pinned(hub: Hub, files: dict[str, Any]) -> None:
    commit = hub.push("acme/m", model_files(**files))
    assert (resolve("acme/m").commit, resolve("acme/m").shape) == (commit, None)
    with pytest.raises(InputError, match=r"config\.json"):
        fetch_shape("acme/m")


def test_an_adapter_has_its_highest_rank(hub: Hub) -> None:
    hub.push("acme/a", adapter_files(r=8, rank_pattern={"q_proj": 24}, base_model_name_or_path="acme/m"))
    hub.push("acme/prefix", adapter_files(peft_type="PREFIX_TUNING"))
    adapter = resolve("acme/a")
    assert (adapter.lora_rank, adapter.base_model, adapter.shape) == (24, "acme/m", None)
    with pytest.raises(InputError, match="PREFIX_TUNING adapter with no LoRA rank"):
        resolve("acme/prefix")


def test_gated_weights_need_access(hub: Hub, monkeypatch: pytest.MonkeyPatch) -> None:
    hub.push("acme/m", model_files())
    hub.models["acme/m"].token = "hf_canary"
    with pytest.raises(InputError, match="acme/m is gated, and you gave no token"):
        resolve("acme/m")
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    with pytest.raises(InputError, match="your token has no access"):
        resolve("acme/m")
    monkeypatch.setenv("HF_TOKEN", "hf_canary\n")
    assert resolve("acme/m").gated


@pytest.mark.parametrize(
    ("source", "revision", "message"),
    [
        ("acme/none", None, "the hub has no model acme/none"),
        ("Qwen/Qwen3-8b-", None, "is not the name of a model"),
        ("meta-lama/Llama-3.3-70B-Instruct", None, "did you mean meta-llama/Llama-3.3-70B-Instruct?"),
        ("acme/m", "v9", "acme/m has no revision v9"),
        ("/models/llama", None, "pvc://claim/path"),
        ("https://huggingface.co/acme/m", None, "is not a source of weights"),
    ],
)
def test_unknown_sources(hub: Hub, source: str, revision: str | None, message: str) -> None:
    hub.push("acme/m", model_files())
    with pytest.raises(InputError) as raised:
        resolve(source, revision)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": None, "fp8/config.json": {}}, "its folder fp8 has one"),
        ({"config.json": b"{"}, "config.json of acme/m is not a JSON object"),
        ({"model.safetensors": WEIGHTS[:-1]}, "is cut short"),
        ({"model.safetensors": b"version https://git-lfs.github.com/spec/v1"}, "is a Git LFS pointer"),
        ({"model.safetensors": b"\2\0\0\0\0\0\0\0[]"}, "is not a safetensors file"),
        (
            {"model.safetensors.index.json": {"weight_map": {"a": "model.safetensors", "b": "2"}}},
            "2 of acme/m is missing",
        ),
    ],
)
def test_damaged_files(hub: Hub, files: dict[str, Any], message: str) -> None:
    hub.push("acme/m", model_files(**files))
    with pytest.raises(InputError, match=message):
        resolve("acme/m")


def test_a_hub_that_is_down_or_is_none(hub: Hub) -> None:
    hub.canned = [(200, b"<html>", {}), *[(502, b"<html>", {})] * 4]
    for message in ("did not answer as a model hub does", r"\(HTTP 502\)"):
        with pytest.raises(UnavailableError, match=message):
            resolve("acme/m")


@pytest.mark.parametrize(("scheme", "package"), [("s3", "boto3"), ("gs", "google.cloud.storage")])
def test_a_bucket_is_locked_by_its_listing(
    buckets: Buckets, scheme: str, package: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    source = f"{scheme}://weights/m"
    buckets.objects = {f"m/{name}": content for name, content in model_files().items()}
    first = resolve(source)
    assert first.shape
    assert first.shape.checkpoint_bytes == 2 * 256 * 64
    buckets.objects |= {"m/.cache/x": b"1", "m2/config.json": b"{}"}
    assert resolve(f"{source}/").commit == first.commit
    buckets.objects["m/model.safetensors"] = WEIGHTS[:-1] + b"\1"
    assert resolve(source).commit != first.commit
    with pytest.raises(InputError, match="holds no files"):
        resolve(f"{source}3")
    with pytest.raises(UnavailableError, match="The bucket does not exist"):
        resolve(f"{scheme}://other/m")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UnavailableError, match=r"the extra `inferform\[(s3|gcs)\]`"):
        resolve(source)


def test_a_volume_is_described_by_a_local_copy(tmp_path: Path) -> None:
    assert resolve("pvc://claim/team/m", "2", tmp_path) == LockedModel(source="pvc://claim/team/m", revision="2")
    (tmp_path / "m").mkdir()
    (tmp_path / "m/config.json").write_bytes(b"\xef\xbb\xbf" + model_files()["config.json"])
    model = resolve("pvc://claim/team/m", None, tmp_path)
    assert model.shape
    assert (model.shape.layers, model.commit, model.download_bytes) == (2, None, None)
