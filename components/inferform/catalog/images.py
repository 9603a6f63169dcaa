"""What an image's name and tag say about its contents. No image is opened, so every fact here is inferred."""

import re
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import InvalidVersion, Version

from inferform.catalog.cuda import lowest_capability
from inferform.catalog.pairs import rays_for_vllm
from inferform.catalog.releases import Capability, ray_release, ray_versions, vllm_release, vllm_versions
from inferform.catalog.tables import read_rows
from inferform.errors import InputError

DEFAULT_IMAGE = "rayproject/ray-llm:2.60.0-py312-cu130"
OLDEST_RAY = Version("2.56")
"""That services and jobs run on. A Ray cluster of a stack may have an older one."""

# Some mirrors flatten the maker's name into the repository's, as in rayproject-ray-llm.
_IMAGE = re.compile(
    r"(?:^|[/_-])(?:(?P<maker>rayproject|anyscale|vllm|q9t5s3a7)[/_-])?"
    r"(?P<family>ray|ray-llm|ray-ml|vllm-openai|vllm-openai-cpu|vllm-(?:cpu-)?release-repo)$"
)
# Rules rely on these images' users, shell and programs, so a variant on another base, such as -ubuntu2404, is left out.
_STOCK = re.compile(
    r"(.*/)?(vllm/vllm-openai|rayproject/ray(-llm)?)(:(latest|nightly|v?[\d.]+(post\d)?)"
    r"(-(py\d+|cu\d+|gpu|x86_64|aarch64))*)?(@.*)?"
)
# Any variant that a maker publishes, whose Python packages are then known.
_MAKERS_SUFFIX = re.compile(r"py\d+|cu\d+|gpu|cpu|slim|extra|aarch64|arm64|x86_64|ubuntu\d+")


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
    has_streamer: bool | None = None
    """Whether it has the Run:ai model streamer, which vLLM's `runai` extra brings."""
    has_efa: bool | None = None
    """Whether it has libfabric and aws-ofi-nccl, through which NCCL uses AWS's Elastic Fabric Adapter."""
    cpu_only: bool | None = None
    """Built with no CUDA. A vLLM from pip brings its own, so this binds only what the image holds."""
    architecture: str | None = None
    """`amd64` or `arm64`, where the tag says."""
    entrypoint: tuple[str, ...] | None = None
    min_capability: Capability | None = None
    family: str | None = None
    """`ray`, `ray-llm`, `ray-ml` or `vllm-openai`."""
    floats: bool = False
    """The tag is `latest` or `nightly`, and so follows the newest release or the main branch."""


@cache
def infer_image(reference: str) -> ImageFacts:
    """Sees through a mirror's prefix and a digest. An image of another maker gives no facts."""
    name, tag = reference.strip().partition("@")[0], "latest"
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
    if not (match := _IMAGE.search(name)):
        return ImageFacts()
    family, suffixes = match["family"], set(tag.split("-")[1:])
    facts = _ray_image(family, tag) if family.startswith("ray") else _vllm_image(tag, cpu="cpu" in family)
    # Others reuse these names with versions of their own, as lmcache/vllm-openai does.
    if not match["maker"] and facts.ray not in ray_versions() and facts.vllm not in vllm_versions():
        return ImageFacts()
    if not match["maker"] or not all(map(_MAKERS_SUFFIX.fullmatch, suffixes)):
        # It may be a build on top of the stock image, which adds what that one lacks.
        facts = replace(facts, has_ray=facts.has_ray or None, has_wget=facts.has_wget or None, entrypoint=None)
        facts = replace(facts, has_streamer=None, has_efa=None)
        facts = replace(facts, has_vllm=facts.has_vllm or None, cpu_only=facts.cpu_only if facts.cuda else None)
    if facts.vllm and not facts.cpu_only and "cpu" not in family:
        floor = lowest_capability(facts.cuda) if facts.cuda else None
        facts = replace(facts, min_capability=max(vllm_release(facts.vllm).min_capability, floor or (0, 0)))
    architecture = "arm64" if suffixes & {"aarch64", "arm64"} else "amd64" if "x86_64" in suffixes else None
    floats = tag.partition("-")[0] in ("latest", "nightly") and all(map(_MAKERS_SUFFIX.fullmatch, suffixes))
    return replace(facts, architecture=architecture, floats=floats)


def is_stock_image(reference: str) -> bool:
    """Whether it is vLLM's or Ray's own image, or a mirror's copy. A build on top may hold a model or any package."""
    return bool(_STOCK.fullmatch(reference))


def image_for_vllm(version: str) -> str:
    """The newest rayproject/ray-llm image that ships this vLLM. `0.29` means any 0.29.x. Raises InputError."""
    wanted = parse_version("vLLM", version)
    rays = [ray for ray in ray_versions() if ray_llm_suffix(ray)]
    shipped = {ray_release(ray).vllm: f"rayproject/ray-llm:{ray}-{ray_llm_suffix(ray)}" for ray in rays}
    shipped[infer_image(DEFAULT_IMAGE).vllm or wanted] = DEFAULT_IMAGE
    for vllm in sorted(shipped, reverse=True):
        if vllm == wanted or vllm.release[:2] == wanted.release:
            return shipped[vllm]
    # Only what a service can run is offered.
    usable = [vllm for vllm, image in shipped.items() if (infer_image(image).ray or OLDEST_RAY) >= OLDEST_RAY]
    below = max((vllm for vllm in usable if vllm < wanted), default=None)
    above = min((vllm for vllm in usable if vllm > wanted), default=None)
    why = "the tag of its image is unknown" if rays_for_vllm(wanted) else "no Ray release was built against it"
    build = f", or build an image from `inferform image --vllm {wanted}` and name that" if below else ""
    raise InputError.of(
        "vllm-image",
        f"no rayproject/ray-llm image is known to ship vLLM {wanted}: {why}",
        f"use vLLM {' or '.join(str(vllm) for vllm in (below, above) if vllm)}{build}",
    )


def parse_version(project: str, text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        example = infer_image(DEFAULT_IMAGE).ray if project == "Ray" else infer_image(DEFAULT_IMAGE).vllm
        raise InputError.of(
            "unknown-release", f"{text!r} is not a {project} version", f"write it like {example}"
        ) from None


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
    lacks = False if ray and not ray_release(ray).outside else None
    return ImageFacts(
        ray=ray,
        vllm=ray_release(ray).vllm if llm and ray and not ray_release(ray).outside else None,
        python=".".join(python.groups()) if python else None,
        cuda=cuda,
        has_ray=True,
        has_serve=True,
        has_vllm=llm,
        has_streamer=lacks,
        has_efa=lacks,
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
