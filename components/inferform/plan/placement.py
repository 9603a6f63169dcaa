"""How the ranks of one replica are laid on pods, and how large those pods are."""

import math
from dataclasses import dataclass
from typing import Literal

from inferform.plan.pools import PoolPlan
from inferform.spec.quantity import canonical_quantity
from inferform.spec.workload import Resources

# What the kubelet, the system and DaemonSets keep of a node.
_USABLE_SHARE = 0.85
_RESERVED_GIB = 1.5


@dataclass(frozen=True)
class Placement:
    """Every rank has a bundle of one GPU. A replica fills its pods, so packing cannot split a tensor group."""

    gpus_per_pod: int
    pods: int

    @property
    def gpus(self) -> int:
        return self.gpus_per_pod * self.pods

    @property
    def bundles(self) -> list[dict[str, int]]:
        return [{"GPU": 1} for _ in range(self.gpus)]

    @property
    def strategy(self) -> Literal["STRICT_PACK", "PACK"]:
        return "STRICT_PACK" if self.pods == 1 else "PACK"

    def replicas_on(self, pool: PoolPlan) -> int:
        """How many such replicas the whole pool holds."""
        return pool.max_nodes * (pool.gpus_per_node // self.gpus_per_pod) // self.pods


@dataclass(frozen=True)
class PodSize:
    """In Kubernetes' canonical spelling."""

    cpu: str
    memory: str
    disk: str
    shm: str
    gpus: int = 0


def place(tensor: int, pipeline: int, gpus_per_node: int) -> Placement:
    """A pod holds as many whole stages as fit a node. A tensor group wider than a node is cut into equal pods."""
    if tensor <= gpus_per_node:
        per_pod = tensor * _largest_divisor(pipeline, gpus_per_node // tensor)
    else:
        per_pod = _largest_divisor(tensor, gpus_per_node)
    return Placement(per_pod, tensor * pipeline // per_pod)


def worker_size(given: Resources, pool: PoolPlan, gpus: int, download_gib: float = 0, pinned_gib: float = 0) -> PodSize:
    """Each rank is a process that keeps a core busy, beside Ray's own and the engine's front end.

    A pod never asks for more than its GPUs' share of a node, or the other GPUs could not be used. `pinned_gib` is
    host memory that the engine cannot do without, such as offloaded weights.
    """
    share = gpus / pool.gpus_per_node * _USABLE_SHARE
    shm = 2 + gpus
    cpu, memory = 2.0 + 2 * gpus, 10.0 + 6 * gpus + shm + pinned_gib
    if pool.cpus_per_node:
        cpu = min(cpu, math.floor(pool.cpus_per_node * share * 2) / 2 or 0.25)
    if pool.memory_gib_per_node:
        room = (pool.memory_gib_per_node - _RESERVED_GIB) * share
        memory = min(memory, max(math.floor(room), pinned_gib + shm))
    return PodSize(
        given.cpu or canonical_quantity(cpu),
        given.memory or _gibibytes(memory),
        given.disk or _gibibytes(8 + download_gib * 1.1),
        given.shm or _gibibytes(shm),
        gpus,
    )


def head_size(given: Resources) -> PodSize:
    """The head imports vLLM and torch to build the application, and again for each ingress replica."""
    return PodSize(given.cpu or "1", given.memory or "8Gi", given.disk or "2Gi", given.shm or "1Gi")


def _largest_divisor(number: int, limit: int) -> int:
    return next(divisor for divisor in range(min(number, limit), 0, -1) if number % divisor == 0)


def _gibibytes(amount: float) -> str:
    return canonical_quantity(f"{math.ceil(amount)}Gi")
