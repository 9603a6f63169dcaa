"""Losing pods under load, and scaling on load. With `-s`, the outages that the manual states are printed."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.harness.process import eventually
from tests.e2e.harness.servers import start_redis
from tests.e2e.harness.small_service import SmallService

pytestmark = pytest.mark.matrix


def lose(chat, selector, what):
    """Kills one pod at once, and returns the traffic until its replacement is ready."""
    [victim, *_] = before = [pod["metadata"]["name"] for pod in chat.project.items("pods", selector)]

    def replaced():
        pods = chat.project.items("pods", selector)
        fresh = (pod for pod in pods if pod["metadata"]["name"] not in before)
        return any(status["ready"] for pod in fresh for status in pod["status"].get("containerStatuses", ()))

    with chat.traffic() as traffic:
        traffic.wait_for_answers(3)
        chat.project.kubectl("delete", "pod", victim, "--grace-period=1")
        eventually(replaced, f"a new {what}", timeout=300, every=2)
        traffic.wait_for_answers(9, timeout=400)
    lost, total = len(traffic.lost), len(traffic.exchanges)
    print(f"\nlosing {what}: {lost} of {total} requests lost, outage {traffic.longest_outage:.0f} s")
    return traffic


def test_a_service_recovers_from_losing_a_worker_and_its_head(project):
    chat = SmallService(project, pool="b", replicas=2)
    project.up()
    assert len(lose(chat, "ray.io/group=gpu", "one of two workers").answered) > 12
    lose(chat, "ray.io/node-type=head", "the head")
    assert chat.answering() == {"first"}


def test_with_fault_tolerance_losing_the_head_is_no_outage(project):
    redis = {"redis": start_redis(project, password="sandbox-only"), "password": project.encrypt("sandbox-only")}
    chat = SmallService(project, pool="b", faultTolerance=redis)
    project.up()
    assert lose(chat, "ray.io/node-type=head", "the head, with fault tolerance").lost == []
    project.destroy()
    assert project.items("rayservices,rayclusters") == []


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
