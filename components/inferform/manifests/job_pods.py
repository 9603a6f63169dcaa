"""The pods of the Jobs that gate a revision, or submit work to it."""

from inferform.manifests.objects import Object, merge, variable
from inferform.manifests.pods import RUNTIME_PACKAGE, RUNTIME_ROOT, RayPods, beside_pools, patched, pod_template
from inferform.runtime.labels import GATED, REVISION, STEP


def job_template(pods: RayPods, module: str, env: dict[str, str], account: str | None = None) -> Object:
    """A small pod, placed like the head, that runs one module of the runtime."""
    container = {
        "name": "gate",
        "command": ["python", "-u", "-m", f"{RUNTIME_PACKAGE}.{module}"],
        "env": [variable(name, value) for name, value in {"PYTHONPATH": RUNTIME_ROOT, **pods.env, **env}.items()],
        "resources": {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    template = pod_template(pods, container, pods.mounts)
    template["spec"] |= beside_pools(pods) | {"restartPolicy": "Never"}
    template["spec"] |= {"serviceAccountName": account} if account else {"automountServiceAccountToken": False}
    # The head's node has the image already.
    head = {"matchLabels": {**pods.labels, "ray.io/node-type": "head"}}
    near = {"weight": 50, "podAffinityTerm": {"labelSelector": head, "topologyKey": "kubernetes.io/hostname"}}
    template["spec"].setdefault("affinity", {})["podAffinity"] = {
        "preferredDuringSchedulingIgnoredDuringExecution": [near]
    }
    return patched(template, pods.spec.patch.gate)


def gate_template(pods: RayPods, module: str, step: str, env: dict[str, str], account: str) -> Object:
    """The pod of a Job that gates a revision. It knows its Job's name, to write its phases there."""
    template = job_template(pods, module, env, account)
    own_name = {"apiVersion": "v1", "fieldPath": "metadata.labels['batch.kubernetes.io/job-name']"}
    template["spec"]["containers"][0]["env"].append({"name": "INFERFORM_JOB", "valueFrom": {"fieldRef": own_name}})
    return merge(template, {"metadata": {"labels": {REVISION: None, GATED: pods.revision, STEP: step}}})


def job_spec(template: Object) -> Object:
    """One failure is a verdict. A pod that was deleted or evicted is replaced, and the next one carries on.

    Pulumi does not notice a Job that a FailJob rule failed, so the verdict must exceed the backoff limit instead.
    """
    rules = [
        {"action": "Ignore", "onExitCodes": {"containerName": "gate", "operator": "In", "values": [143]}},
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    ]
    return {"backoffLimit": 0, "podFailurePolicy": {"rules": rules}, "template": template}
