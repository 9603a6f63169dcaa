"""Which Ray, vLLM and Python a process gets: those of its image, unless something is installed at start."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from posixpath import basename
from typing import TypeVar

from packaging.version import Version

from inferform.catalog.images import infer_image
from inferform.catalog.releases import ray_release
from inferform.catalog.vendor_images import vendor_release
from inferform.documents import Node
from inferform.findings import Place
from inferform.readers.description import UNKNOWN, Command, Fact, Software
from inferform.readers.environment import known_text

T = TypeVar("T")

_VERSION = r"\d{1,4}(?:\.\d{1,4}){1,3}(?:rc\d|\.post\d)?"
_REQUIREMENT = re.compile(
    rf"(ray|vllm)(?![\w.-])\s*(\[[^]]*\])?\s*(?:===?\s*({_VERSION})(?![\w.*])|(\S))?", re.I | re.A
)
# Docker's own image. Its slim variant removes wget after the build.
_PLAIN_PYTHON = re.compile(r"(docker\.io/)?(library/)?python:(3\.\d{1,2})(\.\d{1,2})?(-slim)?(-[a-z]+)?", re.ASCII)
# A file of requirements, a source tree, a wheel, or a plugin that adds to what vLLM accepts.
_MAY_CHANGE_EITHER = re.compile(r"^(-[re]\b|--requirement|\.|vllm[-_])|/(vllm|ray)\b(?!.ai)")
_PIP = re.compile(r"pip[\d.]*|uv|conda|mamba|micromamba")
_SYSTEM_INSTALLERS = {"apt", "apt-get", "yum", "dnf", "microdnf", "apk", "zypper", "conda", "ln", "cp", "install"}


def read_image(node: Node) -> Software:
    image = known_text(node)
    if not image:
        return Software(place=node.place)
    facts, place = infer_image(image), node.place

    def fact(value: T | None, certain: bool = True) -> Fact[T] | None:
        return None if value is None else Fact(value, place, f"the image {image}", certain)

    if plain := _PLAIN_PYTHON.fullmatch(image):
        return Software(image, place, python=fact(plain[3]), has_ray=False, has_wget=not plain[5])
    python = facts.python
    if not python and facts.ray and not (release := ray_release(facts.ray)).outside:
        # A Ray tag with no Python suffix points at the lowest Python that the release supports.
        python = min(release.pythons, key=Version, default=None)
    return Software(
        image,
        place,
        ray=fact(facts.ray),
        vllm=fact(*vendor) if not facts.family and (vendor := vendor_release(image)) else fact(facts.vllm),
        python=fact(python),
        cuda=fact(facts.cuda),
        has_ray=facts.has_ray,
        has_vllm=facts.has_vllm,
        has_wget=facts.has_wget,
    )


def with_commands(software: Software, commands: Iterable[Command]) -> Software:
    for command in commands:
        words = [basename(word) for word in command.words[:4]]
        if "install" in command.words[:6] and any(_PIP.fullmatch(word) for word in words):
            start = command.words.index("install") + 1
            pairs = zip(command.words[start:], command.nodes[start:], strict=True)
            software = _with_packages(software, list(pairs))
        if words[:2] == ["uv", "run"]:
            software = _unknown(software)
        if words[0] in _SYSTEM_INSTALLERS and any("wget" in word or UNKNOWN in word for word in command.words):
            software = replace(software, has_wget=True)
    return software


def with_runtime_env(software: Software, runtime_env: Node) -> Software:
    if any(runtime_env[key] for key in ("image_uri", "container")):
        return read_image(runtime_env["image_uri"] or runtime_env.at("container", "image"))
    if any(runtime_env[key] for key in ("conda", "py_executable")):
        return _unknown(software)
    for installer in (runtime_env["pip"], runtime_env["uv"]):
        packages = installer["packages"] or installer
        if packages.text:
            return _unknown(software)
        software = _with_packages(software, [(package.text or "", package) for package in packages])
    return software


def _unknown(software: Software) -> Software:
    """Anything may have been installed over the image's packages."""
    return replace(
        software,
        ray=software.ray and replace(software.ray, certain=False),
        vllm=software.vllm and replace(software.vllm, certain=False),
        has_ray=software.has_ray or None,
        has_vllm=software.has_vllm or None,
    )


def _with_packages(software: Software, packages: Sequence[tuple[str, Node]]) -> Software:
    upgrade = any(text in ("-U", "--upgrade", "--force-reinstall") for text, _ in packages)
    for text, node in packages:
        if match := _REQUIREMENT.match(text.strip()):
            place = node.place_of(text)
            pin = Fact(Version(match[3]), place, f"the pin {text}") if match[3] else None
            moves = bool(pin or match[4] or upgrade)
            if match[1].lower() == "vllm":
                software = _with_vllm(software, pin, place) if moves or not software.has_vllm else software
                continue
            software = replace(software, has_ray=True, ray=pin if moves else software.ray)
            if re.search(r"llm|all", match[2] or "") and not software.has_vllm:
                software = _with_vllm(software, None, place)
        elif UNKNOWN in text or _MAY_CHANGE_EITHER.search(text):
            software = _unknown(software)
        elif not text.startswith("-") and not software.has_vllm:
            # It may depend on vLLM, or on Ray.
            software = replace(software, has_vllm=None, has_ray=software.has_ray or None)
    return software


def _with_vllm(software: Software, pin: Fact[Version] | None, place: Place) -> Software:
    if pin and software.vllm and software.vllm.certain and pin.value == software.vllm.value:
        return software
    return replace(software, vllm=pin, vllm_from_pip=place, has_vllm=True, has_ray=software.has_ray or None)
