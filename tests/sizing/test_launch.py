"""What starts an engine, and its variables, change vLLM's defaults. The plan and the rules must agree on them."""

import json

import pytest

from inferform.catalog.models import find_shape
from inferform.checks.context import Context
from inferform.documents import Node
from inferform.manifests.stack import render_stack
from inferform.plan.stack import plan_stack
from inferform.readers.objects import read_objects
from inferform.spec.stack import Stack
from inferform.spec.validate import validate

POOLS = {"h100": {"gpu": "H100", "labels": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}}
WORK = {"model": "Qwen/Qwen3-8B", "pool": "h100"}


def planned(**declared):
    return plan_stack(validate(Stack, {"pools": POOLS, **declared}), None)


def test_a_batch_job_profiles_a_smaller_batch_than_a_server():
    plan = planned(services={"chat": WORK}, jobs={"rows": WORK | {"input": "s3://data/in", "output": "s3://data/out"}})
    served, batch = plan.services["chat"].engine.estimate, plan.jobs["rows"].engine.estimate
    assert (served.settings.batched_tokens, served.settings.sequences) == (8192, 1024)
    assert (batch.settings.batched_tokens, batch.settings.sequences) == (2048, 128)
    assert batch.kv_gib > served.kv_gib


@pytest.mark.parametrize(("env", "second_runner"), [({}, True), ({"VLLM_USE_V2_MODEL_RUNNER": 0}, False)])
def test_a_variable_chooses_the_model_runner(env, second_runner):
    plan = planned(services={"chat": WORK | {"env": env}})
    rendered = list(map(Node.of, render_stack(plan)["services.chat"]))
    [workload] = (found for found in read_objects(rendered).workloads if found.engines)
    assert plan.services["chat"].engine.estimate.settings.second_runner == second_runner
    assert Context().estimate(workload.engines[0]).settings.second_runner == second_runner


def test_a_config_in_a_folder_keeps_a_known_model_an_embedding_model(tmp_path):
    config = {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"], "num_hidden_layers": 2}
    for name in ("Qwen3-Embedding-8B", "Qwen3-8B"):
        (tmp_path / "Qwen" / name).mkdir(parents=True)
        (tmp_path / "Qwen" / name / "config.json").write_text(json.dumps(config))
    shapes = [find_shape(f"Qwen/{name}", tmp_path) for name in ("Qwen3-Embedding-8B", "Qwen3-8B")]
    assert [(shape.kind, shape.layers) for shape in shapes] == [("embedding", 2), ("generative", 2)]
