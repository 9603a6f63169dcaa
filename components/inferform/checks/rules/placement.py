"""What a replica asks of Ray, against what the cluster's pods offer."""

import math
from collections.abc import Iterator

from inferform.checks.bundles import (
    Demand,
    cluster_offers,
    copies_on,
    demand_of,
    eligible_pods,
    offered,
    replicas_that_fit,
    room_for,
    show,
)
from inferform.checks.context import Context
from inferform.checks.executor import at_least, is_certain, older, title_of
from inferform.checks.registry import failure, rule, warning
from inferform.checks.wording import counted, either
from inferform.findings import Finding
from inferform.readers.accelerators import PREFIX, detected_type, offers_accelerator
from inferform.readers.description import Engine, Pod, Workload
from inferform.readers.numbers import count, number

_GROUPS = "https://docs.ray.io/en/latest/ray-core/scheduling/placement-group.html"


def _ray_pods(workload: Workload) -> list[Pod]:
    """Only KubeRay's manifests list every node of the cluster."""
    return workload.pods if workload.ray_cluster else []


def _readable(workload: Workload) -> bool:
    return not any(pod.opaque for pod in workload.pods)


@rule("accelerator-type", Engine, "https://docs.ray.io/en/latest/ray-core/accelerator-types.html")
def accelerator_type(engine: Engine, context: Context) -> Iterator[Finding]:
    """Some pod must advertise the accelerator type that a replica asks for.

    Ray names a node after its GPU's product, with no size: `A100`, never `A100-80G`. A type that no node has leaves
    the replica waiting, with "No available node types can fulfill resource request" in the log. The autoscaler knows
    only the resources that a worker group declares, so it cannot start the first pod of a group that declares none.
    """
    wanted = engine.placement.accelerator_type
    pods = [pod for pod in _ray_pods(engine.workload) if offered(pod, "GPU")]
    if not wanted or not pods:
        return
    resource = PREFIX + wanted.value
    declare = f"declare `{resource}` in the worker group's rayStartParams.resources"
    if possible := [pod for pod in pods if offers_accelerator(pod, wanted.value) is not False]:
        if all(pod.count == 0 < pod.max_count and resource not in pod.ray_resources for pod in possible):
            message = (
                f"{title_of(possible[0])} starts with no pods and does not declare accelerator_type {wanted.value}, "
                "so the autoscaler finds no node type for the replica's placement group"
            )
            yield warning(message, f"remove accelerator_type, or {declare}", wanted.place)
        return
    types = sorted({name for pod in pods for gpu in pod.hardware.gpus if (name := detected_type(gpu))})
    # Ray's name for a card such as an RTX differs by release, so only the card is named.
    cards = sorted({gpu.name for pod in pods for gpu in pod.hardware.gpus if not detected_type(gpu)})
    types = types or ([] if cards else [wanted.value.partition("-")[0]])
    have = f"Ray labels these nodes {either(types)}" if types else f"these nodes have the {either(cards)}"
    renamed = f" (Serve LLM reads {wanted.origin} as that)" if wanted.origin else ""
    usable = [name for name in types if name != wanted.origin]
    yield failure(
        _readable(engine.workload),
        f"no pod offers accelerator_type {wanted.value}{renamed}: {have}, "
        "so the replica's placement group is never scheduled",
        f"set accelerator_type to {either(usable)}, or {declare}" if usable else f"remove it, or {declare}",
        wanted.place,
    )


@rule("placement-infeasible", Engine, _GROUPS)
def placement_infeasible(engine: Engine, context: Context) -> Iterator[Finding]:
    """The cluster's pods must be able to hold one replica's placement group.

    A bundle never spans pods, and `STRICT_PACK` puts all of them in one. Before Ray 2.51, Serve LLM uses `STRICT_PACK`
    unless there are pipeline stages. An infeasible group raises nothing: the deployment "has taken more than 30s to be
    scheduled" for ever.
    """
    if not _ray_pods(engine.workload) or not (demand := demand_of(engine)):
        return
    pods = eligible_pods(engine)
    if replicas_that_fit(demand, pods):
        return
    # The strategy follows from the release unless it was written.
    guessed = demand.strategy == "STRICT_PACK" != engine.placement.strategy and not is_certain(engine.software.ray)
    message, fix = _explain(engine, demand, pods)
    yield failure(_readable(engine.workload) and not guessed, message, fix, engine.placement.place)


