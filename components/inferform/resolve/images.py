"""An image's digest for one architecture, and the versions in it."""

import re
from typing import Any

from packaging.version import InvalidVersion, Version
from pydantic import BaseModel, Field, ValidationError

from inferform.catalog.images import infer_image
from inferform.errors import InputError
from inferform.lockfile import LockedImage, LockedVersion
from inferform.lockfile.entries import DIGEST
from inferform.resolve.reference import Reference, parse_reference
from inferform.resolve.registry import Repository

# Where an image states a version, best first: labels, then variables.
_STATED = {
    "ray": ("io.inferform.ray", "io.ray.ray-version", "RAY_VERSION"),
    "vllm": ("io.inferform.vllm", "VLLM_VERSION"),
    "python": ("io.inferform.python", "PYTHON_VERSION"),
    "cuda": ("io.inferform.cuda", "CUDA_VERSION"),
}
_MAX_NESTED_INDEXES = 4


class _Platform(BaseModel):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


class _Descriptor(BaseModel):
    digest: str = Field(pattern=DIGEST)
    size: int = 0
    platform: _Platform | None = None


class _Manifest(BaseModel):
    """An index has `manifests`; an image has `config` and `layers`."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class _Settings(BaseModel):
    variables: list[str] | None = Field(None, alias="Env")
    labels: dict[str, Any] | None = Field(None, alias="Labels")


class _Config(_Platform):
    config: _Settings | None = None


def resolve_image(text: str, architecture: str, digest: str | None = None) -> LockedImage:
    """With `digest`, describes that image in the reference's repository, wherever the tag points."""
    reference = parse_reference(text)
    repository = Repository(reference)
    target, platform = digest or reference.target, f"linux/{architecture}"
    not_an_image = InputError.of(
        "image-format", f"{text} is not an OCI or Docker v2 container image", "name an image, or push this one again"
    )
    try:
        for _ in range(_MAX_NESTED_INDEXES):
            digest, document = repository.manifest(target)
            manifest = _Manifest.model_validate(document)
            if manifest.manifests is None:
                break
            target = _choose(manifest.manifests, text, platform)
        config = _Config.model_validate(repository.blob(manifest.config.digest)) if manifest.config else None
    except ValidationError:
        raise not_an_image from None
    if not config or not config.architecture:
        raise not_an_image
    if str(config) != platform:
        raise _other_platforms(text, platform, [config])
    return LockedImage.model_validate(
        {
            "reference": text,
            "architecture": architecture,
            "digest": digest,
            "download_bytes": sum(layer.size for layer in manifest.layers or ()) or None,
            **_versions(reference, config.config or _Settings.model_validate({})),
        }
    )


def _choose(manifests: list[_Descriptor], text: str, platform: str) -> str:
    """The plainest variant runs on every node. An entry with no platform is opened only as a last resort."""
    variants = {e.digest: e.platform.variant for e in manifests if e.platform and str(e.platform) == platform}
    if variants:
        return min(variants, key=variants.__getitem__)
    if unmarked := [entry.digest for entry in manifests if not entry.platform]:
        return unmarked[0]
    raise _other_platforms(text, platform, [entry.platform for entry in manifests if entry.platform])


def _other_platforms(text: str, platform: str, built: list[_Platform]) -> Exception:
    # Attestations are listed as unknown/unknown.
    names = ", ".join(sorted({str(each) for each in built if each.os != "unknown"})) or "no platform"
    message = f"{text} is built for {names}, and the pool's nodes are {platform}"
    return InputError.of("image-architecture", message, f"name an image for {platform}, or correct the pool")


def _versions(reference: Reference, settings: _Settings) -> dict[str, LockedVersion]:
    stated = dict(variable.partition("=")[::2] for variable in settings.variables or ()) | (settings.labels or {})
    read = {
        name: version
        for name, keys in _STATED.items()
        if (version := next(filter(None, (_version(stated.get(key)) for key in keys)), None))
    }
    tag = reference.tag or "latest"
    if "ray" in read and not re.match(r"v?\d+\.\d+", tag):
        # Ray's version says what else its images hold, where a tag such as `latest` says nothing.
        tag = f"{read['ray']}-{tag}"
    facts = infer_image(f"{reference.repository}:{tag}")
    inferred = {name: str(version) for name in _STATED if (version := getattr(facts, name))}
    if facts.cpu_only:
        inferred.pop("cuda", None)
    return {
        name: LockedVersion(version=version, origin="read" if name in read else "inferred")
        for name, version in (inferred | read).items()
    }


def _version(text: Any) -> str | None:
    try:
        return Version(str(text)).public
    except InvalidVersion:
        return None
