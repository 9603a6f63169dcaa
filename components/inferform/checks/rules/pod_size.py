"""Shared memory, host memory and disk, against what the engine puts there."""

import math
from collections.abc import Iterator

from inferform.checks.container import is_plain_kind, is_stock
from inferform.checks.context import Context
from inferform.checks.executor import at_least, is_exact, older, on_nvidia, ranks_on, spans_pods, title_of
from inferform.checks.registry import failure, rule, warning
from inferform.checks.wording import counted
from inferform.documents import Node
from inferform.findings import Finding, Place
from inferform.plan.offload import kv_offload
from inferform.readers.description import Engine, Mount, Pod, Workload
from inferform.readers.numbers import number
from inferform.sizing.weights import checkpoint_bytes

GIB = 1 << 30
# Rules of thumb, which only ever warn.
_SHM_GIB_PER_RANK, _HEAD_GIB, _SERVER_GIB, _RANK_GIB = 0.25, 3, 2, 3
# A size that is worked out from a config, and not from the files, is trusted to this share.
_SIZE_MARGIN = 0.9
_DEFAULT_SHM = 64 << 20
_NO_ROOM = ("memory", "configMap", "secret", "projected", "downwardAPI")
_DEFAULT_SWAP = "the default swap space"
_CACHE_VARIABLES = {
    "HF_HUB_CACHE": "",
    "HUGGINGFACE_HUB_CACHE": "",
    "HF_HOME": "/hub",
    "XDG_CACHE_HOME": "/huggingface/hub",
    "HOME": "/.cache/huggingface/hub",
}


def on_real_gpus(engine: Engine) -> bool:
    return not any(gpu.value.logical for gpu in engine.gpus)


def downloads_model(engine: Engine) -> bool:
    """Whether it is named as on the hub, and is not known to be there already."""
    model = engine.model.value if engine.model else "/"
    offline = engine.setting("HF_HUB_OFFLINE") not in (None, "0") or engine.value("load_format") == "dummy"
    return model.count("/") == 1 and not model.startswith(("/", ".")) and not offline


@rule("shm-too-small", Engine, "https://docs.vllm.ai/en/latest/deployment/k8s.html")
def shm_too_small(engine: Engine, context: Context) -> Iterator[Finding]:
    """Several ranks need more shared memory than a container's default 64 MB.

    NCCL fails with "unhandled system error" or "Error while creating shared memory segment", or a rank dies of a bus
    error. KubeRay and KubeAI mount `/dev/shm` themselves.
    """
    ranks = (engine.ranks or 1) * int(number(engine.value("data_parallel_size")) or 1)
    for pod in engine.pods if ranks > 1 else ():
        if pod.hardware.other_accelerator:
            continue
        mount = next((mount for mount in pod.mounts if mount.path in ("/dev/shm", "/dev")), None)
        fix = "mount an emptyDir with `medium: Memory` and a sizeLimit of 2Gi or more at /dev/shm"
        if not mount and not engine.workload.ray_cluster and pod.spec["hostIPC"].value is not True:
            message = (
                f"{title_of(pod)} has the default 64 MB of shared memory in /dev/shm, too little for {ranks} ranks"
            )
            yield warning(message, fix, pod.place)
        elif mount and mount.size_bytes and mount.size_bytes < _SHM_GIB_PER_RANK * max(ranks_on(pod, engine), 2) * GIB:
            size = f"{mount.size_bytes / 2**20:.0f} MiB"
            yield warning(f"/dev/shm holds {size} of shared memory, too little for {ranks} ranks", fix, mount.place)


