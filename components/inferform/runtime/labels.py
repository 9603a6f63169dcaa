"""The labels by which the gate, the components and the commands find a workload's objects."""

PREFIX = "inferform.dev/"
WORKLOAD = f"{PREFIX}workload"
REVISION = f"{PREFIX}revision"
STEP = f"{PREFIX}step"
GATED = f"{PREFIX}gated"
"""Holds the revision on a gate's pod. Under REVISION, Services would select the pod."""
