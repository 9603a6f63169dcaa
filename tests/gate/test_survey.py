"""When the gate must run again, judged from the cluster alone."""

import pytest

from inferform.runtime.labels import REVISION
from inferform.runtime.notes import annotations
from inferform.runtime.survey import LiveService

LAST = {"number": 3, "siblings": ["old"]}


def noting(spec=None, **notes):
    return {**annotations(**notes), "spec": spec or {}}


def live(selected="new", ledger=None, records=None, ray_services=None):
    records = {"new": noting(attempt=LAST, replaces="old"), "old": noting(), **(records or {})}
    running = {name: found for name, found in {"new": noting(), **(ray_services or {})}.items() if found}
    return LiveService({"spec": {"selector": {REVISION: selected}}}, ledger or noting(), records, running)


def test_a_first_deployment_has_no_siblings():
    assert LiveService(None, None, {}, {}).attempt("new") == {"number": 1, "siblings": []}


@pytest.mark.parametrize(
    "state",
    [live(), live(records={"old": noting(keep_until=1)}, ray_services={"old": noting()})],
    ids=["alone", "beside a warm one"],
)
def test_a_settled_service_keeps_its_jobs(state):
    assert state.attempt("new") == LAST


@pytest.mark.parametrize(
    "state",
    [
        pytest.param(live(selected="old"), id="not selected"),
        pytest.param(live(selected=None), id="widened"),
        pytest.param(live(ray_services={"old": noting()}), id="not drained"),
        pytest.param(live(ray_services={"new": noting({"suspend": True})}), id="suspended"),
        pytest.param(live(ray_services={"new": noting(held=True)}), id="held"),
        pytest.param(live(ray_services={"new": None}), id="deleted"),
        pytest.param(live(records={"stray": noting()}), id="a killed candidate"),
        pytest.param(live(ledger=noting(moving={"from": "new", "to": "old"})), id="midway"),
        pytest.param(live(ledger=noting(rolled_back_from="old")), id="rolled back"),
    ],
)
def test_anything_else_runs_them_again(state):
    assert state.attempt("new")["number"] == 4
