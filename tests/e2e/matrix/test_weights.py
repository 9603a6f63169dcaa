"""Weights from a volume, with real vLLM."""

import pytest

from tests.e2e.harness.project import ENGINE, MODEL, POOLS
from tests.e2e.harness.small_service import SMALL_PODS

pytestmark = pytest.mark.matrix


def test_a_model_on_a_claim_passes_the_probe(project):
    source = f"pvc://models/models--{MODEL['source'].replace('/', '--')}/snapshots/{MODEL['revision']}"
    service = {"model": {"source": source, "name": "smol"}, "pool": "b", "image": project.sandbox.engine_image}
    project.configure(pools=POOLS, services={"chat": {**service, **SMALL_PODS, "cache": None, "engine": ENGINE}})
    project.inferform("lock")
    project.up(timeout=900)
    report = project.outputs()["services"]["chat"]["report"]
    assert (report["passed"], report["model"]["source"]) == (True, source)
