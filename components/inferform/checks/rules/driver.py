"""The pod in which a vLLM command runs: its GPUs, and its place in a Ray cluster."""

import math
from collections.abc import Iterator

from inferform.catalog.images import infer_image
from inferform.checks.bundles import cluster_offers
from inferform.checks.context import Context
from inferform.checks.executor import (
    NO_IMPLICIT_RAY,
    RAY_EXECUTOR_V2,
    executor_of,
    is_certain,
    older,
    title_of,
)
from inferform.checks.registry import error, failure, rule, warning
from inferform.checks.wording import counted, either
from inferform.findings import Finding
from inferform.readers.description import Engine, Pod, Workload
from inferform.readers.numbers import count

_DISTRIBUTED = "https://docs.vllm.ai/en/latest/serving/parallelism_scaling.html"
_SIZES = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size")
# With any of these, some data-parallel ranks run in other pods.
_REMOTE_RANKS = {"data_parallel_rank", "data_parallel_start_rank", "data_parallel_address", "headless"}


def _wants_ray(engine: Engine) -> bool:
    driver = engine.driver
    short = driver is not None and driver.gpus is not None and driver.gpus < (engine.ranks or 1)
    executor = executor_of(engine)
    return executor == "ray" or (short and not {"distributed_executor_backend", "nnodes"} & engine.arguments.keys())


@rule("ray-address", Engine, "https://github.com/vllm-project/vllm/blob/v0.8.5/vllm/executor/ray_utils.py")
def ray_address(engine: Engine, context: Context) -> Iterator[Finding]:
    """vLLM can drive a Ray cluster only from one of its nodes.

    `RAY_ADDRESS` tells a driver which cluster to join, but it attaches through the raylet of its own pod. With none
    there, it fails on `node_ip_address.json` or the raylet's socket. A `ray://` address goes through Ray Client, where
    the driver has no node at all.
    """
    driver, address = engine.driver, engine.env.get("RAY_ADDRESS")
    if not driver or not address or address.value in ("", "local"):
        return
    shown = f"RAY_ADDRESS ({address.value})" if address.value and "@" not in address.value else "RAY_ADDRESS"
    fix = "run vLLM in a pod of the Ray cluster, as a RayService does, or remove RAY_ADDRESS"
    if (address.value or "").startswith("ray://"):
        cause = f"{shown} is a ray:// address, and vLLM cannot place its workers through Ray Client"
        certain = True
    elif not driver.runs_ray:
        cause = f"{shown} points vLLM at a Ray cluster, but its pod never runs `ray start` and so is not a Ray node"
        own_entrypoint = engine.command_line is not None and not engine.command_line.command.certain
        certain = not (driver.opaque or driver.host_network or own_entrypoint or address.value is None)
    else:
        return
    if _wants_ray(engine):
        yield failure(certain, cause, fix, address.place)
    else:
        yield warning(f"{cause}; with these arguments it uses only its own pod's GPUs", fix, address.place)


@rule("driver-without-gpu", Engine, _DISTRIBUTED)
def driver_without_gpu(engine: Engine, context: Context) -> Iterator[Finding]:
    """The pod that runs `vllm serve` needs a GPU, even when Ray's workers are elsewhere.

    vLLM picks its platform from the local devices, and stops with "Failed to infer device type". A RayJob's
    entrypoint runs on the head unless it reserves resources.
    """
    driver = engine.driver
    if not driver or not _needs_gpus(engine, driver):
        return
    others = [pod for pod in engine.workload.pods if pod.gpus and pod is not driver]
    if driver.gpus == 0 and (others or driver.software.cuda or driver.software.known_family):
        # Where NVIDIA's is the default container runtime, a pod on a GPU node sees GPUs that it did not ask for.
        certain = bool(others) and driver.role in ("head", "leader") and not driver.hardware.gpu_label
        # GKE mounts the driver only into containers that request a GPU.
        certain |= bool(driver.hardware.gke_label) and driver.software.known_family
        elsewhere = "use Ray Serve LLM, which starts the engine on a GPU worker, or " if others else ""
        yield failure(
            certain,
            f"vLLM runs on {title_of(driver)}, which has no GPU, so it fails to infer device type",
            f"{elsewhere}request nvidia.com/gpu for this container",
            engine.place,
        )
    elif (
        driver.gpus
        and driver.ray_resources.get("GPU") == 0
        and executor_of(engine) == "ray"
        and older(engine.software.vllm, RAY_EXECUTOR_V2)
    ):
        yield failure(
            is_certain(engine.software.vllm),
            f"{title_of(driver)} offers Ray 0 GPUs, but vLLM puts its first rank on the node that it runs on, "
            "and fails with 'Current node has no GPU available'",
            "remove num-gpus from its rayStartParams",
            engine.place,
        )


