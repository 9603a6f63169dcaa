"""What an image's name and tag say about its contents. No image is opened, so every fact here is inferred."""

import re
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import InvalidVersion, Version

from inferform.catalog.cuda import lowest_capability
from inferform.catalog.pairs import rays_for_vllm
from inferform.catalog.releases import Capability, ray_release, ray_versions, vllm_release
from inferform.catalog.tables import read_rows
from inferform.errors import InputError

DEFAULT_IMAGE = "rayproject/ray-llm:2.60.0-py312-cu130"

_RAY_IMAGE = re.compile(r"(?:^|[/_-])(?:rayproject|anyscale)[/_-](ray|ray-llm|ray-ml)$|(?:^|/)(ray-llm)$")
_VLLM_IMAGE = re.compile(r"(?:^|[/_-])(vllm-openai|vllm-openai-cpu|vllm-cpu-release-repo|vllm-release-repo)$")


@dataclass(frozen=True)
class ImageFacts:
    """None means unknown."""

    ray: Version | None = None
    vllm: Version | None = None
    python: str | None = None
    """Such as `3.12`."""
    cuda: str | None = None
    """Such as `12.8`."""
    has_ray: bool | None = None
    has_serve: bool | None = None
    """Whether Ray has the dependencies of its dashboard and of Serve."""
    has_vllm: bool | None = None
    has_wget: bool | None = None
    cpu_only: bool | None = None
    """Built with no CUDA. A vLLM from pip brings its own, so this binds only what the image holds."""
    architecture: str | None = None
    """`amd64` or `arm64`, where the tag says."""
    entrypoint: tuple[str, ...] | None = None
    min_capability: Capability | None = None
    family: str | None = None
    """`ray`, `ray-llm`, `ray-ml` or `vllm-openai`."""


@cache
def infer_image(reference: str) -> ImageFacts:
    """Sees through a mirror's prefix and a digest. An image of another maker gives no facts."""
    name, _, tag = reference.strip().partition("@")[0].rpartition(":")
    if not name or "/" in tag:
        name, tag = reference.strip().partition("@")[0], "latest"
    if match := _RAY_IMAGE.search(name):
        facts = _ray_image(match[1] or match[2], tag)
    elif match := _VLLM_IMAGE.search(name):
        facts = _vllm_image(tag, cpu="cpu" in match[1])
    else:
        return ImageFacts()
    suffixes = set(tag.split("-"))
    architecture = "arm64" if suffixes & {"aarch64", "arm64"} else "amd64" if "x86_64" in suffixes else None
    floors = [vllm_release(facts.vllm).min_capability] if facts.vllm and not facts.cpu_only else []
    floors += filter(None, [facts.cuda and lowest_capability(facts.cuda)])
    return replace(facts, architecture=architecture, min_capability=max(floors, default=None))


def image_for_vllm(version: str) -> str:
    """The newest rayproject/ray-llm image that ships this vLLM. `0.29` means any 0.29.x. Raises InputError."""
    try:
        wanted = Version(version)
    except InvalidVersion:
        raise InputError.of("vllm-image", f"{version!r} is not a vLLM version", "write it like 0.29.0") from None
    shipped = {
        ray_release(ray).vllm: f"rayproject/ray-llm:{ray}-{suffix}"
        for ray in ray_versions()
        if (suffix := ray_llm_suffix(ray))
    }
    shipped[infer_image(DEFAULT_IMAGE).vllm or wanted] = DEFAULT_IMAGE
    for vllm in sorted(shipped, reverse=True):
        if vllm == wanted or vllm.release[:2] == wanted.release:
            return shipped[vllm]
    below = max((vllm for vllm in shipped if vllm < wanted), default=None)
    above = min((vllm for vllm in shipped if vllm > wanted), default=None)
    why = "the tag of its image is unknown" if rays_for_vllm(wanted) else "no Ray release was built against it"
    raise InputError.of(
        "vllm-image",
        f"no rayproject/ray-llm image is known to ship vLLM {wanted}: {why}",
        f"use vLLM {' or '.join(str(vllm) for vllm in (below, above) if vllm)}, "
        f"or build an image from `inferform image --vllm {wanted}` and name that",
    )


def ray_llm_suffix(ray: Version) -> str | None:
    """What follows the version in the tag of that Ray's rayproject/ray-llm image, such as `py312-cu130`."""
    release = ray_release(ray)
    return None if release.outside else _ray_llm_suffixes().get(f"{release.version.major}.{release.version.minor}")


@cache
def _ray_llm_suffixes() -> dict[str, str]:
    return {row["ray"]: row["suffix"] for row in read_rows("ray/llm_images")}


def _ray_image(family: str, tag: str) -> ImageFacts:
    # A tag may carry a commit, as 2.52.0.9527a5-py311 does.
    match = re.match(r"\d+\.\d+\.\d+", tag)
    ray = Version(match[0]) if match else None
    llm = family == "ray-llm"
    built = (ray_llm_suffix(ray) if llm and ray else None) or ""
    python = re.search(r"\bpy(\d)(\d+)", f"{tag}-{built}")
    cuda = _cuda_suffix(f"{tag}-{built}")
    suffixes = set(tag.split("-"))
    return ImageFacts(
        ray=ray,
        vllm=ray_release(ray).vllm if llm and ray and not ray_release(ray).outside else None,
        python=".".join(python.groups()) if python else None,
        cuda=cuda,
        has_ray=True,
        has_serve=True,
        has_vllm=llm,
        has_wget=None if "slim" in suffixes else True,
        cpu_only="cpu" in suffixes or (family == "ray" and not cuda and "gpu" not in suffixes),
        entrypoint=(),
        family=family,
    )


def _vllm_image(tag: str, cpu: bool) -> ImageFacts:
    match = re.match(r"v?(\d+(?:\.\d+){2,3}(?:rc\d+|\.post\d+)?)(?:-|$)", tag)
    vllm = Version(match[1]) if match else None
    facts = ImageFacts(vllm=vllm, cuda=_cuda_suffix(tag), has_vllm=True, cpu_only=cpu, family="vllm-openai")
    if cpu or not vllm or vllm_release(vllm).outside:
        return facts
    release = vllm_release(vllm)
    return replace(
        facts,
        python=release.image_python,
        cuda=facts.cuda or release.image_cuda,
        has_ray=release.image_has_ray,
        has_wget=release.image_has_wget,
        entrypoint=release.image_entrypoint,
    )


def _cuda_suffix(tag: str) -> str | None:
    match = re.search(r"\bcu(\d\d)(\d)\b", tag)
    return ".".join(match.groups()) if match else None
