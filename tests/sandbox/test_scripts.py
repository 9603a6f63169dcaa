import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck, which `make test` supplies")
def test_shellcheck() -> None:
    scripts = [ROOT / ".ci/run", *ROOT.glob("sandbox/**/*.sh")]
    command = ["shellcheck", "--external-sources", "--source-path=SCRIPTDIR", "--exclude=SC1091", *scripts]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox runs on Linux")
def test_down_spares_a_folder_that_is_not_a_sandbox(tmp_path: Path) -> None:
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "ports").write_text("exit 7")
    env = {**os.environ, "SANDBOX_STATE": str(tmp_path)}
    result = subprocess.run(ROOT / "sandbox/down.sh", env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "not a sandbox's" in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"
