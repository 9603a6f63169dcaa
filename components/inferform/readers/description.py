"""The neutral description that every rule judges, whatever kind of manifest it was read from.

None, or an empty collection, means that the manifest does not say. A rule never takes that for a fault.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from inferform.catalog.images import infer_image, is_stock_image
from inferform.documents import Node
from inferform.findings import Finding, Place
from inferform.readers.numbers import whole_number

if TYPE_CHECKING:
    from packaging.version import Version

    from inferform.catalog.gpus import Gpu
    from inferform.catalog.instances import Instance

T = TypeVar("T")
_NOWHERE = Place()

Host = Literal["vllm-serve", "api-server", "serve-llm", "data-llm", "serve-app", "python"]
"""What starts the engine: `vllm serve`, the `api_server` module, Ray Serve LLM, `ray.data.llm`, a Serve application
whose code is the user's own (so its arguments are a reading of its settings), or a script that calls vLLM."""

Role = Literal["head", "worker", "leader", "pod"]


@dataclass(frozen=True, slots=True)
class Fact(Generic[T]):
    """`origin` finishes the sentence "known from ...". What is not `certain` may warn, but not refuse."""

    value: T
    place: Place = _NOWHERE
    origin: str = ""
    certain: bool = True


@dataclass(frozen=True, slots=True)
class Argument:
    """`name` is vLLM's own, after prefixes and `--no-`. A flag's value is already typed."""

    name: str
    value: Any
    spelling: str
    place: Place = _NOWHERE
    # False for a flag that the release's parser does not take; `candidates` lists an ambiguous prefix's flags.
    accepted: bool = True
    candidates: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Variable:
    """`value` is None unless it is plain text. `reference` names the Secret, ConfigMap or field that gives it."""

    name: str
    value: str | None
    place: Place = _NOWHERE
    source: Literal["text", "secret", "configmap", "field", "computed"] = "text"
    reference: str | None = None


@dataclass(frozen=True, slots=True)
class Software:
    """What a process will find installed: the image's contents, and then whatever is installed at start."""

    image: str | None = None
    place: Place = _NOWHERE
    ray: Fact[Version] | None = None
    vllm: Fact[Version] | None = None
    python: Fact[str] | None = None
    # The image's. A vLLM from pip brings the CUDA of its own torch instead.
    cuda: Fact[str] | None = None
    vllm_from_pip: Place | None = None
    has_ray: bool | None = None
    has_vllm: bool | None = None
    has_wget: bool | None = None

    @property
    def known_family(self) -> bool:
        """True for Ray's and vLLM's images, and for builds on top of them that keep their name."""
        return self.image is not None and infer_image(self.image).family is not None


@dataclass(frozen=True, slots=True)
class Hardware:
    """A pod lands on any ONE of `gpus`. `driver` is its version as far as a label gives it, such as `570`."""

    gpus: tuple[Gpu, ...] = ()
    place: Place = _NOWHERE
    instances: tuple[Instance, ...] = ()
    driver: Fact[str] | None = None
    # A label that only GPU nodes carry, and one that only GKE's do.
    gpu_label: Fact[str] | None = None
    gke_label: Fact[str] | None = None
    # A MIG slice or another maker's accelerator, such as a TPU.
    other_accelerator: str | None = None


@dataclass(frozen=True, slots=True)
class Mount:
    path: str
    # The volume's source key, such as emptyDir or persistentVolumeClaim; `memory` for an emptyDir in memory.
    kind: str
    size_bytes: float | None
    place: Place
    read_only: bool = False
    # True when all that it holds is in the pod's `files`.
    listed: bool = False
    # True for a claim that only one node at a time can mount.
    one_node: bool = False


@dataclass(frozen=True, slots=True)
class Command:
    """One command that a container runs, unwrapped from its shell. A word that holds UNKNOWN is not known."""

    words: tuple[str, ...]
    # Where each word was written.
    nodes: tuple[Node, ...]
    env: Mapping[str, Variable]
    # False inside a branch that may not be taken.
    certain: bool = True
    # True for the words after `sh -c SCRIPT`, which nothing reads.
    ignored: bool = False


UNKNOWN = "\N{OBJECT REPLACEMENT CHARACTER}"


@dataclass(slots=True, eq=False)
class Pod:
    """A pod template, seen through its Ray or vLLM container. `count` run at first, and `max_count` at most."""

    name: str
    role: Role
    place: Place
    spec: Node
    container: Node
    software: Software
    hardware: Hardware
    count: int = 1
    max_count: int = 1
    # None when GPUs arrive in a way that cannot be counted, such as a resource claim.
    gpus: float | None = 0
    cpus: Fact[float] | None = None
    memory_limit: Fact[float] | None = None
    disk_limit: Fact[float] | None = None
    env: dict[str, Variable] = field(default_factory=dict)
    # False when envFrom, a sourced script or an operator may set more.
    env_complete: bool = True
    mounts: tuple[Mount, ...] = ()
    commands: tuple[Command, ...] = ()
    # True when it runs a script or an entrypoint that could not be read, which may install or start anything.
    opaque: bool = False
    runs_ray: bool = False
    # The mounted files of the ConfigMaps that were read, by path, and those that its scripts write.
    files: dict[str, Node] = field(default_factory=dict)
    # What `ray start` offers: CPU, GPU and custom resources. A key is absent when its amount is not known.
    ray_resources: dict[str, float] = field(default_factory=dict)
    # The ports to which its platform sends requests. Each `origin` starts a sentence that the port ends.
    served_ports: tuple[Fact[str], ...] = ()

    @property
    def annotations(self) -> Node:
        return (self.spec.parent or self.spec).at("metadata", "annotations")

    @property
    def host_network(self) -> bool:
        return self.spec["hostNetwork"].value is True

    @property
    def runs_one_stock_command(self) -> bool:
        """Then it has no package but its image's own."""
        return is_stock_image(self.software.image or "") and not self.opaque and not self.commands[1:]


