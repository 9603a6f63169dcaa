"""A pool of nodes with one kind of GPU."""

from typing import Literal

from inferform.spec.base import Spec, Text, doc, group


class Taint(Spec):
    """As in Kubernetes."""

    key: str = doc("The taint's key.")
    value: Text | None = doc("The taint's value.", None)
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = doc("The taint's effect.", "NoSchedule")


class PoolSpec(Spec):
    """Nodes with one kind of GPU."""

    provider: Literal["existing"] = doc("What provides the nodes.", "existing")
    gpu: str | None = doc("The GPU kind, such as H100 or a100-80gb.", None)
    gpus_per_node: int | None = doc("GPUs on each node.", None, ge=1)
    max_nodes: int = doc("The most nodes; of existing nodes, how many there are.", 1, ge=1)
    labels: dict[str, Text] = group("Labels of the nodes, which workloads select.", dict)
    taints: list[Taint] = group("Taints of the nodes, which workloads tolerate.", list)
    driver: Text | None = doc("The NVIDIA driver's version.", None)
    runtime_class: str | None = doc("The RuntimeClass that GPU pods need, such as nvidia.", None)
    architecture: Literal["amd64", "arm64"] | None = doc("The nodes' CPU architecture.", None)
