"""The KubeRay operator."""

from inferform.spec.base import Spec, doc


class OperatorSpec(Spec):
    """KubeRay, from its Helm chart or already installed."""

    installed: bool = doc("KubeRay is already there: check its version and install nothing.", False)
