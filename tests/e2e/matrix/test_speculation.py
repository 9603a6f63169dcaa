"""Real vLLM with n-gram speculation, through the dry run and the gate."""

import json

import openai
import pytest

from tests.e2e.harness.project import ENGINE, MODEL, POOLS
from tests.e2e.harness.small_service import SMALL_PODS

pytestmark = pytest.mark.matrix
NGRAM = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 2, "prompt_lookup_max": 4}
EXPANDING = """
import torch
from vllm.plugins import load_general_plugins
from vllm.utils.cpu_triton_utils import expand_kernel

load_general_plugins()
output, ends = torch.zeros(5), torch.tensor([2, 2, 5], dtype=torch.int32)
expand_kernel[(3,)](output, torch.tensor([0, 0.25, 0.5]), ends, 0, 1, MAX_NUM_TOKENS=128)
print(output.tolist())
"""


def test_the_sandboxs_engine_gives_each_drafted_token_its_requests_temperature(sandbox, tmp_path):
    printed = sandbox.script("in-engine.sh", tmp_path, "python", "-c", EXPANDING).stdout
    assert json.loads(printed.splitlines()[-1]) == [1, 1, 0.5, 0.5, 0.5]


def test_it_passes_its_gate_reports_its_acceptance_and_answers(project):
    service = {"model": {**MODEL, "name": "smol"}, "pool": "b", "image": project.sandbox.engine_image, **SMALL_PODS}
    service |= {"engine": ENGINE | {"speculative_config": NGRAM}, "probe": {"burst": 2}}
    project.configure(pools=POOLS, services={"chat": service})
    project.inferform("lock")
    project.up(timeout=900)

    report = project.outputs()["services"]["chat"]["report"]
    print(report["dry_run"], speculation := report["probe"]["speculation"])
    assert (report["passed"], report["dry_run"]["refusal"], speculation["method"]) == (True, None, "ngram")
    assert 0 < speculation["acceptance_rate"] <= 1

    client = openai.OpenAI(base_url=f"{project.forward('chat')}/v1", api_key="none", max_retries=0)
    question = [{"role": "user", "content": "What is the capital of Italy?"}]
    answer = client.chat.completions.create(model="smol", messages=question, temperature=0, max_tokens=12)
    assert "Rome" in answer.choices[0].message.content
