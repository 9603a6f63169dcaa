"""Whether vLLM's ranks can get at the GPUs of a replica's placement group."""

from collections.abc import Iterator

from inferform.checks.bundles import cluster_offers, copies_on, demand_of
from inferform.checks.context import Context
from inferform.checks.executor import at_least, executor_of, is_certain, older, ranks_are_known, title_of
from inferform.checks.registry import error, failure, rule
from inferform.checks.wording import counted
from inferform.findings import Finding
from inferform.readers.description import Engine, Workload
from inferform.readers.numbers import count, number

_EXECUTOR = "https://github.com/vllm-project/vllm/blob/v0.7.3/vllm/executor/ray_distributed_executor.py"
_PER_WORKER = "VLLM_RAY_PER_WORKER_GPUS"


@rule("replica-without-gpu", Engine, "https://github.com/ray-project/ray/issues/51242")
def replica_without_gpu(engine: Engine, context: Context) -> Iterator[Finding]:
    """A replica that runs the model in its own process must hold the GPUs itself.

    Ray hides from an actor every GPU that it did not ask for. Unless vLLM starts Ray workers, the engine then stops
    with "No CUDA GPUs are available". vLLM 0.7.0 to 0.7.2 never start them for one rank, whatever backend is set.
    """
    placement, ranks, executor = engine.placement, engine.ranks or 1, executor_of(engine)
    if engine.host != "serve-app" or not (demand := demand_of(engine)) or not ranks_are_known(engine):
        return
    if executor == "ray" or "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES" in engine.env:
        return
    held = demand.bundles[0].get("GPU", 0) if placement.actor_gpus is None else placement.actor_gpus
    in_process = executor in ("uni", "mp")
    # Older wrappers force Ray workers in code, and releases before 0.7 always honour that.
    likely = ranks == 1 and not older(engine.software.vllm, "0.7")
    if (held == 0 or 1 <= held < ranks) and (in_process or likely):
        where = "sits in a first bundle with no GPU" if placement.bundles and not demand.bundles[0].get("GPU") else None
        unless = "" if in_process else ", unless its code sets distributed_executor_backend to ray"
        yield failure(
            in_process and ("distributed_executor_backend" in engine.arguments or is_certain(engine.software.vllm)),
            f"the replica actor {where or 'holds ' + counted(held, 'GPU')}, but vLLM runs {counted(ranks, 'rank')} "
            f"inside it and fails with 'No CUDA GPUs are available'{unless}",
            f"set ray_actor_options.num_gpus to {ranks}, and give the first bundle as many; or use Ray Serve LLM",
            placement.place,
        )


@rule("replica-off-gpu-node", Engine, _EXECUTOR)
def replica_off_gpu_node(engine: Engine, context: Context) -> Iterator[Finding]:
    """A replica actor that holds no GPU must still land on a pod that has one.

    vLLM needs a GPU on its driver's node, and otherwise stops with "Ray does not allocate any GPUs on the driver node"
    or "Failed to infer device type". Nothing keeps a CPU-only actor off the head unless the head offers no CPUs, or
    its bundles are packed together.
    """
    demand = demand_of(engine) if engine.host == "serve-app" else None
    if not demand or "GPU" in demand.bundles[0] or not engine.pods or engine.placement.accelerator_type:
        return
    if executor_of(engine) in ("uni", "mp") or (engine.placement.bundles and demand.strategy.endswith("PACK")):
        return
    for pod in engine.workload.pods:
        if pod.max_count and pod.gpus == 0 and copies_on(pod, demand.bundles[0]):
            yield failure(
                demand.strategy == "STRICT_SPREAD" and older(engine.software.vllm, "0.8"),
                f"the replica actor asks for no GPU, so Ray can put it on {title_of(pod)}, where vLLM's driver has "
                "no GPU and fails to infer device type",
                'set `num-cpus: "0"` in that group\'s rayStartParams, or use bundles with STRICT_PACK',
                engine.placement.place,
            )
            return


@rule("placement-deadlock", Engine, _EXECUTOR)
def placement_deadlock(engine: Engine, context: Context) -> Iterator[Finding]:
    """A replica that starts Ray workers must leave them their GPUs.

    vLLM's Ray executor starts one worker in each GPU bundle. If the replica actor already holds the first bundle's
    GPU, that worker waits for ever, and nothing is logged. With `data_parallel_backend: ray`, vLLM asks for placement
    groups of its own beside the replica's, and stops with "Not enough resources to allocate".
    """
    placement, ranks, executor = engine.placement, engine.ranks or 1, executor_of(engine)
    held = placement.actor_gpus or 0
    copies = count(engine.value("data_parallel_size"), 1) if engine.value("data_parallel_backend") == "ray" else 1
    total = cluster_offers(engine.workload, "GPU")
    if engine.host == "serve-llm" and copies > 1 and not placement.bundles and ranks <= total < ranks * (copies + 1):
        builder = engine.application["import_path"].text if engine.application else None
        yield failure(
            (builder or "").endswith("build_openai_app"),
            f"the replica's placement group holds {ranks} of the cluster's {counted(total, 'GPU')}, and with "
            f"data_parallel_backend ray vLLM asks for {ranks * copies} more for data_parallel_size {copies}",
            f"remove both data_parallel arguments, and run {copies} replicas",
            engine.place_of("data_parallel_backend"),
        )
    # An actor that holds too few GPUs to run the ranks itself can only use Ray.
    if not held or engine.host == "serve-llm" or not (executor == "ray" or (executor is None and ranks > max(held, 1))):
        return
    share = number(engine.setting(_PER_WORKER)) or 1
    if placement.bundles:
        if "VLLM_RAY_BUNDLE_INDICES" not in engine.env and placement.bundles[0].get("GPU", 0) - held < share - 1e-9:
            yield error(
                f"the replica actor holds {counted(held, 'GPU')} of the first bundle, where vLLM also starts one of "
                f"its {counted(ranks, 'Ray worker')}: the placement group deadlocks",
                "put the replica in an extra first bundle with only CPUs, and remove its num_gpus",
                placement.place,
            )
    elif ranks <= total < ranks + held:
        holder = "the job's entrypoint" if engine.command_line else "the replica actor"
        yield error(
            f"{holder} holds {held:g} of the cluster's {counted(total, 'GPU')}, and vLLM then asks for a placement "
            f"group of {ranks} more: a deadlock",
            "reserve only CPUs for it; vLLM's Ray workers take the GPUs",
            placement.place,
        )


