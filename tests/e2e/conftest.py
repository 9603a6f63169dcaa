"""Every test in this folder needs the sandbox. A running one is used, and left running."""

import contextlib
import re
import secrets
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import pytest

from tests.e2e.harness.project import MODEL, Project
from tests.e2e.harness.sandbox import Sandbox

NewProject = Callable[..., Project]
_PROJECTS = pytest.StashKey[list[Project]]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.cluster)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        for project in item.config.stash.get(_PROJECTS, []):
            with contextlib.suppress(AssertionError):  # A dead cluster must not hide the test's own failure.
                report.sections.append((f"namespace {project.namespace}", project.describe()))
    return report


@pytest.fixture(scope="session")
def built(request: pytest.FixtureRequest) -> Path:
    """The sandbox's cache, for a test that needs its engine or model but no cluster."""
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        return Sandbox().build()


@pytest.fixture(scope="session")
def model(built: Path) -> Path:
    return built / "share/hf" / f"models--{MODEL['source'].replace('/', '--')}" / "snapshots" / MODEL["revision"]


@pytest.fixture
def engine_python(built: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    # It is the image's own folder.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return str(built / "engine/top/opt/engine/bin/python")


@pytest.fixture(scope="session")
def sandbox(request: pytest.FixtureRequest, built: Path) -> Iterator[Sandbox]:
    # `built` checks for free disk, so it goes first: later, the cluster would have used some of it.
    sandbox = Sandbox()
    was_up = sandbox.is_up
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        sandbox.up()
    if not was_up:
        request.addfinalizer(lambda: sandbox.script("down.sh"))
    sandbox.script("pull.sh", sandbox.engine_image)
    with sandbox.demo_suspended():
        yield sandbox


def _projects(
    sandbox: Sandbox, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[NewProject]:
    live = request.config.stash.setdefault(_PROJECTS, [])
    topic = re.sub("[^a-z0-9]", "", request.path.stem.removeprefix("test_"))[:16]

    def create(prepared: bool = True) -> Project:
        namespace = f"{topic}-{secrets.token_hex(2)}"
        project = Project(sandbox, tmp_path_factory.mktemp(namespace), namespace)
        live.append(project)
        cleanup.callback(live.remove, project)
        cleanup.callback(project.remove)
        if prepared:
            project.prepare()
        return project

    with contextlib.ExitStack() as cleanup:
        yield create


# `new_project(prepared=False)` leaves the namespace for `pulumi up` to create.
new_project = pytest.fixture(_projects, name="new_project")
new_module_project = pytest.fixture(_projects, name="new_module_project", scope="module")


@pytest.fixture
def project(new_project: NewProject) -> Project:
    return new_project()


@pytest.fixture(scope="module")
def module_project(new_module_project: NewProject) -> Project:
    """One project for a file whose scenarios follow on from each other."""
    return new_module_project()
