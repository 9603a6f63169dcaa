"""The pod in which a vLLM command runs: its GPUs, and its place in a Ray cluster."""

from collections.abc import Iterator

from inferform.catalog.images import infer_image
from inferform.checks.context import Context
from inferform.checks.executor import (
    NO_IMPLICIT_RAY,
    RAY_EXECUTOR_V2,
    at_least,
    executor_of,
    is_certain,
    older,
    title_of,
)
from inferform.checks.registry import error, failure, rule, warning
from inferform.checks.wording import counted
from inferform.findings import Finding
from inferform.readers.description import Engine, Pod
from inferform.readers.numbers import count

_DISTRIBUTED = "https://docs.vllm.ai/en/latest/serving/parallelism_scaling.html"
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
    if driver.gpus == 0 and (others or driver.software.stock):
        # Where NVIDIA's is the default container runtime, a pod on a GPU node sees GPUs that it did not ask for.
        certain = bool(others) and driver.role in ("head", "leader") and not driver.hardware.gpu_label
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
    driver, workload, executor = engine.driver, engine.workload, executor_of(engine)
    if not driver or not driver.gpus or not engine.ranks or not _needs_gpus(engine, driver):
        return
    given = engine.arguments.keys()
    local_dp = count(engine.value("data_parallel_size"), 1) if not _REMOTE_RANKS & given else 1
    ranks = engine.ranks * (count(engine.value("data_parallel_size_local"), local_dp) or 1)
    nodes = count(engine.value("nnodes"), 1) or 1
    sizes = [name for name in ("tensor", "pipeline", "data") if count(engine.value(f"{name}_parallel_size"), 1) > 1]
    split = " x ".join(f"{name}_parallel_size {engine.value(f'{name}_parallel_size')}" for name in sizes)
    place = engine.place_of(*(f"{name}_parallel_size" for name in sizes))
    if ranks <= driver.gpus * nodes or executor not in ("ray", "mp", "uni", None):
        return
    if "RAY_ADDRESS" in engine.env and not driver.runs_ray:
        return
    pods = [pod for pod in workload.pods if pod.max_count]
    total = sum((pod.gpus or 0) * pod.max_count for pod in pods)
    closed = workload.kind == "LeaderWorkerSet" or bool(workload.ray_cluster)
    on_ray = executor != "mp" and (driver.runs_ray or driver.opaque)
    if not on_ray:
        by_default = "distributed_executor_backend" not in given and at_least(engine.software.vllm, NO_IMPLICIT_RAY)
        fix = f"request {ranks // nodes} GPUs for the container, or lower the parallel sizes"
        if driver.runs_ray and total >= ranks:
            fix = f"set {context.wording(engine).set(distributed_executor_backend='ray')} to use the other pods' GPUs"
        yield failure(
            engine.arguments_complete and (not driver.runs_ray or not by_default or is_certain(engine.software.vllm)),
            f"{split} needs {counted(ranks, 'GPU')}, more than the available GPUs: {title_of(driver)} has "
            f"{driver.gpus:g}" + (f" on each of {nodes} nodes" if nodes > 1 else " and the executor stays within it"),
            fix,
            place,
        )
    elif closed and total < ranks and all(pod.gpus is not None for pod in pods):
        yield error(
            f"{split} needs {counted(ranks, 'GPU')}, but all the pods together have only {total:g}, "
            "so its placement group is never scheduled",
            "add pods or GPUs, or lower the parallel sizes",
            place,
        )
