"""The `accelerator_type:` resources that a Ray node advertises."""

import re

from inferform.catalog.gpus import Gpu
from inferform.readers.description import UNKNOWN, Pod

PREFIX = "accelerator_type:"


def detected_type(gpu: Gpu) -> str | None:
    """Ray takes the word after the maker's in the product's name. Releases differ where that word has no digit."""
    word = gpu.products[0].split()[1].partition("-")[0] if gpu.products else ""
    return word if re.search(r"\d", word) else None


def offers_accelerator(pod: Pod, wanted: str) -> bool | None:
    """None when the pod's GPU is not known well enough to tell."""
    if PREFIX + wanted in pod.ray_resources:
        return True
    if pod.opaque or pod.hardware.other_accelerator or UNKNOWN in pod.ray_resources:
        return None
    if pod.ray_resources.get("GPU", pod.gpus) == 0 or re.fullmatch(r"A100-\d\dG", wanted):
        return False
    answers = {_is_named(gpu, wanted) for gpu in pod.hardware.gpus}
    return None if not answers or None in answers else True in answers


def _is_named(gpu: Gpu, wanted: str) -> bool | None:
    if detected := detected_type(gpu):
        return detected == wanted
    # Every release's name for such a card starts as that word does: G or GeForce-RTX-4090, RTX or RTX-A6000.
    return None if not gpu.products or gpu.products[0].split()[1].startswith(wanted.partition("-")[0]) else False
