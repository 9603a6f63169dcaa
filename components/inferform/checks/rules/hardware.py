"""The GPU and its driver against what the image was built for."""

import re
from collections.abc import Iterator

from packaging.version import Version

from inferform.catalog.cuda import driver_floor, lowest_capability, lowest_cuda
from inferform.catalog.gpus import Gpu
from inferform.catalog.images import infer_image
from inferform.catalog.releases import vllm_release, vllm_versions
from inferform.checks.context import Context
from inferform.checks.registry import CannotCheck, failure, rule, warning
from inferform.checks.wording import capability_of, dotted
from inferform.findings import Finding
from inferform.readers.description import Engine, Fact

_OTHER_TORCH = re.compile(r"download\.pytorch\.org|wheels\.vllm\.ai|torch.backend|\+cu\d", re.IGNORECASE)


def cuda_of(engine: Engine) -> Fact[str]:
    """The CUDA that vLLM runs on. `origin` says whose it is."""
    software = engine.software
    release = vllm_release(software.vllm.value) if software.vllm else None
    if software.vllm_from_pip and software.vllm and release and not release.outside:
        certain = software.vllm.certain and not _OTHER_TORCH.search(str(engine.workload.node.value))
        origin = f"the torch that pip installs for vLLM {software.vllm.value}"
        return Fact(release.torch_cuda, software.vllm_from_pip, origin, certain)
    if software.cuda and not software.vllm_from_pip and re.fullmatch(r"\d+(\.\d+)+", software.cuda.value):
        minor = ".".join(software.cuda.value.split(".")[:2])
        return Fact(minor, software.place, software.image or "the image", software.cuda.certain)
    raise CannotCheck("the CUDA version is unknown", "use an image tag that names the release")


@rule("gpu-too-old", Engine, "https://docs.vllm.ai/en/latest/getting_started/installation/gpu/")
def gpu_too_old(engine: Engine, context: Context) -> Iterator[Finding]:
    """The release must still be built for the GPU's generation.

    CUDA 13 dropped Volta, so builds that use it fail on a V100 with "no kernel image is available for execution on
    the device". So do the CUDA 12.8 builds of torch 2.7, which the images of vLLM 0.9 have.
    """
    if not context.lacking(engine, lambda gpu: gpu.capability < (8, 0)):
        return
    vllm, image = engine.software.vllm, infer_image(engine.software.image or "")
    if not vllm and image.floats and image.has_vllm and not image.cpu_only:
        vllm = Fact(vllm_versions()[-1], certain=False)
    if vllm:
        floor, build, certain = vllm_release(vllm.value).min_capability, f"vLLM {vllm.value}", vllm.certain
    if not vllm or not context.lacking(engine, lambda gpu: gpu.capability < floor):
        cuda = cuda_of(engine)
        floor, build, certain = lowest_capability(cuda.value) or (0, 0), f"CUDA {cuda.value}", cuda.certain
        if vllm and cuda.value == "12.8" and (torch := vllm_release(vllm.value).torch).startswith("2.7."):
            # The image of 0.10.0 was reported to hold the CUDA 12.6 build instead, and Ray's choose their own.
            certain &= vllm.certain and torch == "2.7.0" and image.family == "vllm-openai"
            floor, build = (7, 5), f"torch {torch} for CUDA 12.8"
    if gpu := context.lacking(engine, lambda gpu: gpu.capability < floor):
        older = [each for each in vllm_versions() if vllm_release(each).min_capability <= gpu.value.capability]
        yield failure(
            certain and gpu.certain,
            f"{build} has no kernel image below compute capability {dotted(floor)}, and {capability_of(gpu.value)}",
            "use a newer GPU" + (f", or a CUDA 12 build of vLLM {older[-1]} or older" if older else ""),
            engine.software.place,
        )


