"""Batch inference."""

from inferform.spec.workload import EngineWorkload


class JobSpec(EngineWorkload):
    """Runs a model over a data set, once."""