@dataclass(frozen=True, slots=True)
class Placement:
    """A replica's placement group as it was written. Empty `bundles` leave the choice to the host."""

    bundles: tuple[dict[str, float], ...] = ()
    strategy: str | None = None
    place: Place = _NOWHERE
    # What the replica actor itself asks for, where that is written.
    actor_cpus: float | None = None
    actor_gpus: float | None = None
    accelerator_type: Fact[str] | None = None


@dataclass(frozen=True, slots=True)
class CommandLine:
    """How a server's arguments were given, where that can itself be at fault."""

    command: Command
    # True when the image's entrypoint comes before the container's args.
    after_entrypoint: bool
    positionals: tuple[Fact[str], ...]
    valueless: tuple[Fact[str], ...]
    # `--model` or `--model=`, if that is how the model was given.
    model_flag: Fact[str] | None


@dataclass(slots=True, eq=False)
class Engine:
    name: str
    host: Host
    place: Place
    # A hub name, a path or a bucket's URL.
    model: Fact[str] | None
    arguments: dict[str, Argument]
    software: Software
    workload: Workload = field(repr=False)
    # False when a variable, a config file or code may give more arguments.
    arguments_complete: bool = True
    # True when a script hands these keywords to vLLM's own constructor.
    passed_as_written: bool = False
    # True inside a branch of a script, which may not be taken.
    conditional: bool = False
    command_line: CommandLine | None = None
    # The pods' variables, under those of the command and the runtime_env.
    env: dict[str, Variable] = field(default_factory=dict)
    env_complete: bool = True
    # The pod that runs the command or script. Under Serve and Ray Data, Ray chooses it.
    driver: Pod | None = None
    # The pods that can hold its ranks, and every kind of GPU that they can have.
    pods: tuple[Pod, ...] = ()
    gpus: tuple[Fact[Gpu], ...] = ()
    placement: Placement = Placement()
    min_replicas: int = 1
    max_replicas: int = 1
    # The LLMConfig or the processor's config, as written.
    config: Node | None = None
    # The Serve application that holds it.
    application: Node | None = None

    @property
    def ranks(self) -> int | None:
        """TP x PP, the GPUs of one replica. None if either is not a positive number."""
        sizes = [self.value(name) for name in ("tensor_parallel_size", "pipeline_parallel_size")]
        counts = [1 if size is None else whole_number(size) for size in sizes]
        return counts[0] * counts[1] if counts[0] and counts[1] else None

    def value(self, name: str) -> Any:
        """An argument as it was written, or None."""
        return argument.value if (argument := self.arguments.get(name)) else None

    def place_of(self, *names: str) -> Place:
        """That of the first of these arguments that is given, or else the engine's own."""
        return next((self.arguments[name].place for name in names if name in self.arguments), self.place)

    def setting(self, name: str) -> str | None:
        """A variable's text, or None."""
        return variable.value if (variable := self.env.get(name)) else None


@dataclass(slots=True, eq=False)
class Workload:
    """One object that runs Ray or vLLM. `kind` is Kubernetes' own, or ServeConfig for a bare Serve config."""

    kind: str
    name: str
    namespace: str | None
    # That of its name.
    place: Place
    node: Node
    pods: list[Pod] = field(default_factory=list)
    engines: list[Engine] = field(default_factory=list)
    # What may change it before it runs, and could not be read. Its errors are then warnings.
    doubt: str | None = None
    # True when Kubernetes does not run it as written, but all that its chart or controller adds was read.
    pods_known: bool = False
    # The file that builds it.
    kustomization: str | None = None
    # The RayCluster's spec, wherever the kind keeps it.
    ray_cluster: Node | None = None
    # Copies of the whole set of pods: a Deployment's replicas, or a LeaderWorkerSet's groups.
    copies: int = 1
    # Those that share its namespace.
    services: tuple[Service, ...] = ()
    quotas: tuple[Quota, ...] = ()
    # The specs of the Gateway API's InferencePools.
    inference_pools: tuple[Node, ...] = ()
    # The Secrets and ConfigMaps of every namespace, by kind and name.
    sources: Mapping[tuple[str, str], list[Node]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    headless: bool
    place: Place
    spec: Node | None = None


@dataclass(frozen=True, slots=True)
class Quota:
    name: str
    gpus: float
    place: Place


@dataclass(slots=True, eq=False)
class Description:
    """`findings` holds what could not be read: notes, and errors for text that its consumer would refuse too."""

    workloads: list[Workload] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    place: Place = _NOWHERE

    def subjects(self) -> Iterator[Description | Workload | Engine]:
        yield self
        for workload in self.workloads:
            yield workload
            yield from workload.engines
