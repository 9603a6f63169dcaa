"""`inferform status`: what serves, what is a candidate, and the last probe."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from inferform.cli.output import Format, FormatOption, StackOption, print_json
from inferform.runtime.job_watch import finished
from inferform.runtime.kube import Object
from inferform.runtime.labels import REVISION, WORKLOAD
from inferform.runtime.notes import noted
from inferform.runtime.own_job import phases
from inferform.runtime.pod_status import is_ready
from inferform.runtime.revision import is_running
from inferform.runtime.survey import LiveService


def run(
    stack: StackOption,
    service: Annotated[str | None, typer.Argument(help="By default, every service of the stack.")] = None,
    output: FormatOption = Format.text,
) -> None:
    """Show what serves, what is a candidate, and the last probe."""
    from inferform.cli.live import open_stack

    live = open_stack(stack, service)
    pods, jobs = (live.kube.find(plural, WORKLOAD) for plural in ("pods", "jobs"))
    services = {name: _describe(name, found, pods, jobs) for name, found in live.services.items()}
    if output is Format.json:
        print_json({"services": services})
        return
    for name, status in services.items():
        print("\n".join(_lines(name, status)))


def _describe(name: str, live: LiveService, pods: list[Object], jobs: list[Object]) -> dict[str, Any]:
    active = [job for job in jobs if job["metadata"]["labels"][WORKLOAD] == name and not finished(job)]
    revisions = []
    for revision, record in sorted(live.records.items(), key=lambda item: item[0] != live.serving):
        until = noted(record, "keep-until")
        own = [pod for pod in pods if pod["metadata"]["labels"].get(REVISION) == revision]
        revisions.append(
            {
                "revision": revision,
                "state": _state(live, revision),
                # Only the pod that leads a replica runs a proxy, and so only it is ready.
                "replicas": sum(is_ready(pod) for pod in own if pod["metadata"]["labels"].get("ray.io/group") == "gpu"),
                "kept_until": until and datetime.fromtimestamp(until, UTC).isoformat(),
                "report": noted(record, "report"),
                "failure": noted(record, "failure"),
            }
        )
    return {
        "serving": live.serving,
        "phase": next((told[-1][1] for told in map(phases, active) if told), None),
        "rolled_back_from": noted(live.ledger, "rolled-back-from"),
        "revisions": revisions,
    }


def _state(live: LiveService, revision: str) -> str:
    record = live.records[revision]
    if revision == live.serving:
        return "serving"
    if noted(record, "failure"):
        return "failed"
    if noted(record, "keep-until"):
        return "warm"
    if is_running(live.ray_services.get(revision)):
        return "candidate"
    return "previous" if revision == live.previous else "stopped"


def _lines(name: str, status: dict[str, Any]) -> list[str]:
    lines = [name if status["revisions"] else f"{name}: not deployed"]
    if status["phase"]:
        lines.append(f"  the gate is at: {status['phase']}")
    if status["rolled_back_from"]:
        lines.append(f"  rolled back from {status['rolled_back_from']}, which `pulumi up` will refuse")
    for found in status["revisions"]:
        kept = f" until {found['kept_until']}" if found["kept_until"] else ""
        lines.append(f"  {found['revision']}  {found['state']}{kept}, replicas ready: {found['replicas']}")
        if failure := found["failure"]:
            lines += [f"    last probe failed: {failure['cause']}", f"    fix: {failure['fix']}"]
        elif report := found["report"]:
            probe = report["probe"]
            where = f"{probe['replica_count']} x {probe['ranks']} {report['gpu']}"
            lines.append(f"    last probe passed at {probe['at']} in {probe['seconds']} s, on {where}")
    return lines
