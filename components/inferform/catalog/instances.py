"""GPU instance types of AWS, Google Cloud and Azure, with their list prices."""

from dataclasses import dataclass
from functools import cache

from inferform.catalog.gpus import Gpu, all_gpus
from inferform.catalog.tables import read_json, read_rows

INSTANCE_LABELS = (
    "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/instance-type",
    "karpenter.azure.com/sku-name",
)
"""Node labels whose value is an instance type."""


@dataclass(frozen=True)
class Instance:
    cloud: str
    """`aws`, `gcp` or `azure`."""
    name: str
    gpu: Gpu
    gpu_count: int
    cpus: int
    memory_gib: float
    architecture: str
    """`amd64` or `arm64`."""
    usd_per_hour: float | None
    """On demand, in `prices_region(cloud)`. None where the source has no price."""


@cache
def all_instances() -> tuple[Instance, ...]:
    gpus = {gpu.name: gpu for gpu in all_gpus()}
    return tuple(
        Instance(
            cloud=row["cloud"],
            name=row["name"],
            gpu=gpus[row["gpu"]],
            gpu_count=int(row["gpus"]),
            cpus=int(row["cpus"]),
            memory_gib=float(row["memory_gib"]),
            architecture=row["architecture"],
            usd_per_hour=float(row["usd_per_hour"]) if row["usd_per_hour"] else None,
        )
        for row in read_rows("instances")
    )


def find_instance(name: str) -> Instance | None:
    """In any case. The three clouds share no name."""
    return _by_name().get(name.strip().lower())


def prices_date(cloud: str) -> str:
    """When the cloud's prices were taken, as YYYY-MM-DD."""
    return str(read_json("prices")[cloud]["date"])


def prices_region(cloud: str) -> str:
    return str(read_json("prices")[cloud]["region"])


@cache
def _by_name() -> dict[str, Instance]:
    return {instance.name.lower(): instance for instance in all_instances()}
