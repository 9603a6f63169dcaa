"""A second cluster, beside the one that the other tests share, comes and goes without a trace."""

import contextlib
from pathlib import Path

from tests.e2e.harness.process import Process, free_port, listening
from tests.e2e.harness.sandbox import ROOT, Sandbox


def host(sandbox: Sandbox) -> list[str]:
    commands = (("cat", "/proc/self/mounts"), ("ip", "-brief", "address"), ("ip", "route"), ("ip", "netns"))
    return [sandbox.run(*command).stdout for command in commands]


def pid_namespaces() -> set[Path]:
    found = set()
    for link in Path("/proc").glob("[0-9]*/ns/pid"):
        with contextlib.suppress(OSError):
            found.add(link.readlink())
    return found


def test_down_leaves_nothing_behind(sandbox: Sandbox, tmp_path: Path) -> None:
    state, ports = tmp_path / "state", {"SANDBOX_API_PORT": free_port(), "SANDBOX_REGISTRY_PORT": free_port()}
    env = sandbox.env | {"SANDBOX_STATE": str(state)} | {name: str(port) for name, port in ports.items()}
    before = host(sandbox)
    try:
        Process([ROOT / "sandbox/cluster.sh"], env).wait(400)
        assert host(sandbox) == before
        pids = [(state / f"{name}.pid").read_text().split()[0] for name in ("outer", "hub")]
        its_own = {Path("/proc", pid, "ns/pid").readlink() for pid in pids}
        assert its_own <= pid_namespaces()
    finally:
        Process([ROOT / "sandbox/down.sh"], env).wait(120)
    assert not its_own & pid_namespaces()
    assert not state.exists()
    assert not any(map(listening, ports.values()))
    assert sandbox.is_up
