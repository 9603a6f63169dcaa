"""The values of KubeRay's Helm chart."""

from inferform.manifests.objects import Object, merge, without_empty
from inferform.spec.operator import OperatorSpec


def chart_values(spec: OperatorSpec) -> Object:
    values = {
        "image": _image(spec.image) if spec.image else None,
        "imagePullSecrets": [{"name": name} for name in spec.pull_secrets],
        "nodeSelector": spec.node_selector,
        "tolerations": [toleration.model_dump(exclude_none=True) for toleration in spec.tolerations],
    }
    return merge(without_empty(values), spec.values)


def watches_every_namespace(spec: OperatorSpec) -> bool:
    return not (spec.values.get("singleNamespaceInstall") or spec.values.get("watchNamespace"))


def _image(reference: str) -> Object:
    """The chart joins `repository` and `tag` with a colon, and has no value for a digest."""
    if ":" not in reference.rpartition("/")[2]:
        return {"repository": reference}
    # With a digest this splits inside it, at `@sha256:`, and the chart's colon puts it back together.
    repository, _, tag = reference.rpartition(":")
    return {"repository": repository, "tag": tag}
