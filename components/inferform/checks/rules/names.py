"""Names that Kubernetes or KubeRay refuses."""

import re
from collections.abc import Iterator

from inferform.checks.context import Context
from inferform.checks.registry import error, failure, rule
from inferform.findings import Finding
from inferform.readers.description import Workload
from inferform.readers.environment import known_text

# KubeRay adds suffixes of its own, and the results must fit a 63-character label.
LONGEST = {"RayService": 47, "RayJob": 47, "RayCluster": 53}
# A LeaderWorkerSet's name is also its Service's.
_LABELS = LONGEST | {"LeaderWorkerSet": 63}
_SUBDOMAINS = {"Job": 63, "Model": 40}
# A worker pod's name keeps 50 characters of `<cluster>-<group>`, and KubeRay adds up to 17 to name a cluster.
_POD_PREFIX, _CLUSTER_SUFFIX = 50, 17
_LABEL = re.compile(r"[a-z]([-a-z0-9]*[a-z0-9])?")
_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


def valid_name(name: str, longest: int) -> str:
    """The nearest DNS-1035 label."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).lstrip("-0123456789")[:longest].rstrip("-") or "llm"


@rule(
    "invalid-name",
    Workload,
    "https://github.com/ray-project/kuberay/blob/v1.5.0/ray-operator/controllers/ray/utils/validation.go",
    waivable=False,
)
def invalid_name(workload: Workload, context: Context) -> Iterator[Finding]:
    """A name must be one that Kubernetes and KubeRay accept.

    KubeRay takes at most 47 characters for a RayService or RayJob and 53 for a RayCluster: lower-case letters, digits
    and dashes, starting with a letter. The API server accepts the object all the same, and the operator then leaves
    it with no status and only an event. In a stack, inferform adds a suffix, so less is left for the name.
    A worker group's name becomes part of its pods' names, and KubeAI takes at most 40 characters for a Model.
    """
    name, kind = workload.node["metadata"]["name"].text, workload.kind
    # A template's placeholder is not the name that will be applied.
    if not name or (re.search(r"[$<{]", name) and not context.in_stack):
        return
    longest, pattern = (_LABELS[kind], _LABEL) if kind in _LABELS else (_SUBDOMAINS.get(kind, 253), _SUBDOMAIN)
    yield from _group_names(workload, name)
    if context.in_stack:
        name, longest, kind = workload.name, longest - len(name) + len(workload.name), "workload"
    fix = f"name it {valid_name(name, longest)}"
    if len(name) > longest:
        yield error(f"the {kind}'s name is too long: it has {len(name)} characters, and the most is {longest}", fix)
    elif not pattern.fullmatch(name):
        allowed = "and dashes, starting with a letter (a DNS-1035 label)" if pattern is _LABEL else "dashes and dots"
        yield error(
            f"{name!r} is an invalid name for a {kind}, which takes only lowercase letters, digits {allowed}", fix
        )


def _group_names(workload: Workload, name: str) -> Iterator[Finding]:
    for group in workload.ray_cluster["workerGroupSpecs"] if workload.ray_cluster else ():
        text = known_text(group["groupName"]) or ""
        if bad := re.search(r"[^A-Za-z0-9.-]", text):
            yield failure(
                len(name) + _CLUSTER_SUFFIX + 1 + bad.start() < _POD_PREFIX,
                f"the groupName {text!r} gives its pods an invalid name, which takes no {bad[0]!r}",
                f"name it {valid_name(text, 63)}",
                group["groupName"].place,
            )