def _explain(engine: Engine, demand: Demand, pods: list[Pod]) -> tuple[str, str]:
    never = "so the placement group is never scheduled"
    for bundle in demand.bundles:
        if not room_for(bundle, pods):
            short = [name for name in bundle if not room_for({name: bundle[name]}, pods)] or list(bundle)
            most = {name: max((offered(pod, name) for pod in pods if pod.max_count), default=0) for name in short}
            message = f"no pod can hold the bundle {show(bundle)}: the most that one offers Ray is {show(most)}"
            return f"{message}, {never}", f"give a worker that runs more {' and '.join(short)}, or ask for less"
    gpus, total = demand.total.get("GPU", 0), sum(pod.max_count * offered(pod, "GPU") for pod in pods if pod.max_count)
    if gpus > total:
        return (
            f"one replica needs {counted(gpus, 'GPU')}, which exceeds the available GPUs: the cluster has only "
            f"{counted(total, 'GPU')}, {never}",
            "add workers or raise their nvidia.com/gpu, or lower tensor_parallel_size or pipeline_parallel_size",
        )
    if demand.strategy != "STRICT_PACK":
        message = (
            f"the pods cannot hold all {len(demand.bundles)} bundles, {show(demand.total)}, with {demand.strategy}"
        )
        return f"{message}, {never}", "add workers, enlarge them, or use the strategy PACK"
    largest = max(pods, key=lambda pod: (bool(pod.max_count), offered(pod, "GPU")))
    has = show({name: offered(largest, name) for name in demand.total if offered(largest, name) < math.inf})
    if engine.placement.strategy == "STRICT_PACK":
        cause, other = "STRICT_PACK", "use the strategy PACK"
    elif engine.host == "serve-llm":
        cause = f"STRICT_PACK, which Serve LLM uses in Ray {engine.software.ray and engine.software.ray.value},"
        other = "split with pipeline_parallel_size, or move to Ray 2.51 or newer"
    else:
        cause, other = (
            "Ray Data (as under STRICT_PACK)",
            "set distributed_executor_backend to ray, on Ray 2.51 or newer",
        )
    return (
        f"{cause} needs all of {show(demand.total)} in one pod, but {title_of(largest)} has {has} a pod, {never}",
        f"give one pod all of that, or {other}",
    )


@rule("replicas-infeasible", Workload, _GROUPS)
def replicas_infeasible(workload: Workload, context: Context) -> Iterator[Finding]:
    """The cluster must have room for every replica that has to run.

    A Serve application stays DEPLOYING until each deployment has its minimum of replicas, and until then KubeRay
    creates no Service for it.
    """
    shares: list[tuple[float, int]] = []
    fitting = []
    for engine in workload.engines if _ray_pods(workload) else ():
        if not (demand := demand_of(engine)) or not (fit := replicas_that_fit(demand, eligible_pods(engine))):
            continue
        if fit < engine.min_replicas:
            yield failure(
                engine.application is not None and _readable(workload),
                f"{engine.name} needs {engine.min_replicas} replicas of {show(demand.total)}, but the cluster's pods "
                f"have room for only {fit:g}, so the other placement groups stay pending",
                f"add workers, or ask for {counted(fit, 'replica')}",
                engine.place,
            )
        elif engine.application:
            shares += [(share, engine.min_replicas) for share in demand.gpu_bundles]
            fitting.append(engine)
    total = cluster_offers(workload, "GPU")
    # No two fractions above a half fit on one GPU.
    needed = max(sum(share * times for share, times in shares), sum(times for share, times in shares if share > 0.5))
    if needed > total + 1e-6:
        yield failure(
            _readable(workload)
            and all(engine.place.path and "serveConfigV2" in engine.place.path for engine in fitting),
            f"the replicas of {len(fitting)} models need {counted(needed, 'GPU')} together, but the cluster has only "
            f"{total:g}, so some placement groups stay pending"
            + ("; a fractional bundle must fit within one GPU" if min(shares)[0] < 1 else ""),
            "add GPU workers, or run fewer replicas",
            fitting[-1].place,
        )


