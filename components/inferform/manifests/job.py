"""Every object of a batch job. A RayJob runs once, so any change to it makes another."""

import json
import math
from dataclasses import dataclass, replace
from functools import cached_property

from inferform.manifests.job_pods import job_template
from inferform.manifests.objects import Object, labels_of, make, merge, without_empty
from inferform.manifests.pods import RUNTIME_PACKAGE, RayPods, cluster_spec, cpu_group, gpu_group, weights_of
from inferform.manifests.ranks import rank_settings
from inferform.manifests.ray_cluster import RayClusterObjects
from inferform.manifests.ray_work import VOLUMES, Revision, claim_mounts, pool_resource, with_data_access
from inferform.manifests.revision import UNNAMED, name_revision, runtime_config_map, variables_secret
from inferform.plan.job import JobPlan, claim_of
from inferform.runtime.labels import REVISION

SETTINGS_KEY = "job.json"
# vLLM runs up to 1,024 sequences at once by default, and a batch holds its place until its longest answer ends.
_ROWS_IN_FLIGHT = 2048


@dataclass(frozen=True)
class JobObjects:
    """Each is rendered when it is first asked for."""

    plan: JobPlan

    @cached_property
    def ray_job(self) -> Object:
        plan, pods = self.plan, self._pods(UNNAMED)
        submitter = job_template(pods, "batch", {})
        # With no command, the container runs KubeRay's own: `ray job submit`, then `ray job logs`.
        submitter = merge(submitter, {"spec": {"containers": [{"name": "gate", "command": None}]}})
        # KubeRay fails the job when its submitter has been lost too often.
        submitter = merge({"metadata": {"annotations": plan.engine.pool.pod_annotations}}, submitter)
        total = plan.spec.deadlines.total
        body = {
            "entrypoint": f"python -m {RUNTIME_PACKAGE}.batch",
            # The submitter uploads the runtime, so a cluster that inferform did not make needs nothing of ours.
            "runtimeEnvYAML": json.dumps(
                {"py_modules": [submitter["spec"]["containers"][0]["volumeMounts"][0]["mountPath"]]}
            ),
            "submitterPodTemplate": submitter,
            "activeDeadlineSeconds": math.ceil(total) if total else None,
            **self._cluster(pods),
        }
        metadata = {"name": UNNAMED, "namespace": plan.namespace, "labels": pods.labels}
        # Adding its finalizer, KubeRay comes to own parts of the spec.
        metadata["annotations"] = {"pulumi.com/patchForce": "true"}
        draft = make("ray.io/v1", "RayJob", metadata, plan.spec, spec=without_empty(body))
        return name_revision(plan.name, plan.spec, draft, self.settings)[1]

    @cached_property
    def revision(self) -> Revision:
        return Revision(self.plan.name, self.ray_job["metadata"]["name"], self.plan.namespace, self.plan.spec)

    @cached_property
    def settings(self) -> Object:
        """What the driver reads. Where Ray Data LLM has a name for something, this uses it."""
        plan, spec, engine = self.plan, self.plan.spec, self.plan.engine
        pinned = {"revision": engine.model.facts.commit or spec.model.revision} if spec.model.on_hub else {}
        arguments = engine.arguments | without_empty(pinned)
        # The first is the server's argument and not the engine's. Ray passes the second itself.
        template = without_empty({"chat_template": arguments.pop("chat_template", None)})
        arguments.pop("enable_log_requests", None)
        on_pool = {pool_resource(engine.pool): 1} if plan.cluster else {}
        return {
            "run": plan.run,
            "model": spec.model.served_name,
            "model_source": weights_of(spec.model)[0] if plan.has_own_cluster else _path(spec.model.source),
            "engine_kwargs": arguments,
            "placement_group_config": {
                "bundles": [bundle | on_pool for bundle in engine.placement.bundles],
                "strategy": engine.placement.strategy,
            },
            "input": _path(spec.input),
            "output": _path(spec.output),
            "task": plan.task,
            "format": plan.format,
            "sampling": spec.sampling.model_dump(exclude_none=True),
            "template_arguments": template | spec.template_arguments,
            "concurrent_batches": min(max(_ROWS_IN_FLIGHT // spec.batch_size, 4), 64),
            "start_seconds": spec.deadlines.start,
            "stall_seconds": spec.deadlines.stall,
            "probe": spec.probe.model_dump() | rank_settings(engine.pool.gpu, engine.image, engine.placement.gpus),
            "env": {} if plan.has_own_cluster else {k: v for k, v in spec.env.items() if isinstance(v, str)},
            **spec.model_dump(include={"replicas", "batch_size", "prompt", "system", "overwrite", "max_bad_share"}),
        }

    def record(self) -> Object:
        """The runtime, with the job's settings beside it."""
        record = runtime_config_map(self.revision.metadata, self.plan.spec)
        # Not sorted, since a model writes a JSON schema's properties in their order.
        return merge({"data": {SETTINGS_KEY: json.dumps(self.settings, indent=1)}}, record)

    def before(self) -> list[Object]:
        """What the pods and the gate need."""
        revision = self.revision
        own = [variables_secret(revision.metadata, self.plan.spec), revision.network_policy()]
        # To run a failed job again, the gate removes its submitter.
        submitter = {
            "apiGroups": ["batch"],
            "resources": ["jobs"],
            "verbs": ["get", "delete"],
            "resourceNames": [revision.name],
        }
        access = revision.gate_access(["rayjobs", "rayjobs/status"], submitter)
        return [self.record(), *(each for each in own if each and self.plan.has_own_cluster), *access]

    def gate(self) -> Object:
        settings = {"wait": self.plan.spec.wait, "seconds": self.plan.spec.deadlines.start}
        return self.revision.gate(self._pods(self.revision.name), "batch_gate", settings)

    def all(self) -> list[Object]:
        return [*self.before(), self.ray_job, self.gate()]

    def _pods(self, revision: str) -> RayPods:
        plan = self.plan
        labels = {**labels_of(plan.name, plan.spec), REVISION: revision}
        pools = [group.pool for group in plan.cluster.groups.values()] if plan.cluster else [plan.engine.pool]
        return RayPods(plan.spec, plan.engine.image, pools, labels, revision)

    def _cluster(self, pods: RayPods) -> Object:
        plan, spec, engine = self.plan, self.plan.spec, self.plan.engine
        if spec.ray_cluster:
            name = RayClusterObjects(plan.cluster).revision.name if plan.cluster else spec.ray_cluster.name
            return {"clusterSelector": {"ray.io/cluster": name}}
        # Only the driver, on the head, touches the data. It asks for GPUs once it has read the input through.
        claims = sorted({claim for location in (spec.input, spec.output) if (claim := claim_of(location))})
        head = with_data_access(cpu_group(replace(pods, mounts=claim_mounts(claims))), spec, spec.patch.head, claims)
        workers = gpu_group(replace(pods, mounts=weights_of(spec.model)[1]), "gpu", engine.pool, engine.worker)
        workers |= {"replicas": 0, "minReplicas": 0, "maxReplicas": spec.replicas * engine.placement.pods}
        return {"rayClusterSpec": cluster_spec(pods, head, [workers]), "shutdownAfterJobFinishes": True}


def _path(location: str) -> str:
    return f"{VOLUMES}/{location.removeprefix('pvc://')}" if claim_of(location) else location
