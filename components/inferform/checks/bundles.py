"""The placement group that a replica asks Ray for, and how many of them a cluster's pods can hold."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inferform.checks.executor import at_least, executor_of, older
from inferform.readers.accelerators import PREFIX, offers_accelerator
from inferform.readers.description import UNKNOWN, Engine, Pod, Workload

Bundle = dict[str, float]
_DETECTED = ("CPU", "GPU", "memory", "object_store_memory")
_MOST_BUNDLES = 1024


@dataclass(frozen=True)
class Demand:
    bundles: tuple[Bundle, ...]
    strategy: str

    @property
    def total(self) -> Bundle:
        return add(self.bundles)

    @property
    def gpu_bundles(self) -> list[float]:
        return [bundle["GPU"] for bundle in self.bundles if bundle.get("GPU")]


def add(bundles: Iterable[Bundle]) -> Bundle:
    total: Counter[str] = Counter()
    for bundle in bundles:
        total.update(bundle)
    return {name: amount for name, amount in total.items() if amount}


def show(bundle: Bundle) -> str:
    return "{" + ", ".join(f"{name}: {amount:g}" for name, amount in bundle.items()) + "}"


def demand_of(engine: Engine) -> Demand | None:
    """None for an engine that Ray does not place, that has no GPUs, or whose bundles are not known."""
    placement, config = engine.placement, engine.config
    elsewhere = any(pod.hardware.other_accelerator for pod in engine.workload.pods)
    elsewhere |= config is not None and bool(config["use_cpu"].value or config["accelerator_config"])
    if (
        elsewhere
        or not engine.ranks
        or engine.ranks > _MOST_BUNDLES
        or any(UNKNOWN in one for one in placement.bundles)
    ):
        return None
    if engine.host == "serve-llm":
        return _serve_llm(engine, engine.ranks)
    if engine.host == "data-llm":
        return _data_llm(engine, engine.ranks)
    if engine.host != "serve-app":
        return None
    if placement.bundles:
        return Demand(placement.bundles, placement.strategy or "PACK")
    actor = add([{"CPU": placement.actor_cpus or 0, "GPU": placement.actor_gpus or 0}])
    return Demand((actor,), "PACK") if actor else None


def _serve_llm(engine: Engine, ranks: int) -> Demand:
    placement, ray = engine.placement, engine.software.ray
    actor = {"CPU": 1 if placement.actor_cpus is None else placement.actor_cpus, "GPU": placement.actor_gpus or 0}
    bundles = placement.bundles or ({"GPU": 1.0},) * ranks
    if at_least(ray, "2.51") and older(ray, "2.55"):
        # In these releases a bundle that does not mention GPUs gets one.
        bundles = tuple({"GPU": 1.0} | bundle for bundle in bundles)
    strict = older(ray, "2.51") and engine.value("pipeline_parallel_size") in (None, 1, "1")
    strategy = "STRICT_PACK" if strict else placement.strategy or "PACK"
    if older(ray, "2.50"):
        return Demand((add([actor]), *bundles), strategy)
    return Demand((add([actor, bundles[0]]), *bundles[1:]), strategy)


def _data_llm(engine: Engine, ranks: int) -> Demand:
    placement, executor = engine.placement, executor_of(engine)
    if executor not in ("ray", None):
        # One actor holds them all.
        return Demand(placement.bundles or ({"GPU": 1.0},) * ranks, "STRICT_PACK")
    strict = older(engine.software.ray, "2.51")
    bundles = placement.bundles or ({"GPU": 1.0, "CPU": 1.0 if executor else 0.0},) * ranks
    return Demand(bundles, "STRICT_PACK" if strict else placement.strategy or "PACK")


def offered(pod: Pod, resource: str) -> float:
    """Infinite where it is not known."""
    if resource.startswith(PREFIX):
        return 0 if offers_accelerator(pod, resource.removeprefix(PREFIX)) is False else math.inf
    open_ended = resource in _DETECTED or resource.startswith("node:") or UNKNOWN in pod.ray_resources
    return pod.ray_resources.get(resource, math.inf if open_ended else 0)


def cluster_offers(workload: Workload, resource: str) -> float:
    """At its largest. Only KubeRay's manifests list every node, so any other cluster may offer any amount."""
    if not workload.ray_cluster or not workload.pods:
        return math.inf
    return sum(pod.max_count * offered(pod, resource) for pod in workload.pods if pod.max_count)


def copies_on(pod: Pod, bundle: Bundle) -> float:
    """Fractions of a GPU never combine across two GPUs."""
    copies = math.inf
    for resource, amount in bundle.items():
        if amount and (available := offered(pod, resource)) < math.inf:
            whole = resource == "GPU" and amount < 1
            copies = min(copies, available * ((1 + 1e-9) // amount) if whole else (available + 1e-9) // amount)
    return copies


def room_for(bundle: Bundle, pods: Sequence[Pod]) -> float:
    return sum(pod.max_count * copies_on(pod, bundle) for pod in pods if pod.max_count)


def replicas_that_fit(demand: Demand, pods: Sequence[Pod]) -> float:
    """An upper bound, so that zero is certain."""
    if demand.strategy == "STRICT_PACK":
        return room_for(demand.total, pods)
    distinct = {tuple(bundle.items()): bundle for bundle in demand.bundles}.values()
    fit = math.inf
    for bundle in [*distinct, *({"GPU": share} for share in set(demand.gpu_bundles))]:
        alike = sum(all(other.get(name, 0) >= bundle[name] for name in bundle) for other in demand.bundles)
        if demand.strategy == "STRICT_SPREAD" and sum(pod.max_count for pod in pods if copies_on(pod, bundle)) < alike:
            return 0
        if (room := room_for(bundle, pods)) < math.inf:
            fit = min(fit, room // alike)
    return fit


def eligible_pods(engine: Engine) -> list[Pod]:
    """Those that an accelerator type does not rule out. If it rules out all of them, another rule says so."""
    pods, wanted = engine.workload.pods, engine.placement.accelerator_type
    ruled_out = [pod for pod in engine.workload.pods if wanted and offers_accelerator(pod, wanted.value) is False]
    kept = [pod for pod in pods if pod not in ruled_out or not offered(pod, "GPU")]
    return kept if any(offered(pod, "GPU") for pod in kept) else pods
