"""Rolling rollouts with no GPU to spare. The scenarios follow on from each other."""

import pytest

from tests.e2e.harness.small_service import FAULTS, SmallService

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def chat(module_project):
    service = SmallService(module_project, replicas=2, rollout="rolling")
    module_project.up()
    return service


@pytest.mark.parametrize(
    ("changes", "cause", "passed"),
    [(*FAULTS["wrong"], False), ({"env": {"SMALL_ENGINE_FAULT": "second"}}, FAULTS["crash"][1], True)],
    ids=["at its first replica", "after its first replica took traffic"],
)
def test_a_failure_gives_the_old_revision_its_replicas_back(chat, changes, cause, passed):
    chat.declare("bad", **changes)
    with chat.losing_nothing():
        output = chat.refused(cause).output
        assert ("; passed\n" in output) == passed, output
        chat.await_ready(2)
    assert chat.answering() == {"first"}


def test_a_full_quota_counts_as_a_full_pool(chat):
    quota = {"metadata": {"name": "gpus"}, "spec": {"hard": {"requests.nvidia.com/gpu": 2}}}
    chat.project.apply({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    chat.declare("second")
    with chat.losing_nothing():
        assert chat.project.up().output.count("waiting for room: exceeded quota") >= 2
    assert chat.answering() == {"second"}
    chat.assert_settled()
