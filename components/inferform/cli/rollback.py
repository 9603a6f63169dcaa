"""`inferform rollback`: return a service to the revision that served before."""

import json
import time
from typing import Annotated, Any

import typer

from inferform.cli.output import StackOption
from inferform.errors import InputError, UnavailableError
from inferform.manifests.objects import variable
from inferform.runtime.job_watch import JobWatch, finished
from inferform.runtime.kube import Kube, Object
from inferform.runtime.labels import STEP
from inferform.runtime.notes import Notebook, noted
from inferform.runtime.pod_status import containers
from inferform.runtime.survey import LiveService


def run(
    stack: StackOption,
    service: Annotated[str | None, typer.Argument(help="May be left out if the stack has only one.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Let `pulumi up` deploy the rolled-back revision.")] = False,
) -> None:
    """Return to the revision that served before: at once if it was kept warm, else through the gate."""
    from inferform.cli.live import open_stack

    live = open_stack(stack, service)
    if len(live.services) != 1:
        fix = f"name one of: {', '.join(live.services)}" if live.services else "check the stack's name"
        raise InputError.of("rollback", f"stack {stack} has {len(live.services)} services", fix)
    [(name, found)] = live.services.items()
    if clear:
        Notebook(live.kube, f"{name}-gate").write(rolled_back_from=None)
        print(f"`pulumi up` may now deploy any revision of {name}.")
        return
    job = _job(name, found, stack)
    print(f"Rolling {name} back from {found.serving} to {found.previous}.", flush=True)
    _follow(live.kube, job)
    print(f"{found.previous} serves. Revert the change in the stack too: `pulumi up` refuses {found.serving}.")


def _job(name: str, live: LiveService, stack: str) -> Object:
    """The Job that probed the previous revision, with another step."""
    if left := noted(live.ledger, "rolled-back-from"):
        fix = f"to go forward again, run `inferform rollback {name} --stack {stack} --clear` and `pulumi up`"
        raise InputError.of("rollback", f"{name} is already rolled back, from {left}", fix)
    if not live.serving or not live.previous:
        fix = "check out the stack file and lock that worked, and run `pulumi up`"
        raise InputError.of("rollback", f"{name} has no earlier revision that served", fix)
    record = live.records[live.previous]
    spec, current = noted(record, "job"), _variables(noted(live.records[live.serving], "job"))
    earlier = _variables(spec)
    if "INFERFORM_API_KEY_FILE" in current and "INFERFORM_API_KEY_FILE" not in earlier:
        fix = "revert the change in the stack but keep `apiKey`, and run `pulumi up`"
        raise InputError.of(
            "rollback", f"{live.previous} asks for no API key, so returning to it would open {name}", fix
        )

    # How much room the pool has is a matter of today's stack.
    now = json.loads(current["INFERFORM_SETTINGS"])
    settings = json.loads(earlier["INFERFORM_SETTINGS"]) | {"strategy": now["strategy"]}
    attempt = {"siblings": sorted(live.records.keys() - {live.previous})}
    changed = {"STEP": "rollback", "SETTINGS": json.dumps(settings), "ATTEMPT": json.dumps(attempt)}
    replaced = {f"INFERFORM_{key}": variable(f"INFERFORM_{key}", value) for key, value in changed.items()}
    container = spec["template"]["spec"]["containers"][0]
    container["env"] = [replaced.get(item["name"], item) for item in container["env"]]
    given = spec["template"]["metadata"]["labels"]
    labels = {key: value for key, value in given.items() if not key.endswith(("controller-uid", "job-name"))}
    labels[STEP] = "rollback"
    spec["template"]["metadata"]["labels"] = labels
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": live.previous, "uid": record["metadata"]["uid"]}
    metadata = {"generateName": f"{name}-rollback-", "labels": labels, "ownerReferences": [owner]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def _variables(job_spec: Object) -> dict[str, Any]:
    env = job_spec["template"]["spec"]["containers"][0]["env"]
    return {item["name"]: item.get("value", "").replace("$$", "$") for item in env}


def _follow(kube: Kube, job: Object) -> None:
    name = (kube.create("jobs", job) or job)["metadata"]["name"]
    deadline = json.loads(_variables(job["spec"])["INFERFORM_SETTINGS"])["deadlines"]["node"]
    watch = JobWatch(kube, job["metadata"]["labels"], deadline)
    while True:
        live = kube.get("jobs", name)
        phases, cause = watch.poll()
        for phase in phases:
            print(f"  {phase}", flush=True)
        if not live or finished(live):
            break
        if cause:
            watch.fail()
            raise UnavailableError.of("rollback", f"the rollback cannot start: {cause}", "correct that, and try again")
        time.sleep(1)
    if not live or finished(live) == "Failed":
        pods = kube.find("pods", f"batch.kubernetes.io/job-name={name}")
        told = (found["state"].get("terminated", {}).get("message") for pod in pods for found in containers(pod))
        cause, _, fix = next(filter(None, told), f"Job {name} did not finish").partition("\nfix: ")
        message = f"the rollback failed: {cause.removeprefix('cause: ')}"
        raise UnavailableError.of("rollback", message, fix or "run `inferform status`")
