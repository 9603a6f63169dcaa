import shlex
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from inferform.catalog.arguments import coerce_arguments
from inferform.catalog.flags import CommandLine, parse_flags


def parse(text: str, vllm: str | None = "0.29.0") -> CommandLine:
    return parse_flags(shlex.split(text), Version(vllm) if vllm else None)


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("max_model_len", "32768", 32768),
        ("max_model_len", "32k", 32_000),
        ("max_model_len", "32K", 32_768),
        ("max_model_len", "25.6k", 25_600),
        ("max_model_len", 8192.0, 8192),
        ("max_model_len", "auto", -1),
        ("max_model_len", "1.5K", "1.5K"),
        ("max_model_len", "lots", "lots"),
        ("gpu_memory_utilization", " 0.85", 0.85),
        ("gpu_memory_utilization", "1e999", "1e999"),
        ("enforce_eager", "True", True),
        ("enforce_eager", "perhaps", "perhaps"),
        ("limit_mm_per_prompt", '{"image": 2}', {"image": 2}),
        ("limit_mm_per_prompt", "{image", "{image"),
        ("revision", "1234567", "1234567"),
        ("enable_auto_tool_choice", "true", True),
        ("swap_space", "4", 4.0),
        ("no_such_argument", "4", "4"),
    ],
)
def test_coercion(name: str, written: Any, meant: Any) -> None:
    for vllm in (Version("0.29.0"), None):
        (value,) = coerce_arguments({name: written}, vllm).values()
        assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("text", "vllm", "arguments"),
    [
        ("-tp 2 --max_model_len=32k", "0.29.0", {"tensor_parallel_size": 2, "max_model_len": 32_000}),
        ("--max-model-len 32k", "0.7.2", {"max_model_len": "32k"}),
        ("--max-model-len -1", "0.29.0", {"max_model_len": -1}),
        ("--no-enable-prefix-caching", "0.29.0", {"enable_prefix_caching": False}),
        ("--enable-chunked-prefill false", "0.7.2", {"enable_chunked_prefill": False}),
        ("--served-model-name a b --port 80", "0.29.0", {"served_model_name": ["a", "b"], "port": 80}),
        ("--served-model-name a", "0.29.0", {"served_model_name": "a"}),
        ("--cudagraph-capture-sizes 1 2", "0.29.0", {"cudagraph_capture_sizes": [1, 2]}),
        ("--api-key 123", "0.29.0", {"api_key": ["123"]}),
        ("--gpu-memory-util 0.8", "0.29.0", {"gpu_memory_utilization": 0.8}),
        ("--limit-mm-per-prompt image=2,video=1", "0.8.5", {"limit_mm_per_prompt": {"image": 2, "video": 1}}),
        ("--limit-mm-per-prompt image=2", "0.10.1", {"limit_mm_per_prompt": "image=2"}),
        ("--hf-overrides.a_b.c 4 --hf-overrides.d=x", "0.29.0", {"hf_overrides": {"a_b": {"c": 4}, "d": "x"}}),
        ("-O3", "0.10.1", {"compilation_config": {"level": 3}}),
        ("-O3", "0.29.0", {"optimization_level": 3}),
        ("--disable-log-requests", None, {"disable_log_requests": True}),
    ],
)
def test_flags_are_read_as_that_release_reads_them(text: str, vllm: str | None, arguments: dict[str, Any]) -> None:
    line = parse(text, vllm)
    assert (line.arguments, line.unknown, line.positionals) == (arguments, {}, [])


def test_what_a_release_refuses_is_set_apart() -> None:
    line = parse("--disable-log-requests org/model --enforce-eager true --max-lenght 4 --dtype")
    assert line.unknown == {"disable_log_requests": "--disable-log-requests", "max_lenght": "--max-lenght"}
    assert line.positionals == [(1, "org/model"), (3, "true")]
    assert line.valueless == {"dtype": "--dtype"}
    assert line.positions["max_lenght"] == 4


@given(st.lists(st.sampled_from(["-O", "-tp", "--hf-overrides", "--hf-overrides.a", "--", "-", "=", "{"]) | st.text()))
def test_any_words_can_be_parsed(words: list[str]) -> None:
    line = parse_flags(words, Version("0.29.0"))
    assert line.positions.keys() == line.arguments.keys() | line.valueless.keys()
