"""What a pool's declaration means to the workloads on it."""

from dataclasses import dataclass
from typing import Any

from inferform.catalog.gpus import Gpu
from inferform.spec.pool import PoolSpec


@dataclass(frozen=True)
class PoolPlan:
    name: str
    spec: PoolSpec
    gpu: Gpu
    gpus_per_node: int
    max_nodes: int
    architecture: str
    driver: str | None
    runtime_class: str | None
    node_selector: dict[str, str]
    """For a provisioned pool this holds a hash of the hardware, so new hardware is a new revision."""
    tolerations: list[dict[str, Any]]
    node_labels: dict[str, str]
    """Labels that mark this pool's nodes whatever their hardware. Heads keep away from nodes that have them all."""
    pod_annotations: dict[str, str]
    cpus_per_node: float | None
    memory_gib_per_node: float | None
    disk_gib: float | None
    usd_per_node_hour: float | None