@rule("gpu-too-new", Engine, "https://github.com/vllm-project/vllm/issues/16901")
def gpu_too_new(engine: Engine, context: Context) -> Iterator[Finding]:
    """The image's CUDA must know the GPU's generation.

    Blackwell needs CUDA 12.8. An older build fails with "no kernel image is available for execution on the device",
    after torch has warned that the GPU "is not compatible with the current PyTorch installation". Kernels for
    one Blackwell, such as the B200's 10.0, are not native to another, such as the RTX 5090's 12.0.
    """
    if not context.lacking(engine, lambda gpu: gpu.capability >= (10, 0)):
        return
    vllm, image = engine.software.vllm, infer_image(engine.software.image or "")
    if vllm and vllm.value < vllm_versions()[0]:
        newest = vllm_release(vllm.value).torch_cuda
        cuda = Fact(newest, engine.software.place, f"vLLM {vllm.value}, at the most,", vllm.certain)
    else:
        cuda = cuda_of(engine)

    def too_new(gpu: Gpu) -> bool:
        return Version(cuda.value) < Version(lowest_cuda(gpu.capability) or "0")

    if gpu := context.lacking(engine, too_new):
        needed = lowest_cuda(gpu.value.capability)
        yield failure(
            cuda.certain and gpu.certain,
            f"{capability_of(gpu.value)}, and Blackwell needs CUDA {needed}, "
            f"but {cuda.origin} has CUDA {cuda.value} and so no kernel image for it",
            f"use an image built with CUDA {needed} or newer",
            cuda.place,
        )
    elif vllm and image.family == "vllm-openai" and not engine.software.vllm_from_pip:
        built = max((major for major, _ in vllm_release(vllm.value).image_capabilities), default=None)
        if built and (gpu := context.lacking(engine, lambda gpu: gpu.capability[0] > built)):
            message = f"{capability_of(gpu.value)}, for which {cuda.origin} may have no kernel image"
            yield warning(message, "use a newer vLLM", cuda.place)


@rule("driver-cuda", Engine, "https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html")
def driver_cuda(engine: Engine, context: Context) -> Iterator[Finding]:
    """The node's driver must be new enough for the image's CUDA.

    Below the floor of CUDA's major version, torch stops with "The NVIDIA driver on your system is too old". Above
    that but below the minor version's own driver, most things run: kernels that are compiled at start can fail with
    "the provided PTX was compiled with an unsupported toolchain", and on a GeForce card the container may be refused
    with "unsatisfied condition: cuda>=". Forward-compatibility libraries lift the floor on datacentre GPUs only.
    """
    for pod in engine.pods:
        if not (driver := pod.hardware.driver) or not (digits := re.match(r"\d{1,4}", driver.value)):
            continue
        cuda, branch = cuda_of(engine), int(digits[0])
        if not (floor := driver_floor(cuda.value)) or branch >= (floor.minor or floor.major):
            continue
        facts = f"{cuda.origin} has CUDA {cuda.value}, and the nodes have driver {driver.value}"
        if branch >= floor.major:
            message = f"{facts}, older than that CUDA's own {floor.minor}, so compiling kernels at start may fail"
            yield warning(message, f"upgrade the driver to {floor.minor} or newer", driver.place)
            continue
        compatible = engine.setting("VLLM_ENABLE_CUDA_COMPATIBILITY") in ("1", "true", "True")
        compatible = compatible or "compat" in (engine.setting("LD_LIBRARY_PATH") or "")
        geforce = any("GeForce" in product for gpu in pod.hardware.gpus for product in gpu.products)
        yield failure(
            cuda.certain and driver.certain and (geforce or not compatible),
            f"{facts}, but CUDA {Version(cuda.value).major} needs driver {floor.major} or newer",
            f"upgrade the driver to {floor.minor or floor.major} or newer, "
            f"or use an image built with CUDA {Version(cuda.value).major - 1}"
            + (" (see `inferform image`)" if context.in_stack else ""),
            driver.place,
        )


@rule("unlike-gpus", Engine, "https://github.com/ray-project/ray/issues/52377")
def unlike_gpus(engine: Engine, context: Context) -> Iterator[Finding]:
    """The ranks of one replica should all be on one kind of GPU.

    Ray sees only a count of GPUs, so a replica that spans pods can mix kinds. Every rank then has the KV cache of the
    smallest, runs at the pace of the slowest, and may be given kernels that were chosen for another.
    """
    pods = [pod for pod in engine.pods if pod.gpus]
    families = {gpu.value.family for gpu in engine.gpus}
    groups = {pod.hardware.gpus for pod in pods if pod.hardware.gpus}
    spans = any((pod.gpus or 0) < context.ranks(engine) for pod in pods) and sum(pod.max_count for pod in pods) > 1
    if spans and len(engine.gpus) > 1 and (len(families) > 1 or len(groups) > 1):
        names = " and ".join(dict.fromkeys(gpu.value.name for gpu in engine.gpus))
        yield warning(
            f"the {context.ranks(engine)} ranks of one replica can land on mixed GPUs: {names}",
            "select one kind of GPU for all of its pods, or ask for one accelerator type",
            engine.gpus[-1].place,
        )