@rule("shm-offload", Engine, "https://github.com/vllm-project/vllm/tree/v0.29.0/vllm/v1/kv_offload")
def shm_offload(engine: Engine, context: Context) -> Iterator[Finding]:
    """A pod's /dev/shm must hold the KV cache that is offloaded to the host.

    From 0.27, and from 0.22 with `TieringOffloadingSpec`, vLLM maps the whole cache as one file there.
    """
    if context.in_stack or engine.arguments.keys().isdisjoint(("kv_offloading_size", "kv_transfer_config")):
        return
    tiered = "TieringOffloadingSpec" in str(engine.value("kv_transfer_config"))
    if not at_least(engine.software.vllm, "0.22" if tiered else "0.27") or spans_pods(engine):
        return
    settings = {name: variable.value for name, variable in engine.env.items()}
    needed = kv_offload(context.arguments(engine), settings, 1).shared
    name = "kv_offloading_size" if "kv_offloading_size" in engine.arguments else "cpu_bytes_to_use"
    for pod in engine.pods if needed else ():
        mount = next((mount for mount in pod.mounts if mount.path in ("/dev/shm", "/dev")), None)
        default = not mount and not engine.workload.ray_cluster and pod.spec["hostIPC"].value is not True
        size = _DEFAULT_SHM if default else mount.size_bytes if mount and mount.kind == "memory" else None
        if size and needed * GIB * _SIZE_MARGIN > size:
            yield failure(
                is_exact(engine) and on_nvidia(engine) and is_plain_kind(engine.workload),
                f"the offloaded KV cache ({name}) takes {needed:g} GiB of shared memory, but /dev/shm holds "
                f"{size / GIB:.3g} GiB",
                f"give /dev/shm at least {math.ceil(needed) + 1}Gi, as an emptyDir with `medium: Memory`",
                mount.place if mount else pod.place,
            )


@rule("head-memory", Workload, "https://github.com/ray-project/kuberay/pull/4288")
def head_memory(workload: Workload, context: Context) -> Iterator[Finding]:
    """A Ray head needs about 3 GiB before it does any work.

    The GCS, the dashboard's processes and Serve's controller all run there. Below that it is OOMKilled, and the
    cluster goes with it.
    """
    for pod in workload.pods:
        limit = pod.memory_limit
        busy = workload.engines or at_least(pod.software.ray, "2.52")
        if pod.role == "head" and busy and limit and limit.value < _HEAD_GIB * GIB:
            message = f"the head's memory limit is {limit.origin}, and Ray alone can use more, so it may be OOMKilled"
            yield warning(message, "give the head at least 5Gi", limit.place)


@rule("host-memory", Engine, "https://docs.vllm.ai/en/latest/configuration/conserving_memory.html")
def host_memory(engine: Engine, context: Context) -> Iterator[Finding]:
    """The container's memory limit must hold the ranks and what they keep on the host.

    Offloaded weights, offloaded KV cache and the swap space of the V0 engine are all host memory, and most are given
    for each rank. The checkpoint itself need not fit, since it is read a file at a time.
    """
    for pod in engine.pods if on_real_gpus(engine) else ():
        if not (limit := pod.memory_limit):
            continue
        ranks = ranks_on(pod, engine)
        buffers = _host_buffers(engine, ranks, context)
        held = sum(buffers.values())
        needed = held + _SERVER_GIB + _RANK_GIB * ranks
        if limit.value < needed * GIB:
            listed = "".join(
                f" and {size:g} GiB for {context.wording(engine).name(name) if name in engine.arguments else name}"
                for name, size in buffers.items()
            )
            yield failure(
                limit.value < sum(size for name, size in buffers.items() if name != _DEFAULT_SWAP) * GIB,
                f"the memory limit of {title_of(pod)} is {limit.origin}, too little host memory (RAM) for "
                f"{counted(ranks, 'rank')}{listed}, so it is likely to be OOMKilled",
                f"raise the limit to at least {math.ceil(needed * 1.25)}Gi",
                limit.place,
            )


def _host_buffers(engine: Engine, ranks: int, context: Context) -> dict[str, float]:
    """In GiB, for one pod."""
    offload = (number(engine.value("cpu_offload_gb")) or 0) * ranks
    if offload and (shape := context.known_shape(engine)):
        # No more can be offloaded than there is.
        offload = min(offload, round(checkpoint_bytes(shape) / GIB * _SIZE_MARGIN * ranks / (engine.ranks or 1)))
    v0 = older(engine.software.vllm, "0.8") or engine.setting("VLLM_USE_V1") == "0"
    lmcache = "LMCache" in str(engine.value("kv_transfer_config")) and engine.setting("LMCACHE_LOCAL_CPU") != "False"
    connector = Node.of(context.arguments(engine).get("kv_transfer_config"))["kv_connector_extra_config"]
    swap = number(engine.value("swap_space"))
    buffers = {
        "KV cache offloading (cpu_bytes_to_use)": round((number(connector["cpu_bytes_to_use"].value) or 0) / GIB),
        "cpu_offload_gb": offload,
        "kv_offloading_size": 0 if spans_pods(engine) else number(engine.value("kv_offloading_size")) or 0,
        "LMCACHE_MAX_LOCAL_CPU_SIZE": (number(engine.setting("LMCACHE_MAX_LOCAL_CPU_SIZE")) or 0) * ranks * lmcache,
        _DEFAULT_SWAP if swap is None else "swap_space": (4 if swap is None else swap) * ranks * v0,
    }
    return {name: size for name, size in buffers.items() if size}


