"""Adapters that change in place, and n-gram speculation: with real vLLM and no cluster, and through the gate."""

from contextlib import closing
from pathlib import Path

import pytest
import requests

from benchmarks.serving.servers import serving
from inferform.manifests.code import code_of
from tests.e2e.harness.project import ENGINE
from tests.e2e.harness.small_service import SmallService
from tests.lock.servers import Hub, adapter_files

pytestmark = pytest.mark.matrix
SCRIPT = Path(__file__).parents[1] / "changes_adapters.py"
SLOTS = {"max_loras": 2, "max_lora_rank": 8}


def with_the_probe(folder):
    for name, text in code_of("probe").items():
        (folder / "inferform" / name).write_text(text)


def test_real_adapters_are_tried_before_they_are_listed_and_restart_nothing(model, tmp_path):
    engine = ENGINE | SLOTS | {"enable_lora": True, "dtype": "bfloat16"}
    with serving("inferform", tmp_path / "server", model, engine, engine=SLOTS) as run:
        with_the_probe(tmp_path / "server")
        seen = run(SCRIPT, "change")
    print(seen)
    assert seen["added"] == seen["replaced"] == [None, ["model", "sql"]]
    base, first, second, uncached, later = seen["likelihoods"]
    assert len({base, first, second}) == 3
    assert second == uncached, "the new version read the old one's cache"
    assert later == pytest.approx(second, abs=0.05)
    assert all("did not list adapter bad" in seen[name] for name in ("nan", "wide", "wrong"))
    assert seen["removed"] == [None, ["model"], 404]
    assert (seen["ever_listed"], seen["statuses"], len(set(seen["replicas"]))) == (["model", "sql"], [200], 1)


def test_real_ngram_speculation_passes_the_probe_and_reports_its_acceptance(model, tmp_path):
    ngram = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 2, "prompt_lookup_max": 4}
    with serving("inferform", tmp_path / "server", model, ENGINE | {"speculative_config": ngram}) as run:
        with_the_probe(tmp_path / "server")
        seen = run(SCRIPT, "probe")
    print(seen)
    assert seen["speculation"]["method"] == "ngram"
    assert 0.2 < seen["speculation"]["acceptance_rate"] <= 1
    assert seen["scored"] > 1000


def test_the_gate_changes_adapters_in_place_and_undoes_a_bad_one(project):
    def listed():
        return [card["id"] for card in requests.get(f"{chat.url}/v1/models", timeout=60).json()["data"]]

    def declare(**adapters):
        chat.declare("first", adapters=adapters)
        with closing(Hub()) as hub:
            for source in adapters.values():
                hub.push(source, adapter_files(r=8))
            usual, project.env = project.env, project.env | {"HF_ENDPOINT": hub.url}
            project.inferform("lock")
            project.env = usual

    chat = SmallService(project, engine=SLOTS)
    project.up()
    revision, workers, replica = chat.selected(), chat.workers(), chat.status()["revisions"][0]["report"]["probe"]
    with chat.losing_nothing(1):
        declare(sql="acme/sql")
        project.up()
        assert listed() == ["small", "sql"]
        declare(sql="acme/sql", bad="acme/broken")
        chat.refused("did not list adapter bad")
        assert listed() == ["small", "sql"]
        assert "acme/broken" not in project.get("rayservice", revision)["spec"]["serveConfigV2"]
        declare()
        project.up()
        assert listed() == ["small"]
    report = project.outputs()["services"]["chat"]["report"]
    assert (chat.selected(), chat.workers()) == (revision, workers)
    assert report["probe"]["replicas"][0]["id"] == replica["replicas"][0]["id"]
    chat.assert_settled()
