"""Disruption budgets count the ready replicas of the revision that has the traffic."""

import json
import time

import pytest

from inferform.gate.router import ServiceRouter
from inferform.kube.client import Kube
from inferform.kube.labels import INGRESS, REVISION
from inferform.kube.writer import Writer
from inferform.manifests.objects import merge
from tests.manifests.examples import rendered

KEEP = "karpenter.sh/do-not-disrupt"


def budgets(objects):
    return [found for found in objects.around_service() if found["kind"] == "PodDisruptionBudget"]


@pytest.mark.parametrize(
    ("service", "least"),
    [
        ({}, []),
        ({"replicas": 3}, [2, 1]),
        ({"replicas": {"min": 1, "max": 3}}, [1]),
        ({"replicas": 3, "faultTolerance": "redis:6379"}, [2, 1]),
        # One pod of these four may go, and the other of its replica then stops being ready.
        ({"replicas": 2, "parallelism": {"tensor": 8, "pipeline": 2}}, [3, 1]),
    ],
)
def test_one_replica_of_the_serving_revision_may_go(service, least):
    objects = rendered(**service)
    assert [found["spec"]["minAvailable"] for found in budgets(objects)] == least
    assert all(found["spec"]["selector"]["matchLabels"][REVISION] == objects.revision for found in budgets(objects))


class Cluster:
    """A Service and its budgets, behind the gate's role."""

    def __init__(self, objects, rules):
        self.rules, self.ray_service = rules, objects.ray_service
        self.stored = {"/api/v1/namespaces/llm/services/chat": objects.service()} | {
            f"/apis/policy/v1/namespaces/llm/poddisruptionbudgets/{found['metadata']['name']}": found
            for found in budgets(objects)
        }
        self.router = ServiceRouter(Writer(Kube(self._answer, "llm")), time, objects.settings)

    def _answer(self, request):
        *_, plural, name = request.path.split("/")
        if name == "pods":
            return 200, b"{}"
        if plural == "rayservices":
            return (404, b"") if name == "earlier" else (200, json.dumps(self.ray_service).encode())
        if not any(plural in rule["resources"] and name in rule["resourceNames"] for rule in self.rules):
            return 403, b""
        if request.path not in self.stored:
            return 404, b""
        found = merge(self.stored[request.path], request.body or {"metadata": {"resourceVersion": "1"}})
        self.stored[request.path] = found
        return 200, json.dumps(found).encode()

    def selected(self):
        """By the Service, and then by each budget."""
        selectors = [found["spec"]["selector"] for found in self.stored.values()]
        return [selector.get("matchLabels", selector).get(REVISION) for selector in selectors]


def test_the_budgets_follow_a_rollback_and_span_a_rolling_update():
    objects = rendered(replicas=3, faultTolerance="redis:6379")
    cluster = Cluster(objects, objects.role()["rules"])
    cluster.router.route("earlier")
    assert cluster.selected() == ["earlier"] * 3
    cluster.router.route("earlier", objects.revision)
    assert cluster.selected()[1:] == [None, None]


def test_a_role_without_budgets_still_moves_the_traffic():
    objects = rendered(replicas=3)
    cluster = Cluster(objects, [rule for rule in objects.role()["rules"] if rule["apiGroups"] != ["policy"]])
    cluster.router.route("earlier")
    assert cluster.selected() == ["earlier", objects.revision, objects.revision]


def test_a_revision_is_reached_by_its_ingress_and_one_of_edition_1_by_any_pod():
    objects = rendered()
    for revision, label in ((objects.revision, "true"), ("earlier", None)):
        cluster = Cluster(objects, objects.role()["rules"])
        [service] = cluster.stored
        cluster.stored[service] = merge(cluster.stored[service], {"spec": {"selector": None}})
        cluster.router.route(revision)
        assert cluster.stored[service]["spec"]["selector"].get(INGRESS) == label


@pytest.mark.parametrize(
    ("service", "kept"),
    [
        ({}, [True, True, True]),
        ({"replicas": {"min": 1, "max": 2}}, [False, False, True]),
        ({"replicas": 2}, [False, False, False]),
        ({"replicas": 2, "patch": {"worker": {"metadata": {"annotations": {KEEP: "true"}}}}}, [False, False, True]),
    ],
)
def test_karpenter_may_disrupt_what_a_budget_protects(service, kept):
    objects = rendered(**service)
    cluster = objects.ray_service["spec"]["rayClusterConfig"]
    groups = (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])
    assert [KEEP in group["template"]["metadata"]["annotations"] for group in groups] == kept
    assert objects.revision == rendered().revision


@pytest.mark.parametrize("service", [{}, {"replicas": 2}, {"faultTolerance": "redis:6379"}])
def test_no_pod_with_a_long_grace_period_has_a_process_1_that_ignores_its_end(service):
    cluster = rendered(**service).ray_service["spec"]["rayClusterConfig"]
    pods = [group["template"]["spec"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
    patient = [pod for pod in pods if pod.get("terminationGracePeriodSeconds", 30) > 30]
    assert len(patient) >= 2
    assert all(pod["shareProcessNamespace"] for pod in patient)


@pytest.mark.parametrize("service", [{"replicas": 2}, {"faultTolerance": "redis:6379"}])
def test_a_new_head_waits_for_its_replicas_longer_than_serve_would(service):
    head = rendered(**service).ray_service["spec"]["rayClusterConfig"]["headGroupSpec"]
    env = {each["name"]: each.get("value") for each in head["template"]["spec"]["containers"][0]["env"]}
    assert int(env["RAY_SERVE_SLOW_STARTUP_WARNING_S"]) >= 120
