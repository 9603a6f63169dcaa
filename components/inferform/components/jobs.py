"""A Job that the program waits for: it shows the Job's phases, and fails when the Job does."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pulumi

from inferform.components.cluster import KubeCluster
from inferform.components.objects import KubeObject
from inferform.runtime.diagnosis import explain
from inferform.runtime.failure import Failure
from inferform.runtime.job_watch import JobWatch
from inferform.runtime.kube import Kube, Object
from inferform.runtime.notes import noted

# The Jobs keep their own deadlines, phase by phase. Pulumi's default of ten minutes would cut them short.
LONG = pulumi.CustomTimeouts(create="72h", update="72h")


async def succeeded(
    job: KubeObject,
    cluster: KubeCluster,
    parent: pulumi.Resource,
    start_deadline: float,
    on_stuck: Callable[[Kube], None] = lambda _: None,
) -> Object | None:
    """The finished Job's metadata. In a preview, None unless the Job is unchanged.

    A failed Job's outputs are merely unknown, so this raises: with --continue-on-error, Pulumi would otherwise go on
    to delete what the serving revision runs on. `on_stuck` cleans up for a Job whose pod can never start.
    """
    status = asyncio.ensure_future(job.status.future())
    if pulumi.runtime.is_dry_run():
        return await job.metadata.future() if ((await status) or {}).get("succeeded") else None
    labels = job.rendered["metadata"]["labels"]
    what = " ".join(labels[key] for key in sorted(labels, reverse=True) if key.endswith(("/step", "/gated")))
    connection = await cluster.connection
    watch = connection and JobWatch(connection.kube, labels, start_deadline)
    while watch:
        ended, _ = await asyncio.wait([status], timeout=2)
        phases, cause = await asyncio.to_thread(watch.poll) if watch.following or not ended else ([], None)
        for phase in phases:
            pulumi.log.info(phase, parent)
        if ended:
            break
        if cause:
            failure = explain(cause, "correct what Kubernetes names, and run `pulumi up` again")
            pulumi.log.error(f"the gate cannot start\n{failure}", parent)
            with suppress(Failure):
                await asyncio.to_thread(on_stuck, watch.kube)
            await asyncio.to_thread(watch.fail)
            break
    if not ((await status) or {}).get("succeeded"):
        raise pulumi.RunError(f"{what} did not succeed, so nothing was deleted")
    wanted = await pulumi.Output.from_input(job.rendered["spec"]).future()
    if _marks(await job.spec.future()) != _marks(wanted):
        raise pulumi.RunError(f"{what} has not run, because --target or --exclude left its Job out")
    return await job.metadata.future()


def report_of(outcome: pulumi.Output[Any]) -> pulumi.Output[Object]:
    """What a Job noted on itself, given what `succeeded` returned. Unknown in a preview in which it has yet to run."""

    def read(metadata: Object | None) -> Any:
        return pulumi.UNKNOWN if metadata is None else noted({"metadata": metadata}, "report") or {}

    return outcome.apply(read)


def _marks(spec: Object | None) -> object:
    """What tells one run of a Job from another. The API server fills in other fields."""
    container = (spec or {})["template"]["spec"]["containers"][0]
    return container["image"], {variable["name"]: variable.get("value") for variable in container["env"]}
