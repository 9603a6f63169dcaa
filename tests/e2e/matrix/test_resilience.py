"""Losing pods and nodes under load. The scenarios follow on from each other. With `-s`, the manual's figures print."""

import json
import time
from contextlib import contextmanager
from itertools import pairwise

import pytest

from tests.e2e.harness.process import eventually
from tests.e2e.harness.servers import start_redis
from tests.e2e.harness.small_service import SmallService

pytestmark = pytest.mark.matrix
HEAD, WORKER, INGRESS = "ray.io/node-type=head", "ray.io/group=gpu", "ray.io/group=ingress"


@pytest.fixture(scope="module")
def chat(sandbox, new_module_project):
    """Two replicas on two GPU nodes, and a second CPU node."""
    with sandbox.node(4, 64, 512), sandbox.node(5, 64, 512, "b", 4):
        project = new_module_project()
        service = SmallService(project, pool="b", replicas=2, patch={"worker": {"spec": APART}})
        project.up()
        await_whole(service)
        yield service
        project.destroy()


APART = {
    "topologySpreadConstraints": [
        {
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": {"ray.io/group": "gpu"}},
        }
    ]
}


def pods(chat, selector, node=None):
    found = chat.project.items("pods", selector)
    return [pod["metadata"]["name"] for pod in found if node in (None, pod["spec"].get("nodeName"))]


def engines(chat):
    """Serve's own list of the replicas. A head that is starting has none."""
    [head] = pods(chat, HEAD)
    reply = chat.project.get_in(head, 8265, "/api/serve/applications/")
    serve = None if reply.status else reply.json()["applications"].get("llm")
    return serve["deployments"]["Engine"]["replicas"] if serve else []


def replicas(chat):
    """The id of each, by its pod."""
    names = {pod["status"].get("podIP"): pod["metadata"]["name"] for pod in chat.project.items("pods", WORKER)}
    listed = engines(chat)
    assert listed, "the head lists no replica"
    return {names.get(each["node_ip"]): each["replica_id"] for each in listed}


def await_whole(chat, without=()):
    """Both replicas and both ingress pods are ready, Serve has heard from the replicas, and the head stands by."""

    def whole():
        found = chat.project.items("pods", "ray.io/is-ray-node=yes")
        ready = [
            pod
            for pod in found
            if all(each["ready"] for each in pod["status"].get("containerStatuses", [{"ready": 0}]))
        ]
        if len(found) != 5 or len(ready) != 5 or any(pod["metadata"]["name"] in without for pod in found):
            return False
        if sum(each["state"] == "RUNNING" for each in engines(chat)) != 2:
            return False
        [head] = pods(chat, HEAD)
        return not pods(chat, f"{HEAD},ray.io/serve=true") and chat.project.get_in(head, 8000, "/health").status == 0

    eventually(whole, "the service to be whole again", timeout=300, every=3)


def evict(chat, pod):
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    path = f"/api/v1/namespaces/{chat.project.namespace}/pods/{pod}/eviction"
    return chat.project.sandbox.run("kubectl", "create", "--raw", path, "-f", "-", stdin=eviction, check=False)


def kill(chat, pod):
    """Every process of the pod but the first, which ends when Ray's have."""
    chat.project.kubectl("exec", pod, "-c", "ray", "--", "bash", "-c", "kill -9 -1", check=False)


@contextmanager
def under_load(chat, what, replaced):
    """Four streaming clients that never retry, until the service is whole. Only `replaced` may have gone by then."""
    staying = {replica for pod, replica in replicas(chat).items() if pod not in replaced}
    with chat.traffic(clients=4) as traffic:
        traffic.wait_for_answers(4)
        time.sleep(1.5)  # To the middle of their next answers.
        yield traffic
        await_whole(chat, without=replaced)
        traffic.wait_for_answers(8)
    pause = max(b - a for a, b in pairwise(sorted(exchange.ended for exchange in traffic.answered)))
    print(f"\n{what}: {len(traffic.lost)} of {len(traffic.exchanges)} lost, longest pause {pause:.1f} s")
    assert pause <= 10, (traffic.lost, staying, replicas(chat))
    assert staying <= set(replicas(chat).values())


def test_the_budget_lets_one_replica_go_and_no_request_is_lost(chat):
    first, second = pods(chat, WORKER)
    with under_load(chat, "evicting a worker", [first]) as traffic:
        assert evict(chat, first).status == 0
        assert "disruption budget" in evict(chat, second).output
    assert traffic.lost == []


def test_evicting_the_head_loses_nothing(chat):
    [head] = pods(chat, HEAD)
    with under_load(chat, "evicting the head", [head]) as traffic:
        assert evict(chat, head).status == 0
    assert traffic.lost == []


def test_killing_the_head_loses_nothing(chat):
    [head] = pods(chat, HEAD)
    with under_load(chat, "killing the head", [head]) as traffic:
        kill(chat, head)
    assert traffic.lost == []


def test_killing_a_worker_loses_only_what_was_in_flight(chat):
    worker, _ = pods(chat, WORKER)
    with under_load(chat, "killing a worker", [worker]) as traffic:
        kill(chat, worker)
        killed = time.monotonic()
    assert [lost for lost in traffic.lost if lost.started > killed] == []


def test_killing_an_ingress_loses_nothing_once_kubernetes_has_noticed(chat):
    ingress, _ = pods(chat, INGRESS)
    with under_load(chat, "killing an ingress", [ingress]) as traffic:
        kill(chat, ingress)
        killed = time.monotonic()
    assert [lost for lost in traffic.lost if lost.started > killed + 5] == []


@pytest.mark.parametrize("node", ["node4", "node5"], ids=["cpu", "gpu"])
def test_draining_a_node_finishes_and_loses_nothing(chat, node):
    run, leaving = chat.project.sandbox.run, pods(chat, "ray.io/is-ray-node=yes", node)
    assert leaving
    with under_load(chat, f"draining {node}", leaving) as traffic:
        run("kubectl", "drain", node, "--delete-emptydir-data", "--timeout=200s", timeout=220)
        run("kubectl", "uncordon", node)
    assert traffic.lost == []


def test_a_gpu_node_that_loses_its_power_loses_only_what_was_in_flight(chat):
    script = chat.project.sandbox.script
    if not pods(chat, WORKER, "node5"):
        moved, _ = pods(chat, WORKER)
        evict(chat, moved)
        await_whole(chat, without=[moved])
    with under_load(chat, "a GPU node's power cut", pods(chat, WORKER, "node5")) as traffic:
        script("node.sh", "stop", 5)
        killed = time.monotonic()
        traffic.wait_for_answers(24)
        script("node.sh", "remove", 5)
    assert [lost for lost in traffic.lost if lost.started > killed] == []
    assert all(lost.ended < killed + 15 for lost in traffic.lost)


def test_the_users_redis_can_hold_the_heads_state_instead(project):
    redis = {"redis": start_redis(project, password="sandbox-only"), "password": project.encrypt("sandbox-only")}
    chat = SmallService(project, faultTolerance=redis)
    project.up()
    [head], workers = pods(chat, HEAD), pods(chat, WORKER)
    with chat.losing_nothing():
        kill(chat, head)
        eventually(lambda: set(pods(chat, HEAD)) - {head}, "a new head", every=2)
        project.kubectl("wait", "pod", "-l", HEAD, "--for=condition=Ready", "--timeout=100s")
    assert pods(chat, WORKER) == workers
    project.destroy()
    assert project.items("rayservices,rayclusters") == []
