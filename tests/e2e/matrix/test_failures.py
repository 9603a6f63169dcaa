"""Every kind of bad candidate, then a retry, then a fix or a revert. No request may be lost."""

import pytest

from tests.e2e.harness.small_service import FAULTS, SmallService

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def chat(module_project):
    service = SmallService(module_project)
    service.version = "first"
    module_project.up()
    return service


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("dead", "revert"),
        ("wrong", "fix"),
        ("slow", "revert"),
        ("unpullable", "revert"),
        ("unpullable-worker", "revert"),
        ("unschedulable", "revert"),
        ("rejected", "revert"),
        ("crash", "fix"),
    ],
)
def test_a_bad_candidate(chat, fault, remedy):
    changes, cause = FAULTS[fault]
    chat.declare(fault, **changes)
    with chat.losing_nothing():
        chat.refused(cause)
        first_try = chat.probe_job()
        chat.project.pulumi("refresh", "--yes", "--skip-preview")
        chat.refused(cause, "--continue-on-error")
        assert chat.probe_job() != first_try

        chat.version = f"fixed-{fault}" if remedy == "fix" else chat.version
        chat.declare(chat.version)
        chat.project.up()
        chat.assert_settled()
    assert chat.answering() == {chat.version}