def _needs_gpus(engine: Engine, driver: Pod) -> bool:
    image = infer_image(driver.software.image or "")
    on_cpu = engine.value("device") == "cpu" or any(name.startswith("VLLM_CPU_") for name in engine.env)
    on_cpu |= bool(image.cpu_only and not engine.software.vllm_from_pip)
    return not on_cpu and engine.value("data_parallel_size_local") != 0 and not driver.hardware.other_accelerator


@rule("too-few-gpus", Engine, _DISTRIBUTED)
def too_few_gpus(engine: Engine, context: Context) -> Iterator[Finding]:
    """Every rank needs a GPU that its executor can reach.

    Without Ray or `--nnodes`, all of them must be in one pod. Up to 0.11.0 vLLM turned to Ray by itself when they were
    not; later releases stop with "World size is larger than the number of available GPUs".
    """
    if not engine.ranks:
        return
    driver, workload, executor, wording = engine.driver, engine.workload, executor_of(engine), context.wording(engine)
    sizes = {name: size for name in _SIZES if (size := count(engine.value(name), 1)) > 1}
    needs = " x ".join(f"{name} {size}" for name, size in sizes.items()) or "the engine"
    lower = f", or lower {either(map(wording.name, sizes))}" if sizes else ""
    ranks, nodes = _local_ranks(engine) if driver else engine.ranks, count(engine.value("nnodes"), 1) or 1
    needs += f" needs {counted(ranks, 'GPU')}, a world size that exceeds the available GPUs"
    total = _total_gpus(workload)
    if driver:
        joins_elsewhere = "RAY_ADDRESS" in engine.env and not driver.runs_ray and executor != "mp"
        if not driver.gpus or ranks <= driver.gpus * nodes or joins_elsewhere or executor == "external_launcher":
            return
        if executor == "mp" or not (driver.runs_ray or driver.opaque):
            by_default = "distributed_executor_backend" not in engine.arguments
            fix = f"request {-(-ranks // nodes)} of nvidia.com/gpu for the container{lower}"
            if driver.runs_ray and total >= ranks:
                fix = f"set {wording.set(distributed_executor_backend='ray')} to use the other pods' GPUs"
                if engine.value("async_scheduling") is True and older(engine.software.vllm, NO_IMPLICIT_RAY):
                    fix = f"remove {wording.name('async_scheduling')}, with which this release does not use Ray"
            where = f"on each of {nodes} nodes" if nodes > 1 else "and no Ray executor reaches another pod's"
            yield failure(
                engine.arguments_complete
                and not (driver.runs_ray and by_default and not is_certain(engine.software.vllm)),
                f"{needs}: {title_of(driver)} has only {counted(driver.gpus, 'GPU')} {where}",
                fix,
                engine.place_of(*sizes),
            )
            return
    # The bundles of the other hosts are another rule's.
    elif engine.host in ("serve-llm", "data-llm") or engine.placement.bundles or not total:
        return
    if total < ranks:
        yield error(
            f"{needs}: all the pods have only {counted(total, 'GPU')}, so its placement group is never scheduled",
            f"add pods or raise their nvidia.com/gpu{lower}",
            engine.place_of(*sizes),
        )


def _local_ranks(engine: Engine) -> int:
    """With data parallelism, those that this command starts."""
    here = 1 if _REMOTE_RANKS & engine.arguments.keys() else count(engine.value("data_parallel_size"), 1)
    return (engine.ranks or 1) * count(engine.value("data_parallel_size_local"), here)


def _total_gpus(workload: Workload) -> float:
    """Infinite where other pods may join."""
    if workload.kind != "LeaderWorkerSet":
        return cluster_offers(workload, "GPU")
    return sum(math.inf if pod.gpus is None else pod.gpus * pod.count for pod in workload.pods)
