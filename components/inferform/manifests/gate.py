"""The gate's Jobs, and the little that they are allowed to do."""

import json
from collections.abc import Sequence

from inferform.manifests.job_pods import gate_template, job_spec
from inferform.manifests.objects import Object, labels_of, make
from inferform.manifests.ranks import rank_settings
from inferform.manifests.ray_service import service_pods
from inferform.plan.service import ServicePlan
from inferform.runtime.labels import GATED, STEP


def gate_name(plan: ServicePlan) -> str:
    """Of the ledger, the token, the account and its role."""
    return f"{plan.name}-gate"


def role_rules(plan: ServicePlan, revisions: Sequence[str]) -> list[Object]:
    """The gate can change this service's own objects, by name, and read no Secret."""

    def rule(group: str, resources: list[str], verbs: list[str], names: Sequence[str] = ()) -> Object:
        return {"apiGroups": [group], "resources": resources, "verbs": verbs} | (
            {"resourceNames": sorted(names)} if names else {}
        )

    return [
        rule("ray.io", ["rayservices"], ["get", "create", "patch", "delete"], revisions),
        rule("", ["configmaps"], ["get", "patch", "delete"], revisions),
        rule("", ["configmaps"], ["get", "patch"], [gate_name(plan)]),
        rule("", ["services"], ["get", "patch"], [plan.name]),
        rule("", ["pods", "events"], ["list"]),
        rule("", ["pods/log"], ["get"]),
        # To write its phases and its report on its own Job, whose name is not known beforehand.
        rule("batch", ["jobs"], ["patch"]),
    ]


def gate_job(plan: ServicePlan, revision: str, step: str) -> Object:
    settings = json.dumps(_settings(plan, revision), sort_keys=True)
    env = {"INFERFORM_STEP": step, "INFERFORM_SETTINGS": settings}
    template = gate_template(service_pods(plan, revision), "gate", step, env, gate_name(plan))
    labels = {**labels_of(plan.name, plan.spec), GATED: revision, STEP: step}
    annotations = {"pulumi.com/skipAwait" if step == "expire" else "pulumi.com/replaceUnready": "true"}
    metadata = {"namespace": plan.namespace, "labels": labels, "annotations": annotations}
    return make("batch/v1", "Job", metadata, plan.spec, spec=job_spec(template))


def _settings(plan: ServicePlan, revision: str) -> Object:
    """No replica count is here: the Jobs read those from the RayService, so that scaling runs no gate."""
    spec, engine = plan.spec, plan.engine
    image, model = engine.image, engine.model
    probe = spec.probe.model_dump() | rank_settings(engine.pool.gpu, image, engine.placement.gpus)
    probe |= {
        "kind": plan.kind,
        "model": spec.model.served_name,
        "adapters": sorted(plan.adapters),
        **{name: engine.arguments.get(name) for name in ("max_model_len", "max_num_batched_tokens")},
    }
    facts = {
        "image": {"reference": image.reference, "digest": image.digest, "architecture": image.architecture},
        "model": {"source": model.spec.source, "revision": model.spec.revision, "commit": model.facts.commit},
        "adapters": {
            name: {"source": adapter.spec.source, "revision": adapter.spec.revision, "commit": adapter.facts.commit}
            for name, adapter in plan.adapters.items()
        },
        "gpu": engine.pool.gpu.name,
        "arguments": engine.arguments,
    }
    return {
        "service": plan.name,
        "revision": revision,
        "strategy": spec.rollout.strategy,
        "keep_previous": spec.rollout.keep_previous,
        "deadlines": spec.rollout.deadlines.model_dump(),
        "pool_grows": engine.pool.provisioned,
        "pool_replicas": engine.placement.replicas_on(engine.pool),
        "probe": probe,
        "facts": facts,
    }