@rule("gpu-bundles", Engine, "https://github.com/vllm-project/vllm/blob/v0.11.0/vllm/executor/ray_utils.py")
def gpu_bundles(engine: Engine, context: Context) -> Iterator[Finding]:
    """vLLM's Ray executor needs one GPU bundle for each rank, each of at most one GPU.

    It refuses anything else with "Placement group bundle cannot have more than 1 GPU" or "The number of required GPUs
    exceeds the total number of available GPUs in the placement group". A worker asks for a whole GPU unless
    `VLLM_RAY_PER_WORKER_GPUS` says otherwise; Serve LLM sets that by itself from Ray 2.53.
    """
    placement, ranks, executor, ray = engine.placement, engine.ranks or 1, executor_of(engine), engine.software.ray
    demand = demand_of(engine)
    if not demand or not (placement.bundles or (engine.host == "serve-llm" and placement.actor_gpus)):
        return
    shares = demand.gpu_bundles
    if broken := [share for share in shares if share > 1 and share % 1]:
        yield error(
            f"a bundle asks for {broken[0]:g} GPUs, but above 1 Ray takes only whole numbers",
            "round it",
            placement.place,
        )
    cannot_run_locally = engine.host == "serve-app" and ranks > max(demand.bundles[0].get("GPU", 0), 1)
    if not shares or not (executor == "ray" or (executor is None and cannot_run_locally)):
        return
    # Before 0.8.2, vLLM does not look at a placement group that it is handed.
    checked = engine.host == "serve-app" or not older(engine.software.vllm, "0.8.2")
    if max(shares) > 1:
        included = (
            ", with the replica actor's own num_gpus" if placement.actor_gpus and engine.host == "serve-llm" else ""
        )
        yield failure(
            checked,
            f"a bundle has {max(shares):g} GPUs{included}, but in vLLM's Ray executor a placement group bundle "
            "cannot have more than 1 GPU",
            f"write {counted(ranks, 'bundle')} of one GPU each, and give the replica actor no num_gpus",
            placement.place,
        )
    elif len(shares) < ranks:
        yield error(
            f"the placement group has {counted(len(shares), 'GPU bundle')}, fewer than the {ranks} ranks of "
            "tensor_parallel_size x pipeline_parallel_size",
            f"write {counted(ranks, 'bundle')} of one GPU each",
            placement.place,
        )
    automatic = engine.host == "serve-llm" and not older(ray, "2.53")
    asked = number(engine.setting(_PER_WORKER)) if _PER_WORKER in engine.env else None if automatic else 1
    if asked and asked > min(shares) + 1e-9:
        yield failure(
            engine.env_complete and engine.host != "serve-app" and (is_certain(ray) or _PER_WORKER in engine.env),
            f"a bundle holds a fractional GPU, {min(shares):g}, but each of vLLM's workers asks for {asked:g} and "
            "cannot be scheduled in it",
            f"set {_PER_WORKER} to {min(shares):g} in runtime_env.env_vars",
            placement.place,
        )


@rule("shared-gpu-memory", Workload, "https://docs.ray.io/en/latest/serve/llm/user-guides/fractional-gpu.html")
def shared_gpu_memory(workload: Workload, context: Context) -> Iterator[Finding]:
    """Engines that share a GPU must share its memory too.

    A fraction in a bundle is only Ray's bookkeeping. Each engine still takes `gpu_memory_utilization` of the whole
    GPU, and the second fails with "Free memory on device ... is less than desired GPU memory utilization".
    """
    sharing: list[tuple[float, float, Engine]] = []
    for engine in workload.engines:
        shares = demand.gpu_bundles if (demand := demand_of(engine)) else []
        known = engine.arguments_complete or "gpu_memory_utilization" in engine.arguments
        if shares and max(shares) < 1 and known and "kv_cache_memory_bytes" not in engine.arguments:
            used = number(engine.value("gpu_memory_utilization")) or 0.9
            sharing += [(used, shares[0], engine)] * min(engine.min_replicas, 64)
    sharing.sort(key=lambda entry: entry[0])
    if len(sharing) < 2 or sharing[-1][0] + sharing[-2][0] <= 1 or sharing[-1][1] + sharing[-2][1] > 1:
        return
    used, share, engine = sharing[-1]
    forced = len(sharing) > cluster_offers(workload, "GPU") and sharing[0][0] + sharing[1][0] > 1
    yield failure(
        forced and at_least(engine.software.vllm, "0.7"),
        f"{engine.name} has a fractional GPU, {share:g}, but gpu_memory_utilization {used:g}, so the engines that "
        "share one GPU need more memory than it has",
        f"set gpu_memory_utilization below each engine's fraction, here to {share * 0.9:.2f}",
        engine.place_of("gpu_memory_utilization"),
    )
