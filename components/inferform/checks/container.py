"""What a container holds when vLLM starts in it, and who may write where."""

import re
from collections.abc import Iterable
from posixpath import basename, normpath

from inferform.catalog.images import infer_image, is_stock_image
from inferform.checks.context import Context
from inferform.readers.description import Engine, Mount, Pod, Software, Workload

# Kinds whose pods are as they were written. The operator or chart behind any other adds volumes and variables.
_PLAIN_KINDS = {
    *("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "LeaderWorkerSet"),
    *("RayCluster", "RayService", "RayJob", "RayCronJob"),
}
# These leave no file behind and listen on no port.
_IDLE = {"set", "echo", "printf", "sleep", "ulimit", "unset", "nvidia-smi", "hostname", "env", "ls", "true", "trap"}
_INJECTS = re.compile(r"inject|sidecar|fluid\.io|kserve|dapr", re.IGNORECASE)


def is_kubernetes_kind(workload: Workload) -> bool:
    """Whether the API server gets its pods' fields as they were written."""
    return workload.kind in _PLAIN_KINDS


def is_plain_kind(workload: Workload) -> bool:
    """Whether its pods have no flag, volume or container but those that were read."""
    return workload.pods_known or workload.kind in _PLAIN_KINDS


def has_known_container(workload: Workload) -> bool:
    """Whether its flags and volumes are all known, though its operator has a part in the model's name or the wiring."""
    return (
        is_plain_kind(workload)
        or workload.kind == "StormService"
        or is_of(workload, "serving.kserve.io", "InferenceService")
    )


def is_of(workload: Workload, group: str, kind: str) -> bool:
    """Other projects have kinds of the same names as KServe's and KubeAI's."""
    return workload.kind == kind and (workload.node["apiVersion"].text or "").startswith(f"{group}/")


def written_pods(workload: Workload, context: Context) -> list[Pod]:
    """Those whose template is the user's own. One with no image is a patch to another."""
    if context.in_stack or not is_kubernetes_kind(workload):
        return []
    return [pod for pod in workload.pods if pod.container["image"]]


def script_of(pod: Pod) -> str:
    """The container's `command` and `args` as one text, with no comments or line continuations."""
    text = " ".join(word.text or "" for key in ("command", "args") for word in pod.container[key])
    return re.sub(r"(?m)^[ \t]*#.*$", "", text).replace("\\\n", " ")


def sends_to_background(script: str) -> bool:
    """Whether it has an `&` that is part of neither `&&` nor a redirection."""
    return bool(re.search(r"(?<![&>])&(?![&>])", script))


def is_stock(software: Software, family: str | None = None) -> bool:
    """Whether it is the maker's own image, and no build on top of it."""
    image = software.image or ""
    return is_stock_image(image) and family in (None, infer_image(image).family)


def other_programs(engine: Engine, pod: Pod) -> Iterable[str]:
    """What the container runs beside the engine and Ray."""
    own = engine.command_line.command.nodes if engine.command_line else None
    for command in pod.commands:
        program = basename(command.words[0])
        is_engine = command.nodes == own or ("vllm" in " ".join(command.words[:3]) and program != "pip")
        if program != "ray" and not (is_engine and "install" not in command.words):
            yield program


def runs_only_engine(engine: Engine, pod: Pod) -> bool:
    """Whether nothing else in the container can make a file or answer on a port."""
    if pod.opaque or not _IDLE.issuperset(other_programs(engine, pod)):
        return False
    script = str([pod.container[key].value for key in ("command", "args")])
    return not re.search(r"(?<![-=])>(?!&)", script) and not pod.container["lifecycle"]["postStart"]


def may_be_injected(pod: Pod) -> bool:
    """Whether its metadata asks a webhook for containers or volumes."""
    metadata = (pod.spec.parent or pod.spec)["metadata"]
    return any(_INJECTS.search(key) for section in ("annotations", "labels") for key, _ in metadata[section].items())


def installs_packages(engine: Engine) -> bool:
    """Whether Python may find more, or other, packages than the image has."""
    pods = engine.pods or engine.workload.pods
    changed = any(pod.opaque or any("-packages" in mount.path for mount in pod.mounts) for pod in pods)
    installs = re.search(r"\b(pip\d?|uv|conda)\b", str(engine.workload.node.value))
    return changed or bool(installs) or "PYTHONPATH" in engine.env or not pods


def absolute(path: str, pod: Pod) -> str:
    home = "/vllm-workspace" if infer_image(pod.software.image or "").family == "vllm-openai" else "/home/ray"
    return normpath(path if path.startswith("/") else f"{pod.container['workingDir'].text or home}/{path}")


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def mount_at(pod: Pod, path: str) -> Mount | None:
    """The volume that holds a path."""
    return max((mount for mount in pod.mounts if is_within(path, mount.path)), key=lambda m: len(m.path), default=None)


def security(pod: Pod, name: str) -> object:
    """A field of the container's securityContext, or else of the pod's."""
    own = pod.container.at("securityContext", name)
    return (own or pod.spec.at("securityContext", name)).value
