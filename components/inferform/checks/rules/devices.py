"""The GPUs that a process is told of, against those that its container has."""

import re
from collections.abc import Iterator

from packaging.version import Version

from inferform.catalog.images import infer_image
from inferform.checks.container import is_plain_kind
from inferform.checks.context import Context
from inferform.checks.executor import ranks_are_known, title_of
from inferform.checks.registry import failure, rule, warning
from inferform.checks.rules.pod_size import on_real_gpus
from inferform.checks.wording import counted
from inferform.findings import Finding
from inferform.readers.description import Engine

_COMPAT_FIRST = Version("0.15"), Version("0.17")
_CUDA_13_DRIVER = 580


@rule("visible-devices", Engine, "https://docs.vllm.ai/en/latest/configuration/env_vars.html")
def visible_devices(engine: Engine, context: Context) -> Iterator[Finding]:
    """`CUDA_VISIBLE_DEVICES` must leave a GPU for every rank.

    A container numbers its own GPUs from 0, whichever they are on the node, and CUDA stops reading the list at the
    first number that it does not have. vLLM then finds too few GPUs, or "No CUDA GPUs are available".
    """
    driver, value, ranks = engine.driver, engine.setting("CUDA_VISIBLE_DEVICES") or "", engine.ranks or 1
    if driver and driver.gpus and engine.setting("CUDA_VISIBLE_DEVICES") in ("", "-1", "all", "none"):
        message = f"CUDA_VISIBLE_DEVICES is {value or 'empty'}, which is no list of GPUs and so hides every one"
        certain = engine.command_line is not None and not driver.opaque and is_plain_kind(engine.workload)
        yield failure(certain, message, "remove CUDA_VISIBLE_DEVICES", engine.env["CUDA_VISIBLE_DEVICES"].place)
    if not driver or not driver.gpus or not re.fullmatch(r"\d{1,3}(,\d{1,3})*", value, re.ASCII):
        return
    # Such a container can see all the node's GPUs.
    all_visible = driver.container.at("securityContext", "privileged").value or "NVIDIA_VISIBLE_DEVICES" in engine.env
    listed = [int(index) for index in value.split(",")]
    seen = next((at for at, index in enumerate(listed) if index >= driver.gpus and not all_visible), len(listed))
    local = not driver.runs_ray and "nnodes" not in engine.arguments and ranks_are_known(engine)
    if seen == 0 or (local and seen < ranks <= driver.gpus):
        yield failure(
            engine.command_line is not None and not driver.opaque,
            f"CUDA_VISIBLE_DEVICES is {value}, which leaves {seen} of the container's {counted(driver.gpus, 'GPU')}, "
            f"numbered from 0, for {counted(ranks, 'rank')}",
            "remove CUDA_VISIBLE_DEVICES; the container has only the GPUs that it requested",
            engine.env["CUDA_VISIBLE_DEVICES"].place,
        )


@rule("gpus-not-requested", Engine, "https://docs.ray.io/en/latest/cluster/kubernetes/user-guides/gpu.html")
def gpus_not_requested(engine: Engine, context: Context) -> Iterator[Finding]:
    """A pod should offer Ray no more GPUs than its container requests.

    `num-gpus` is only Ray's bookkeeping. A rank that Ray puts on a GPU which is not there fails with "No CUDA GPUs are
    available" or "invalid device ordinal".
    """
    for pod in engine.pods if on_real_gpus(engine) and not context.in_stack else ():
        offered = pod.ray_resources.get("GPU", 0)
        if pod.gpus is not None and offered > pod.gpus and pod.software.known_family and pod.software.cuda:
            yield warning(
                f"{title_of(pod)} offers Ray {counted(offered, 'GPU')} but requests {pod.gpus:g} of nvidia.com/gpu, so "
                "a rank can land where there is no GPU",
                f"request {offered:g} of nvidia.com/gpu, or remove num-gpus",
                pod.place,
            )


@rule("compat-libraries", Engine, "https://github.com/vllm-project/vllm/pull/33992")
def compat_libraries(engine: Engine, context: Context) -> Iterator[Finding]:
    """An image's forward-compatibility libraries must not hide a newer driver's own.

    `vllm/vllm-openai` 0.15 and 0.16 add them to the loader's path. Under some container runtimes they then win, and
    their CUDA 12 builds stop on driver 580 or newer with "Error 803: system has unsupported display driver / cuda
    driver combination".
    """
    for pod in engine.pods if "LD_LIBRARY_PATH" not in engine.env else ():
        image, driver = infer_image(pod.software.image or ""), pod.hardware.driver
        affected = image.family == "vllm-openai" and image.vllm and _COMPAT_FIRST[0] <= image.vllm < _COMPAT_FIRST[1]
        branch = re.match(r"\d{1,4}", driver.value) if driver else None
        if affected and branch and int(branch[0]) >= _CUDA_13_DRIVER and not (image.cuda or "").startswith("13"):
            yield warning(
                f"{pod.software.image} can load its own older libcuda in place of driver {branch[0]}'s, and fail with "
                "Error 803",
                "use vLLM 0.17.0 or newer, or put the driver's folder first in LD_LIBRARY_PATH",
                pod.software.place,
            )


@rule("device-access", Engine, "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/")
def device_access(engine: Engine, context: Context) -> Iterator[Finding]:
    """A container needs the driver's compute libraries, and with an RDMA device the right to pin memory.

    `NVIDIA_DRIVER_CAPABILITIES` replaces the image's list. Without `compute` there is no libcuda, and without `utility`
    no NVML: "Failed to infer device type". Without `IPC_LOCK`, a node's usual limit on locked memory makes RDMA fail.
    """
    variable = engine.env.get("NVIDIA_DRIVER_CAPABILITIES")
    if variable and variable.value and "all" not in variable.value:
        lacking = [name for name in ("compute", "utility") if name not in variable.value]
        if lacking:
            message = f"NVIDIA_DRIVER_CAPABILITIES lacks {' and '.join(lacking)}, so vLLM may find no GPU"
            yield warning(message, "set it to compute,utility", variable.place)
    for pod in engine.pods if not context.in_stack and is_plain_kind(engine.workload) else ():
        limits = pod.container["resources"]["limits"]
        device = next((name for name, node in limits.items() if name.startswith("rdma/") and node.text != "0"), None)
        if device and not re.search("IPC_LOCK|'privileged': True", str(pod.container["securityContext"].value)):
            message = f"{title_of(pod)} asks for {device}, but without IPC_LOCK it may fail to register memory for RDMA"
            yield warning(message, "add IPC_LOCK to securityContext.capabilities.add", limits[device].place)
