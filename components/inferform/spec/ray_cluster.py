"""A long-lived Ray cluster."""

from inferform.spec.workload import Pods


class RayClusterSpec(Pods):
    """A CPU head and autoscaled workers."""
