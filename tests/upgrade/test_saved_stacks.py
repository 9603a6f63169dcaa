"""What users stored with an earlier inferform must open, and must replace nothing.

Each folder here is a project as it stood after a real `pulumi up` on the sandbox, with an empty passphrase. From its
state, stack traces and managed fields were removed, and the runtime's source was cut to one line. Add a folder for each
edition and format. Never change one that was released.
"""

import json
from pathlib import Path

import pytest

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("*/state.json"))
each_saved = pytest.mark.parametrize("saved", SAVED, ids=lambda folder: folder.name)


@each_saved
def test_it_renders_the_revisions_that_run(cli, monkeypatch, saved):
    monkeypatch.chdir(saved)
    resources = json.loads((saved / "state.json").read_text())["deployment"]["resources"]
    running = [found["inputs"]["spec"] for found in resources if found["type"].endswith(":RayService")]
    rendered = cli("render", "--stack", "test", "--format", "json").json()["items"]
    assert [found["spec"] for found in rendered if found["kind"] == "RayService"] == running != []
    assert cli("lock", "--stack", "test", "--check", "--offline").status == 0
