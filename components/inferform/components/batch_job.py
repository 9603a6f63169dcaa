"""VllmBatchJob: a model run over a data set, once."""

from typing import Any

import pulumi

from inferform.args import VllmBatchJobArgs
from inferform.components.objects import shown_inputs
from inferform.components.pool import GpuNodePool
from inferform.components.program import current_program
from inferform.components.ray_cluster import RayCluster
from inferform.components.ray_work import RayWork
from inferform.errors import InputError
from inferform.manifests.job import JobObjects
from inferform.manifests.pods import secrets_of
from inferform.plan.references import job_findings, job_pool
from inferform.spec.job import JobSpec


class VllmBatchJob(RayWork):
    """Ray Data LLM in a RayJob. Its `report` counts the rows that succeeded and failed."""

    def __init__(self, name: str, args: VllmBatchJobArgs | JobSpec, opts: pulumi.ResourceOptions | None = None) -> None:
        program, path = current_program(), f"jobs.{name}"
        spec = program.validate(JobSpec, args, path)
        shared = None
        if spec.ray_cluster and not spec.ray_cluster.existing:
            shared = program.component(RayCluster, "ray_clusters", spec.ray_cluster.name, f"{path}.rayCluster")
        with program.refusing():
            if findings := list(job_findings(name, spec, program.stack, program.places)):
                raise InputError(findings)
        pool = program.component(GpuNodePool, "pools", job_pool(spec, program.stack) or "", f"{path}.pool")
        plan = program.declare("jobs", name, spec, pool.cluster.spec).jobs[name]
        rendered = JobObjects(plan)
        locked = {"image": plan.engine.image.pinned, "commit": plan.engine.model.facts.commit, "run": plan.run}
        super().__init__("VllmBatchJob", name, {"declared": shown_inputs(spec), "locked": locked}, pool.cluster, opts)

        before = self._prepare(rendered.before(), secrets_of(spec))
        # Two drivers must never write to one output, so the last RayJob ends before the next begins.
        made = self._add(rendered.ray_job, pool, shared, *before, name=name, delete_before_replace=True)
        self._gate(rendered.gate(), made, spec.deadlines.start)
        self.report = self.report.apply(lambda report: self._warn_of_bad_rows(report, spec.output))
        self.register_outputs({"report": self.report})

    def _warn_of_bad_rows(self, report: dict[str, Any], output: str) -> dict[str, Any]:
        if report.get("failed"):
            pulumi.log.warn(f"{report['failed']} of {report['rows']} rows failed: see {output}/_errors.jsonl", self)
        return report
