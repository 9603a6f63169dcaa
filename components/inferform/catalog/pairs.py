"""Which Ray goes with which vLLM under Serve LLM."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from inferform.catalog import history
from inferform.catalog.releases import ray_release, ray_versions, vllm_release
from inferform.catalog.tables import read_rows


@dataclass(frozen=True)
class Pairing:
    verdict: Literal["matched", "untested", "broken"]
    """Only `broken` is known to fail."""
    reason: str
    """A clause that names both versions."""
    source: str | None = None


@cache
def pairing(ray: Version, vllm: Version) -> Pairing:
    ray_facts, vllm_facts = ray_release(ray), vllm_release(vllm)
    if ray_facts.outside or vllm_facts.outside:
        return Pairing("untested", f"the catalog does not cover Ray {ray} with vLLM {vllm}")
    if ray_facts.vllm.release[:3] == vllm.release[:3]:
        return Pairing("matched", f"Ray {ray} was built against vLLM {vllm}")
    for row in read_rows("ray/reported_breaks"):
        if ray_facts.version in SpecifierSet(row["ray"]) and vllm_facts.version in SpecifierSet(row["vllm"]):
            return Pairing("broken", f"Serve LLM in Ray {ray} {row['cause'].format(vllm=vllm)}", row["source"])
    for name, user in history.table_at("ray", "vllm_names", ray_facts.version).items():
        if name not in history.table_at("vllm", "names", vllm_facts.version):
            return Pairing("broken", f"Serve LLM in Ray {ray} needs {name}, which vLLM {vllm} does not have", user)
    if conflict := version_conflict(ray, vllm):
        return Pairing("untested", conflict)
    return Pairing("untested", f"Ray {ray} was built against vLLM {ray_facts.vllm}, not {vllm}")


def version_conflict(ray: Version, vllm: Version) -> str | None:
    """Why no installer would put the two together. Ray's own pin binds only its `llm` extra, so it is no conflict."""
    requirement = vllm_release(vllm).ray_requirement
    if requirement and ray not in SpecifierSet(requirement):
        return f"vLLM {vllm} requires ray{requirement}, not Ray {ray}"
    return None


def rays_for_vllm(vllm: Version) -> tuple[Version, ...]:
    """The Ray releases that were built against this vLLM, oldest first."""
    return tuple(ray for ray in ray_versions() if ray_release(ray).vllm == vllm)