@rule("worker-cpus", Engine, "https://docs.ray.io/en/latest/serve/llm/troubleshooting.html")
def worker_cpus(engine: Engine, context: Context) -> Iterator[Finding]:
    """Workers need CPUs for the replica, the ingress and the model's download.

    Under Serve LLM the replica and each ingress replica hold one CPU. Before Ray 2.55 a download task, pinned to the
    replica's node, needs one more. With none free it waits silently after "Running tasks to download model files on
    worker nodes".
    """
    pods, ray = _ray_pods(engine.workload), engine.software.ray
    if engine.host != "serve-llm" or not pods or not (demand := demand_of(engine)):
        return
    if not replicas_that_fit(demand, eligible_pods(engine)):
        return
    replica, ingress = demand.total.get("CPU", 0), _ingress_cpus(engine)
    downloads = older(ray, "2.55") and (at_least(ray, "2.51") or demand.strategy != "STRICT_PACK")
    for pod in engine.pods if downloads else ():
        cpus = offered(pod, "CPU")
        here = max(min(engine.min_replicas, copies_on(pod, {"GPU": demand.total.get("GPU", 0)})), 1)
        held = here * (replica if copies_on(pod, demand.total) else demand.bundles[0].get("CPU", 0))
        if cpus < held + min(ingress, 1) + 1:
            yield failure(
                cpus < demand.bundles[0].get("CPU", 0) + 1 and len(engine.pods) == 1 and is_certain(ray),
                f"{title_of(pod)} offers Ray {counted(cpus, 'CPU')}; the replica and the ingress can leave no CPU for "
                "the download task, which then hangs",
                f"give it more CPUs: at least {counted(max(math.ceil(held + ingress + 1), 4), 'CPU')}",
                pod.cpus.place if pod.cpus else pod.place,
            )
            return
    total = cluster_offers(engine.workload, "CPU")
    if total < (needed := engine.min_replicas * replica + ingress):
        yield failure(
            ingress > 0 and total < replica + 1 and _readable(engine.workload) and _has_stock_ingress(engine),
            f"the replicas and the ingress need {counted(needed, 'CPU')}, but the whole cluster offers Ray "
            f"{counted(total, 'CPU')}, so some of them get no CPU and stay pending",
            f"give the workers more CPUs: at least {counted(math.ceil(needed + 1), 'CPU')} in all",
            next((pod.cpus.place for pod in engine.pods if pod.cpus), engine.place),
        )


def _has_stock_ingress(engine: Engine) -> bool:
    application = engine.application
    if not application or application["deployments"] or "RAY_SERVE_LLM_ENABLE_DIRECT_STREAMING" in engine.env:
        return False
    return (application["import_path"].text or "").startswith("ray.serve.llm")


def _ingress_cpus(engine: Engine) -> float:
    """Before Ray 2.51 there are two ingress replicas for each of the model's."""
    if not engine.application or not engine.config:
        return 1
    ingress, counts = engine.application.at("args", "ingress_deployment_config"), engine.config["experimental_configs"]
    replicas = 2 * max(engine.min_replicas, 1) if older(engine.software.ray, "2.51") else 1
    for given in (counts["num_router_replicas"], counts["num_ingress_replicas"], ingress["num_replicas"]):
        replicas = count(given.value, replicas)
    cpus = number(ingress.at("ray_actor_options", "num_cpus").value)
    return replicas * (1 if cpus is None else cpus)