@rule("disk-too-small", Engine, "https://kubernetes.io/docs/concepts/storage/ephemeral-storage/")
def disk_too_small(engine: Engine, context: Context) -> Iterator[Finding]:
    """The model's download must fit where it lands.

    The container's filesystem and its emptyDirs count against the `ephemeral-storage` limit, past which the pod is
    evicted: "Pod ephemeral local storage usage exceeds the total limit of containers".
    """
    for pod in engine.pods if downloads_model(engine) else ():
        folder = cache_folder(engine, pod)
        mount = _mount_of(pod, folder) if folder else None
        if not folder or not (bound := _disk_bound(pod, mount)):
            continue
        size, what, place = bound
        shape = context.shape(engine)
        if (download := checkpoint_bytes(shape)) > size:
            # Another image may hold the model already, or keep its cache elsewhere.
            known = is_stock(pod.software) and not pod.opaque
            # What was not read may move the cache, but only a volume takes it off the container's disk.
            volumes = any(each.kind not in _NO_ROOM for each in pod.mounts)
            known &= not volumes or not _may_move_cache(engine, pod)
            # A file share is not bound by what was claimed of it.
            known &= not mount or mount.kind != "persistentVolumeClaim"
            yield failure(
                known and not shape.rough and download * _SIZE_MARGIN > size,
                f"the {download / GIB:.1f} GiB download of {engine.model and engine.model.value} goes to {folder}, "
                f"under {what} of {size / GIB:.3g} GiB, so the pod is evicted or runs out of disk space",
                f"raise it to at least {math.ceil(download * 1.25 / GIB)}Gi, or put HF_HOME on a larger volume",
                place,
            )


def _may_move_cache(engine: Engine, pod: Pod) -> bool:
    """A model's name can also be a path below the working directory."""
    redirects = any(command.words[0] in ("ln", "cd", "mount") for command in pod.commands)
    elsewhere = redirects or bool(pod.container["workingDir"]) or "VLLM_USE_MODELSCOPE" in engine.env
    return elsewhere or not (engine.env_complete and engine.arguments_complete)


def cache_folder(engine: Engine, pod: Pod) -> str | None:
    if "download_dir" in engine.arguments:
        return str(engine.value("download_dir"))
    for name, below in _CACHE_VARIABLES.items():
        if name in engine.env:
            return (value := engine.setting(name)) and value.rstrip("/") + below
    # The image's user, and so its home, is not known for sure.
    homes = [mount.path.partition("/.cache")[0] for mount in pod.mounts if "/.cache" in mount.path]
    ray_image = "vllm-openai" not in (pod.software.image or "")
    return next(iter(homes), "/home/ray" if ray_image else "/root") + _CACHE_VARIABLES["HOME"]


def _mount_of(pod: Pod, folder: str) -> Mount | None:
    covering = [
        mount
        for mount in pod.mounts
        if f"{folder}/".startswith(f"{mount.path}/") or mount.path.startswith(f"{folder}/")
    ]
    return max(covering, key=lambda mount: len(mount.path), default=None)


def _disk_bound(pod: Pod, mount: Mount | None) -> tuple[float, str, Place] | None:
    bounds = []
    if mount and mount.size_bytes:
        claimed = mount.kind == "persistentVolumeClaim"
        bounds.append((mount.size_bytes, "its claim's size" if claimed else "its ephemeral volume's size", mount.place))
    if mount and mount.kind == "memory" and pod.memory_limit:
        bounds.append((pod.memory_limit.value, "the memory limit", pod.memory_limit.place))
    # An emptyDir counts against the sum of the limits of all the pod's containers.
    alone = not pod.spec["containers"][1]
    if pod.disk_limit and (not mount or (mount.kind == "emptyDir" and alone)):
        bounds.append((pod.disk_limit.value, "the ephemeral-storage limit", pod.disk_limit.place))
    return min(bounds, key=lambda bound: bound[0], default=None)
