"""Rollouts that are cut short, cut down or taken back. The scenarios follow on from each other."""

import pytest

from tests.e2e.harness.process import eventually
from tests.e2e.harness.small_service import FAULTS, SmallService

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def chat(module_project):
    service = SmallService(module_project)
    module_project.up()
    return service


def test_targeting_all_but_the_probe_moves_no_traffic(chat):
    serving = chat.selected()
    chat.declare("second")
    resources = chat.project.pulumi("preview", "--json").json()["steps"]
    targets = [f"--target={step['urn']}" for step in resources if not step["urn"].endswith("Job::chat-probe")]
    with chat.losing_nothing():
        result = chat.project.up(*targets, check=False)
    assert (result.status != 0, chat.selected()) == (True, serving)
    assert "--target or --exclude" in result.output


def test_up_killed_while_switching(chat):
    with chat.losing_nothing():
        chat.kill(chat.start_up_until("drain"))
        chat.project.up()
        chat.assert_settled()
    assert chat.answering() == {"second"}


def test_a_rollback_with_nothing_warm_goes_through_the_gate(chat):
    with chat.losing_nothing():
        chat.project.inferform("rollback", timeout=400)
        assert chat.answering() == {"first"}
        chat.project.pulumi("refresh", "--yes", "--skip-preview")
        chat.refused("was rolled back")
        chat.project.inferform("rollback", "--clear")
        chat.declare("second", rollout={"keepPrevious": "20s"})
        chat.project.up()
        assert len(chat.running()) == 2
        eventually(lambda: len(chat.running()) == 1, "the warm revision to expire", timeout=90)
        chat.assert_settled()
    assert chat.answering() == {"second"}


def test_a_failed_replace_restores_the_old_revision(chat):
    fault, cause = FAULTS["crash"]
    chat.declare("crash", rollout="replace", **fault)
    chat.refused(cause)
    chat.await_ready(1)
    assert chat.answering() == {"second"}


def test_a_replace_that_is_killed_midway_can_be_reverted(chat):
    chat.declare("third", rollout="replace")
    up = chat.start_up_until("probe")
    eventually(lambda: chat.selected() == "none" and len(chat.running()) == 1, "the old revision to stop", timeout=120)
    chat.kill(up)
    chat.declare("second", rollout="replace")
    chat.project.up()
    chat.assert_settled()
    assert chat.answering() == {"second"}


def test_a_replace_that_is_killed_midway_finishes_by_itself(chat):
    chat.declare("third", rollout="replace")
    up = chat.start_up_until("probe")
    eventually(lambda: chat.selected() == "none", "the old revision to lose its traffic", timeout=120)
    chat.kill(up)
    eventually(lambda: chat.selected() != "none", "the Job to finish alone", timeout=300)
    chat.project.up()
    chat.assert_settled()
    assert chat.answering() == {"third"}
