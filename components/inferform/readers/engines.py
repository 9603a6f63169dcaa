"""Puts an engine on its pods, whichever reader found it."""

from dataclasses import dataclass, field, replace
from typing import Any

from inferform.catalog.gpus import Gpu, gpu_candidates
from inferform.documents import Node
from inferform.findings import Place
from inferform.readers.accelerators import offers_accelerator
from inferform.readers.description import UNKNOWN, Argument, Engine, Fact, Host, Pod, Software, Variable, Workload
from inferform.readers.environment import read_variables, without_placeholders
from inferform.readers.scope import Scope
from inferform.readers.software import with_runtime_env


@dataclass(frozen=True)
class Site:
    """Where a command, a script or a Serve application runs. Later runtime_envs are laid over earlier ones."""

    workload: Workload
    scope: Scope
    driver: Pod | None = None
    runtime_envs: tuple[Node, ...] = ()
    env: dict[str, Variable] = field(default_factory=dict)

    def within(self, *runtime_envs: Node) -> "Site":
        return replace(self, runtime_envs=(*self.runtime_envs, *filter(None, runtime_envs)))

    @property
    def gpu_pods(self) -> list[Pod]:
        pods = self.workload.pods
        return [pod for pod in pods if pod.ray_resources.get("GPU", pod.gpus) != 0 or pod.hardware.other_accelerator]

    @property
    def files(self) -> dict[str, Node]:
        return {path: file for pod in self.workload.pods for path, file in pod.files.items()}

    def software(self, pod: Pod | None) -> Software:
        software = pod.software if pod else Software()
        for runtime_env in self.runtime_envs:
            software = with_runtime_env(software, runtime_env)
        return software

    def variables(self, pods: list[Pod] | None = None) -> dict[str, Variable]:
        """Serve hands some of the head's variables on to replicas, so every pod's count; those of `pods` win."""
        env: dict[str, Variable] = {}
        for pod in [self.driver] if self.driver else [*self.workload.pods, *(pods or self.gpu_pods)]:
            env |= pod.env
        for runtime_env in self.runtime_envs:
            env |= read_variables(runtime_env["env_vars"])
        return env | self.env


def new_engine(name: str, host: Host, place: Place, model: Fact[str] | None, site: Site) -> Engine:
    return Engine(name, host, place, model, {}, Software(), site.workload, driver=site.driver)


def add_arguments(engine: Engine, mapping: Node) -> None:
    """Keyword arguments, as Python or a Serve config gives them."""
    engine.arguments_complete &= not mapping or isinstance(mapping.value, dict)
    for name, node in mapping.items():
        if name == UNKNOWN or is_unknown(node.value):
            engine.arguments_complete = False
        else:
            engine.arguments[name] = Argument(name, node.value, name, node.place)


def is_unknown(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(is_unknown, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(is_unknown, value))
    return isinstance(value, str) and UNKNOWN in without_placeholders(value)


def settle(engine: Engine, site: Site) -> None:
    """Works out the engine's pods, GPUs, software and variables, and adds it to its workload."""
    pods, driver, wanted = site.gpu_pods, site.driver, engine.placement.accelerator_type
    spreads = site.workload.kind == "LeaderWorkerSet" or (driver and driver.runs_ray)
    if driver and (not spreads or (driver.gpus or 0) >= (engine.ranks or 1)):
        pods = [driver]
    if wanted:
        pods = [pod for pod in pods if offers_accelerator(pod, wanted.value) is not False] or pods
    if bundles := [bundle for bundle in engine.placement.bundles if bundle.get("GPU")]:
        customs = [bundle.keys() - {"CPU", "GPU", "memory"} for bundle in bundles]
        pods = [pod for pod in pods if any(custom <= pod.ray_resources.keys() for custom in customs)] or pods
    engine.pods = tuple(pods)
    engine.gpus = _gpus(pods, wanted, site)
    engine.software = site.software(driver or next(iter(pods or site.workload.pods), None))
    engine.env = site.variables(pods)
    engine.env_complete = bool(site.workload.pods) and all(pod.env_complete for pod in site.workload.pods)
    site.workload.engines.append(engine)


def _gpus(pods: list[Pod], wanted: Fact[str] | None, site: Site) -> tuple[Fact[Gpu], ...]:
    named = gpu_candidates(wanted.value[:100]) if wanted else ()
    fallback = site.scope.gpu
    if fallback and (fallback in named or not named):
        named = (fallback,) if wanted or not site.workload.pods else ()
    options = [(pod.hardware.gpus, pod.hardware.place) for pod in pods if not pod.hardware.other_accelerator]
    facts: dict[Gpu, Fact[Gpu]] = {}
    # A pod whose GPU is unknown may be the one that the engine lands on.
    known = all(gpus or named for gpus, _ in options)
    for gpus, place in options if pods else [((), Place())]:
        for gpu in gpus or named:
            where = place if gpus or not wanted else wanted.place
            origin = "the pod's hardware" if gpus else "accelerator_type" if wanted else "--gpu"
            facts.setdefault(gpu, Fact(gpu, where, origin, known and len(gpus or named) == 1))
    return tuple(facts.values())
