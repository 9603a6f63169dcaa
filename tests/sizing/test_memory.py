import json
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from packaging.version import Version

from inferform.catalog.gpus import find_gpu
from inferform.catalog.models import find_shape
from inferform.sizing.memory import Estimate, estimate

LLAMA = "meta-llama/Llama-3.1-8B-Instruct"


def sized(model: str = LLAMA, gpu: str = "H100", vllm: str = "0.19.0", **arguments: Any) -> Estimate:
    shape, device = find_shape(model), find_gpu(gpu)
    assert shape
    assert device
    return estimate(shape, device, {"max_model_len": 8192} | arguments, Version(vllm))


def test_against_real_logs(shared: Path) -> None:
    errors = []
    for row in map(json.loads, (shared / "memory.jsonl").read_text().splitlines()):
        shape, gpu = find_shape(row["model"], shared / "models"), find_gpu(row["gpu"])
        assert shape
        assert gpu
        gpu = replace(gpu, memory_gib=row.get("gpu_total_gib", gpu.memory_gib))
        arguments = row | {"tensor_parallel_size": row["tp"], "pipeline_parallel_size": row["pp"]}
        stage = estimate(shape, gpu, arguments, Version(row["vllm"])).stages[0]
        errors.append(abs(stage.kv_gib - row["kv_gib_per_gpu"]))
        assert -stage.margin_gib <= row["kv_gib_per_gpu"] - stage.kv_gib <= stage.error_gib, row["source"]
    assert statistics.median(errors) <= 0.25
    assert sum(error <= 1 for error in errors) >= 0.9 * len(errors)


def test_llama_as_vllm_logged_it() -> None:
    memory = sized(gpu_memory_utilization=0.95)
    assert memory.weights_gib == pytest.approx(14.99, abs=0.02)
    assert memory.kv_tokens == pytest.approx(476_000, rel=0.002)
    assert sized(gpu_memory_utilization=0.95, kv_cache_dtype="fp8").kv_tokens == pytest.approx(952_032, rel=0.002)


def test_kv_heads_are_copied_past_their_count_and_latents_are_never_split() -> None:
    def bytes_a_token(model: str, tensor: int) -> float:
        return sized(model, tensor_parallel_size=tensor).stages[0].cache.full

    assert bytes_a_token(LLAMA, 16) == bytes_a_token(LLAMA, 8) == bytes_a_token(LLAMA, 1) / 8
    assert bytes_a_token("deepseek-ai/DeepSeek-V3", 8) == 61 * 576 * 2


def test_spare_layers_go_before_the_last_stage() -> None:
    assert [stage.layers for stage in sized(pipeline_parallel_size=5).stages] == [6, 6, 7, 7, 6]


def test_sliding_layers_keep_only_a_window_from_0_9_1() -> None:
    old, new = (sized("google/gemma-3-27b-it", vllm=vllm, max_model_len=131072) for vllm in ("0.8.5", "0.19.0"))
    assert (old.fits, new.fits) == (False, True)


def test_offload_and_lora_move_the_weights() -> None:
    plain = sized()
    offloaded = sized(cpu_offload_gb=4)
    assert (offloaded.weights_gib, offloaded.offloaded_gib) == pytest.approx((plain.weights_gib - 4, 4))
    # A rank-16 adapter on every linear layer of this model has 42M parameters.
    assert sized(enable_lora=True, max_loras=8).weights_gib - plain.weights_gib == pytest.approx(8 * 0.078, rel=0.15)


def test_experts_are_split_over_data_parallel_ranks() -> None:
    whole = sized("Qwen/Qwen3-30B-A3B").weights_gib
    split = sized("Qwen/Qwen3-30B-A3B", data_parallel_size=2, enable_expert_parallel=True).weights_gib
    assert whole - split == pytest.approx(48 * 64 * 3 * 2048 * 768 * 2 / 2**30)


def test_real_tensors_replace_computed_weights() -> None:
    shape, gpu = find_shape(LLAMA), find_gpu("H100")
    assert shape
    assert gpu
    locked = shape.model_copy(update={"tensors": {"mlp": (2**30, 0), "attention": (0, 2**30)}})
    assert estimate(locked, gpu, {}, None).weights_gib == pytest.approx(3, abs=0.05)


def test_an_encoder_needs_no_cache() -> None:
    memory = sized("BAAI/bge-large-en", "T4", max_model_len=512)
    assert (memory.surely_fits, memory.kv_tokens) == (True, 0)


@pytest.mark.parametrize(
    ("gpu", "gib", "fits"),
    [("H100", 2, True), ("H100", 0.5, False), ("H100", 75, False), ("logical", 2, True), ("logical", 0.5, False)],
)
def test_a_cache_of_a_given_size(gpu: str, gib: float, fits: bool) -> None:
    memory = sized(gpu=gpu, kv_cache_memory_bytes=int(gib * 2**30), gpu_memory_utilization=0.1)
    assert (memory.kv_gib, memory.fits, memory.surely_fails) == (gib, fits, not fits)


@pytest.mark.parametrize("model", [LLAMA, "google/gemma-3-12b-it", "openai/gpt-oss-20b", "Qwen/Qwen3.5-4B"])
def test_the_longest_context_is_the_last_that_fits(model: str) -> None:
    longest = sized(model, "L40S").longest_context()
    assert sized(model, "L40S", max_model_len=longest).fits
    assert not sized(model, "L40S", max_model_len=longest + 1024).fits


def test_auto_length_shrinks_to_what_fits() -> None:
    memory = sized(gpu="L4", max_model_len=-1)
    assert memory.fits
    assert 16384 < memory.max_model_len < 131072


@pytest.mark.parametrize("value", ["many", None, [1], {"a": 1}, -3, 0, float("nan"), float("inf")])
def test_ill_typed_arguments_count_as_absent(value: Any) -> None:
    names = "tensor_parallel_size gpu_memory_utilization max_num_seqs dtype quantization cpu_offload_gb hf_overrides"
    assert sized(**dict.fromkeys(names.split(), value)) == sized()
