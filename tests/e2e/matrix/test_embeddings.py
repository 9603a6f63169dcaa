"""An embedding model, served and in a batch job, with real vLLM."""

import json

import openai
import pytest
from huggingface_hub import snapshot_download

from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import POOLS
from tests.e2e.harness.small_service import SMALL_PODS

pytestmark = pytest.mark.matrix
SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["A cat sleeps on the sofa.", "A kitten naps on the couch.", "Interest rates rose in March."]


@pytest.fixture(scope="module")
def embedder(module_project):
    wanted = ["*.json", "vocab.txt", "model.safetensors"]
    snapshot_download(SOURCE, cache_dir=module_project.volume("embedder"), allow_patterns=wanted)
    return {
        "model": SOURCE,
        "pool": "b",
        "image": module_project.sandbox.engine_image,
        "engine": {"dtype": "float32", "enforce_eager": True, "kv_cache_memory_bytes": 2**27},
        **SMALL_PODS,
        "cache": {"claim": "embedder", "readOnly": True},
    }


def assert_meaningful(vectors):
    cat, kitten, rates = vectors
    near, far = (sum(a * b for a, b in zip(cat, other, strict=True)) for other in (kitten, rates))
    assert len(cat) == 384
    assert near > far + 0.3


def test_a_service_passes_the_gate_and_embeds(module_project, embedder):
    module_project.configure(pools=POOLS, services={"embed": embedder})
    module_project.inferform("lock")
    module_project.up(timeout=900)
    client = openai.OpenAI(base_url=f"{module_project.forward('embed')}/v1", api_key="none", max_retries=0)
    assert_meaningful([item.embedding for item in client.embeddings.create(model=SOURCE, input=TEXTS).data])


def test_a_job_that_is_not_waited_for_finishes_by_itself(module_project, embedder):
    folder = module_project.volume("data")
    (folder / "rows.jsonl").write_text("\n".join(json.dumps({"prompt": text}) for text in TEXTS))
    job = {**embedder, "input": "pvc://data/rows.jsonl", "output": "pvc://data/out", "wait": False}
    module_project.configure(services=None, jobs={"vectors": job})
    module_project.inferform("lock")
    module_project.up(timeout=900)
    assert module_project.outputs()["jobs"]["vectors"]["finished"] is False

    eventually((folder / "out/_report.json").exists, "the job's report", timeout=240)
    rows = [json.loads(line) for part in folder.glob("out/part-*") for line in part.read_text().splitlines()]
    assert_meaningful([row["embedding"] for row in sorted(rows, key=lambda row: row["row"])])
