"""Data-parallel ranks and the two roles: with the stand-in engine where Kubernetes is the point, and with real vLLM."""

import json
import shutil
import subprocess
from pathlib import Path

import openai
import pytest

from inferform.catalog.gpus import find_gpu
from inferform.cli.dry_run import Vllm
from inferform.dry_run.case import Case
from inferform.manifests.dry_run import device_of
from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import ENGINE, MODEL, POOLS
from tests.e2e.harness.sandbox import ROOT
from tests.e2e.harness.small_service import SMALL_PODS, SmallService

pytestmark = pytest.mark.matrix
HELPERS = Path(__file__).parents[1] / "cpu_parallel"
ON_THE_CLAIM = {"PYTHONPATH": "/inferform/weights/code"}
SMALL_BATCH = {"max_num_batched_tokens": 512, "max_num_seqs": 8}


def claim_with_helpers(project):
    folder = project.volume("own")
    shutil.copytree(HELPERS, folder / "code")
    return folder


def pods_of(project, group):
    return {pod["metadata"]["name"] for pod in project.items("pods", f"ray.io/group={group}")}


def test_ranks_in_two_pods_start_leave_and_come_back_as_one_replica(project):
    claim_with_helpers(project)
    chat = SmallService(
        project,
        model={"source": "pvc://own/model", "revision": None},
        env={"INFERFORM_TEST_ENGINE": "small_ranks", **ON_THE_CLAIM},
        probe={"kind": "chat"},
    )
    # Told that its nodes have one GPU each, the plan gives each rank a pod.
    project.configure(pools={"a": {**POOLS["a"], "gpusPerNode": 1, "maxNodes": 2}})
    chat.declare("first", parallelism={"data": 2})
    project.inferform("lock")
    project.up(timeout=900)
    probe = project.outputs()["services"]["chat"]["report"]["probe"]
    assert (probe["replica_count"], len(probe["replicas"])) == (1, 2)
    first = chat.workers()
    assert sorted(host for rank in probe["replicas"] for host in rank["hosts"]) == sorted(first)
    chat.await_ready(2)
    assert chat.status()["revisions"][0]["replicas"] == 1

    # Whichever pod goes, the rank in the other finishes its streams too, and new requests wait for the next group.
    with chat.losing_nothing(clients=4):
        project.kubectl("delete", "pod", min(first), timeout=300)
        chat.await_ready(2)
    assert len(chat.workers() - first) >= 1


def deploy(project, model, **service):
    declared = {**SMALL_PODS, "cache": None, "image": project.sandbox.engine_image, "pool": "b", **service}
    declared |= {"model": {"source": f"pvc://own/{model}", "name": "smol"}, "probe": {"kind": "chat", "burst": 2}}
    pools = POOLS | {"b": {**POOLS["b"], "gpusPerNode": 1, "maxNodes": 4}}
    project.configure(pools=pools, services={"chat": declared})
    project.inferform("lock")
    project.up(timeout=1500)
    return project.outputs()["services"]["chat"]["report"]["probe"]


def capital_of_italy(project):
    client = openai.OpenAI(base_url=f"{project.forward('chat')}/v1", api_key="none", max_retries=0)
    question = [{"role": "user", "content": "What is the capital of Italy?"}]
    chunks = client.chat.completions.create(model="smol", messages=question, temperature=0, max_tokens=12, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def dense_model(project):
    name = MODEL["source"].replace("/", "--")
    return Path(project.env["SANDBOX_CACHE"], f"share/hf/models--{name}/snapshots/{MODEL['revision']}")


def test_two_ranks_in_two_pods_each_hold_one_of_the_experts(project, tmp_path):
    make = [HELPERS / "make_experts.py", dense_model(project), claim_with_helpers(project) / "experts"]
    subprocess.run([ROOT / "sandbox/in-engine.sh", tmp_path, "python", *make], check=True)
    engine = ENGINE | SMALL_BATCH | {"worker_cls": "cpu_experts.Worker"}
    probe = deploy(project, "experts", engine=engine, env=ON_THE_CLAIM, parallelism={"data": 2})
    assert (probe["replica_count"], len({json.dumps(rank["hosts"]) for rank in probe["replicas"]})) == (1, 2)
    assert "Rome" in capital_of_italy(project)


def test_the_cache_crosses_between_pools_and_decode_answers_without_prefill(project):
    shutil.copytree(dense_model(project), claim_with_helpers(project) / "dense")
    env = ON_THE_CLAIM | {"LOAD_NIXL_FIRST": "1"}
    probe = deploy(project, "dense", engine=ENGINE | SMALL_BATCH, env=env, prefill={"pool": "a"})
    assert probe["handover"]["least_bytes"] > 0
    first = pods_of(project, "prefill")
    assert set(probe["handover"]["prefill_hosts"]) == first
    assert "Rome" in capital_of_italy(project)

    project.kubectl("delete", "pod", *first, "--wait=false")
    eventually(lambda: not first & pods_of(project, "prefill"), "the prefill pod to go", timeout=120)
    assert "Rome" in capital_of_italy(project)


def test_the_dry_run_builds_a_rank_with_its_share_of_the_experts(engine_python, tmp_path):
    sizes = {"hidden_size": 1024, "intermediate_size": 8192, "num_hidden_layers": 4, "num_local_experts": 8}
    config = {"architectures": ["MixtralForCausalLM"], "model_type": "mixtral", "vocab_size": 64, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 4096}))
    arguments = {"data_parallel_size": 4, "enable_expert_parallel": True, "skip_tokenizer_init": True}
    given = {"model_loading_config": {"model_id": "m", "model_source": str(tmp_path)}, "engine_kwargs": arguments}
    case = Case("serve-llm", str(tmp_path), given, device_of(find_gpu("H100")))
    [verdict] = Vllm(engine_python, offline=True).judge([case])
    assert verdict.passed, verdict
    assert verdict.weights_gib == pytest.approx(4 * 2 * 3 * 1024 * 8192 * 2 / 2**30, rel=0.1)
