"""Scaling on load, and what it does to requests."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import POOLS
from tests.e2e.harness.small_service import SmallService

pytestmark = pytest.mark.matrix


def test_a_service_that_scales_to_zero_is_probed_wakes_on_load_and_is_replaced_at_its_full_size(project):
    replicas = {"min": 0, "max": 2, "targetRequests": 2, "scaleUpAfter": 2, "scaleDownAfter": 10}
    chat = SmallService(project, pool="b", replicas=replicas)
    project.up()
    assert project.outputs()["services"]["chat"]["report"]["passed"]
    eventually(lambda: not chat.workers(), "the GPUs to be given back", timeout=300, every=3)
    chat.assert_settled()

    with ThreadPoolExecutor() as background, chat.traffic(clients=8) as traffic:
        first = background.submit(chat.ask)
        chat.await_ready(2)
        traffic.wait_for_answers(8)
        woken = time.monotonic()
        chat.declare("second")
        project.up()
        traffic.wait_for_answers(8)
    assert first.result().ok
    assert [lost for lost in traffic.lost if lost.started > woken] == []
    assert project.outputs()["services"]["chat"]["report"]["probe"]["replica_count"] == 2
    assert chat.answering() == {"second"}


def test_five_minute_streams_survive_a_scale_up_and_their_replica_gets_less(project):
    chat = SmallService(project, pool="b")
    project.up()
    # The stand-in takes 50 ms for a token.
    body = {"model": "small", "messages": [{"role": "user", "content": "Count."}], "max_tokens": 6000, "stream": True}

    def stream():
        with requests.post(f"{chat.url}/v1/chat/completions", json=body, stream=True, timeout=60) as response:
            return [line for line in response.iter_lines() if line]

    [first] = chat.workers()
    assert chat.ask().ok
    with ThreadPoolExecutor() as background:
        streams = [background.submit(stream) for _ in range(4)]
        chat.declare("first", replicas=2)
        project.up()
        chat.await_ready(2)
        eventually(lambda: chat.ask().json()["id"] != first, "an answer from the new replica")
        eventually(lambda: len(project.items("pods", "inferform.dev/ingress,ray.io/serve=true")) == 2, "two ingresses")
        # A new ingress learns of each replica, and of its load, from an announcement every two seconds.
        time.sleep(5)
        shares = Counter(chat.ask().json()["id"] for _ in range(40))
        assert not any(each.done() for each in streams)
    assert shares[first] <= 4, shares
    for *_, last, done in (each.result() for each in streams):
        assert (json.loads(last.removeprefix(b"data: "))["usage"]["completion_tokens"], done) == (6000, b"data: [DONE]")


def test_a_lone_replica_of_two_pods_leaves_in_order_and_starts_again_with_a_new_head(project):
    chat = SmallService(project, pool="b", parallelism={"tensor": 1, "pipeline": 2})
    project.configure(pools={"b": POOLS["b"] | {"gpusPerNode": 1, "maxNodes": 4}})
    project.inferform("lock")
    project.up()
    chat.await_ready(2)
    assert [found["replicas"] for found in chat.status()["revisions"]] == [1]

    def answers():
        with suppress(requests.RequestException):
            return chat.ask().ok

    before = chat.workers()
    project.kubectl("delete", "pod", "-l", "ray.io/node-type=head")
    eventually(answers, "an answer", timeout=300, every=2)
    eventually(lambda: not before & chat.workers(), "the old head's workers to go", every=2)
    # The new autoscaler may ask for a third pod while the old two end. It must give that back once it is idle.
    eventually(lambda: len(chat.workers()) == 2, "the replica's two pods alone", timeout=180, every=2)

    body = {"model": "small", "messages": [{"role": "user", "content": "Count."}], "max_tokens": 300, "stream": True}
    with requests.post(f"{chat.url}/v1/chat/completions", json=body, stream=True, timeout=60) as response:
        lines = response.iter_lines()
        [other] = chat.workers() - {json.loads(next(lines).removeprefix(b"data: "))["id"]}
        project.kubectl("delete", "pod", other, "--wait=false")
        assert b"data: [DONE]" in list(lines)
    eventually(answers, "an answer", timeout=300, every=2)
