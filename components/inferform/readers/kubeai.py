"""KubeAI's Model, read as the pod that its controller makes."""

import re

from inferform.catalog.gpus import gpu_candidates
from inferform.readers.commands import API_SERVER, read_commands
from inferform.readers.description import UNKNOWN, Command, Hardware, Mount, Pod, Workload
from inferform.readers.engines import Site
from inferform.readers.environment import known_text, read_variables
from inferform.readers.numbers import count, whole_number
from inferform.readers.pods import container_words
from inferform.readers.scope import Scope
from inferform.readers.software import read_image


def read_kubeai_model(workload: Workload, scope: Scope) -> None:
    spec = workload.node["spec"]
    if spec["engine"].value != "VLLM":
        return
    workload.copies = count(spec["minReplicas"].value, 1)
    env = read_variables(spec["env"])
    shm = Mount("/dev/shm", "memory", None, spec.place)
    # The chart adds the hub token and the cache, and picks the image if the Model names none.
    pod = Pod(
        workload.name, "pod", spec.place, spec, spec, read_image(spec["image"]), Hardware(), env=env, mounts=(shm,)
    )
    pod.env_complete = False
    pod.files = {file["path"].text or "": file["content"] for file in spec["files"]}
    _read_profile(pod, scope)
    workload.pods.append(pod)
    url = (known_text(spec["url"]) or UNKNOWN).partition("?")[0]
    words = [*API_SERVER, f"--model={url.removeprefix('hf://')}"]
    if url.startswith("s3://") and not spec["cacheProfile"]:
        words.append("--load-format=runai_streamer")
    if spec["adapters"]:
        words.append("--enable-lora")
    args = [*spec["args"]]
    command = Command((*words, *container_words(args, env)), (*[spec["url"]] * len(words), *args), env)
    read_commands([command], Site(workload, scope, pod))


def _read_profile(pod: Pod, scope: Scope) -> None:
    """The chart's profiles are named for their GPU and hold one, and `:N` multiplies them."""
    node = pod.spec["resourceProfile"]
    profile, _, multiple = (node.text or "").partition(":")
    if re.match("cpu|amd|.*tpu", profile):
        pod.gpus, pod.hardware = None, Hardware(other_accelerator=profile)
        return
    gpus = gpu_candidates(profile[:100]) if profile.startswith("nvidia-gpu-") else ()
    pod.gpus = whole_number(multiple) if re.fullmatch(r"nvidia-gpu-[a-z]+\d+[a-z]?(-\d+gb)?", profile) else None
    if scope.gpu in (gpus or [scope.gpu]) and scope.gpu:
        gpus = (scope.gpu,)
    pod.hardware = Hardware(gpus, node.place)
