"""Reads a workload's rendered objects back, and lays over them what its plan knows better."""

import re
from dataclasses import replace
from typing import Any

from packaging.version import InvalidVersion, Version

from inferform.catalog.images import infer_image
from inferform.checks.declared import Declared
from inferform.findings import Finding, Place
from inferform.manifests.cluster import RayClusterObjects
from inferform.manifests.job import JobObjects
from inferform.manifests.objects import Object
from inferform.manifests.service import ServiceObjects
from inferform.plan.job import JobPlan
from inferform.plan.pools import PoolPlan
from inferform.plan.service import ServicePlan
from inferform.readers.description import Description, Fact, Pod, Software, Variable
from inferform.readers.objects import read_objects
from inferform.spec.workload import Patches

# Parts of a rendered object's path, and the field that each comes from. The first match decides.
_FIELDS = [
    (re.compile(pattern), field)
    for pattern, field in (
        (r"engine_kwargs\.(.+)", r"engine.\1"),
        (r"model_loading_config|model_source", "model"),
        (r"placement_group_config", "parallelism"),
        (r"headGroupSpec.*\.(resources|nodeSelector|tolerations)", r"head.\1"),
        (r"workerGroupSpecs.*\.(resources|volumes|rayStartParams)", "resources"),
        (r"workerGroupSpecs.*\.(nodeSelector|tolerations)", "pool"),
        (r"\.image$", "image"),
    )
]


def describe(workload: Declared) -> Description:
    """Of the workload alone: a Ray cluster that a job shares is judged in its own turn."""
    patched = workload.plan.spec.patch != Patches()
    try:
        objects = _render(workload)
    except (AttributeError, LookupError, TypeError):
        if not patched:
            raise
        objects = [{}]
    description = read_objects(objects)
    description.workloads = [read for read in description.workloads if read.node.value is objects[0]]
    if patched and not description.workloads:
        message = "the patch removes a block that inferform needs, or replaces it with a value of another type"
        fix = "patch maps with maps and lists with lists, as `inferform render` shows them without the patch"
        description.findings.append(Finding("invalid-value", "error", message, fix, workload.at("patch")))
    for read in description.workloads:
        read.name, read.place = workload.plan.name, workload.place
        for pod in read.pods:
            _overlay_pod(pod, workload)
        if not (plan := workload.engine):
            continue
        for engine in read.engines:
            engine.name, engine.place = workload.plan.name, workload.place
            engine.model = Fact(plan.model.spec.source, workload.at("model"))
            engine.software = _software(engine.software, workload)
            engine.gpus = (Fact(plan.pool.gpu, workload.at("pool"), f"pool {plan.pool.name}"),)
            engine.env = _variables(engine.env, workload)
    return description


def stack_place(place: Place, workload: Declared) -> Place:
    """Where the stack declares what is at this place of a rendered object."""
    path = place.path or ""
    if path.startswith((workload.path, "pools.")):
        return place
    field = next((match.expand(field) for pattern, field in _FIELDS if (match := pattern.search(path))), None)
    size = re.fullmatch(r"engine\.((tensor|pipeline|data)_parallel_size)", field or "")
    if size and size[1] not in getattr(workload.plan.spec, "engine", ()):
        field = f"parallelism.{size[2]}"
    return workload.at(field) if field else workload.place


def _render(workload: Declared) -> list[Object]:
    plan = workload.plan
    if isinstance(plan, ServicePlan):
        return [ServiceObjects(replace(plan, prefill=None)).ray_service]  # Each role is judged in its own turn.
    if not isinstance(plan, JobPlan):
        return [RayClusterObjects(plan).ray_cluster]
    job = JobObjects(plan)
    return [job.ray_job, job.record(), *([RayClusterObjects(plan.cluster).ray_cluster] if plan.cluster else [])]


def _overlay_pod(pod: Pod, workload: Declared) -> None:
    pod.software, pod.env = _software(pod.software, workload), _variables(pod.env, workload)
    pools = [pool for pool, *_ in workload.workers] or ([workload.engine.pool] if workload.engine else [])
    selector = pod.spec["nodeSelector"].value or {}
    if pod.gpus and (pool := next((pool for pool in pools if _selects(selector, pool, len(pools))), None)):
        place = workload.places.of(f"pools.{pool.name}.driver")
        driver = Fact(pool.driver, place, f"pool {pool.name}") if pool.driver else None
        pod.hardware = replace(pod.hardware, gpus=(pool.gpu,), driver=driver)


def _selects(selector: Any, pool: PoolPlan, pools: int) -> bool:
    return pools == 1 or selector == pool.node_selector


def _software(read: Software, workload: Declared) -> Software:
    """A digest says nothing of what is inside. What a patch changes, image or packages, stays as it was read."""
    image = workload.image
    if read.image not in (image.pinned, None):
        return read
    spec, inferred = workload.plan.spec, infer_image(image.reference)
    place, origin = workload.at("vllm" if spec.vllm and not spec.image else "image"), f"the image {image.reference}"
    facts: dict[str, Any] = {part: Fact(text, place, origin) for part, text in image.versions.items()}
    for part in facts.keys() & {"ray", "vllm"}:
        try:
            facts[part] = replace(facts[part], value=Version(image.versions[part]))
        except InvalidVersion:
            facts[part] = None
    if read.vllm_from_pip:
        facts.pop("vllm", None)
    has: dict[str, Any] = {"has_ray": bool(facts.get("ray")) or inferred.has_ray, "has_wget": inferred.has_wget}
    has["has_vllm"] = bool(facts.get("vllm")) or read.has_vllm or inferred.has_vllm
    return replace(read, image=image.reference, place=place, **facts, **has)


def _variables(read: dict[str, Variable], workload: Declared) -> dict[str, Variable]:
    declared = workload.plan.spec.env.keys() & read.keys()
    return read | {name: replace(read[name], place=workload.at(f"env.{name}")) for name in declared}
