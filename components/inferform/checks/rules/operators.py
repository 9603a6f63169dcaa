"""Objects that their operator refuses, or makes no working pods of."""

import re
from collections.abc import Callable, Iterator

from inferform.checks.container import is_of, is_stock
from inferform.checks.context import Context
from inferform.checks.registry import error, failure, rule, warning
from inferform.checks.rules.names import valid_name
from inferform.documents import Node
from inferform.findings import Finding
from inferform.readers.description import Engine, Workload
from inferform.readers.environment import known_text

_KUBEAI_SCHEMES = ("hf", "pvc", "ollama", "s3", "gs", "oss")
_OF_VLLM_CONFIG = ("extraArgs", "maxModelLen", "tensorParallelSize", "gpuMemoryUtilization", "dtype")
_GROUPS = {"InferenceService": "serving.kserve.io", "Model": "kubeai.org"}
_MODELS = "/mnt/models"


@rule("operator-spec", Workload, "https://kubernetes.io/docs/concepts/extend-kubernetes/operator/")
def operator_spec(workload: Workload, context: Context) -> Iterator[Finding]:
    """An object must pass its operator's own validation.

    These are the checks of KubeRay, LeaderWorkerSet, KServe, KubeAI, Compose and the chart `vllm-stack` that a manifest
    can fail. A Ray head that lists any ports must name those that KubeRay looks for: "dashboard port is not found".
    KServe puts a model at `/mnt/models` only if it is given a `storageUri`.
    """
    if context.in_stack or not (judge := _BY_KIND.get(workload.kind)):
        return
    if workload.kind not in _GROUPS or is_of(workload, _GROUPS[workload.kind], workload.kind):
        yield from judge(workload, workload.node["spec"])


def _ray(workload: Workload, spec: Node) -> Iterator[Finding]:
    if not (cluster := workload.ray_cluster):
        return
    head = cluster["headGroupSpec"]
    ports, own_service = head.at("template", "spec", "containers", 0, "ports"), head["headService"]
    names = [each["name"].text or "" for each in ports]
    if names and workload.kind != "RayCluster" and "dashboard" not in names and not own_service.at("spec", "ports"):
        message = "the head lists its ports and has none named dashboard, so KubeRay cannot submit anything to it"
        certain = spec["submissionMode"].value in (None, "K8sJobMode", "HTTPMode")
        yield failure(certain, message, "add `{name: dashboard, containerPort: 8265}`", ports.place)
    if workload.kind == "RayService":
        if names and not any(re.match("serve(-|$)", name) for name in names) and not spec["serveService"]:
            message = "the head lists its ports and has none named serve, so KubeRay creates no Service for Serve"
            yield error(message, "add `{name: serve, containerPort: 8000}`", ports.place)
        if name := own_service.at("metadata", "name"):
            # Older operators ignore it.
            yield warning("KubeRay refuses a RayService that names its headService", "remove the name", name.place)
    if (ttl := spec["ttlSecondsAfterFinished"]).value and spec["shutdownAfterJobFinishes"].value is not True:
        # Older operators ignore it.
        message = "KubeRay refuses ttlSecondsAfterFinished without shutdownAfterJobFinishes"
        yield warning(message, "set `shutdownAfterJobFinishes: true`", ttl.place)
    for group in (head, *cluster["workerGroupSpecs"]):
        twice = [key for key in ("num-cpus", "num-gpus", "memory", "resources") if group["rayStartParams"][key].text]
        if twice and group["resources"].value:
            message = f"the group has both `resources` and {twice[0]} in rayStartParams, which KubeRay refuses"
            yield error(message, "keep only one of them", group["resources"].place)
        policy = group.at("template", "spec", "restartPolicy")
        scales = cluster["enableInTreeAutoscaling"].value is True
        if (
            policy.value in ("Always", "OnFailure")
            and scales
            and cluster.at("autoscalerOptions", "version").value == "v2"
        ):
            yield error(f"the autoscaler v2 takes no restartPolicy {policy.text}", "set it to Never", policy.place)


def _leader_worker_set(workload: Workload, spec: Node) -> Iterator[Finding]:
    group = spec["leaderWorkerTemplate"]
    size, part = group["size"].value, group.at("subGroupPolicy", "subGroupSize")
    if (
        type(size) is int
        and type(part.value) is int
        and part.value > 0
        and size % part.value
        and (size - 1) % part.value
    ):
        message = f"the subGroupSize {part.value} divides neither the group's size {size} nor its {size - 1} workers"
        yield error(message, "choose one that divides either", part.place)


def _inference_service(workload: Workload, spec: Node) -> Iterator[Finding]:
    predictor = spec["predictor"]
    model, workers = predictor["model"], predictor["workerSpec"]
    if not re.search(r"'(storage(Uris?)?|STORAGE_URI)'|storage-?initializer", str(workload.node.value), re.IGNORECASE):
        yield from (finding for engine in workload.engines for finding in _without_storage(engine, predictor))
    if "." in (name := known_text(workload.node.at("metadata", "name")) or ""):
        yield error("KServe takes no dot in an InferenceService's name", f"name it {valid_name(name, 63)}")
    given = model or predictor["containers"][0]
    for word in given["args"]:
        if isinstance(word.value, int | float):
            yield error(
                "an argument is a number or a boolean in YAML, and must be a string", "put it in quotes", word.place
            )
    if workload.engines and not model["runtime"] and not any(pod.memory_limit for pod in workload.pods):
        message = "with no memory limit, KServe gives the container 2Gi by default, and vLLM is OOMKilled"
        yield warning(message, "set resources.limits.memory", given.place)
    if not workers or not model:
        return
    for entry in model["env"]:
        if (variable := entry["name"].text) in ("TENSOR_PARALLEL_SIZE", "PIPELINE_PARALLEL_SIZE"):
            message = f"with a workerSpec, KServe refuses the variable {variable}"
            yield error(message, "use the workerSpec's tensorParallelSize and pipelineParallelSize", entry.place)
    if (uri := known_text(model["storageUri"])) and not uri.startswith(("pvc://", "oci://")):
        message = f"a multi-node InferenceService takes only a pvc:// or oci:// storageUri, and not {uri[:80]}"
        yield error(message, "download the model to a ReadWriteMany claim first", model["storageUri"].place)


def _without_storage(engine: Engine, predictor: Node) -> Iterator[Finding]:
    pod = engine.driver
    if not pod or not engine.model or engine.model.value.rstrip("/") != _MODELS or pod.opaque or pod.commands[1:]:
        return
    if not any((each["mountPath"].text or "").startswith("/mnt") for each in pod.container["volumeMounts"]):
        message = f"vLLM reads its model at {_MODELS}, but the service has no storageUri, so KServe puts nothing there"
        # Another image may hold the model, and another runtime may name it.
        certain = is_stock(pod.software) and not engine.workload.node.at("metadata", "annotations")
        yield failure(certain, message, "add a storageUri, or name the model in args", predictor.place)


def _llm_inference_service(workload: Workload, spec: Node) -> Iterator[Finding]:
    """Its webhook judges the object alone, before any `baseRefs` are merged."""
    for role in (spec, spec["prefill"]):
        sizes = role["parallelism"]
        data, local, stages = (sizes[key].value for key in ("data", "dataLocal", "pipeline"))
        if role["worker"] and not (data or local or stages):
            message = "with a worker, KServe requires parallelism.data or parallelism.pipeline"
            yield error(message, "add one of them, or remove worker", role["worker"].place)
        elif stages and (data or local):
            yield error("KServe refuses pipeline and data parallelism together", "remove one of them", sizes.place)
        elif bool(data) != bool(local):
            yield error("KServe requires parallelism.data and parallelism.dataLocal together", "give both", sizes.place)


def _kubeai_model(workload: Workload, spec: Node) -> Iterator[Finding]:
    url, cached = spec["url"], spec["cacheProfile"].value
    scheme = (known_text(url) or "hf://").partition("://")[0]
    if scheme not in _KUBEAI_SCHEMES:
        yield error(
            "a Model's url must start with hf://, pvc://, s3://, gs:// or oss://", "write hf://ORG/NAME", url.place
        )
    elif scheme in ("gs", "oss") and not cached:
        yield error(f"KubeAI takes a {scheme}:// url only with a cacheProfile", "add a cacheProfile", url.place)
    elif scheme == "pvc" and cached:
        yield error("KubeAI takes no cacheProfile with a pvc:// url", "remove it", spec["cacheProfile"].place)
    if (profile := known_text(spec["resourceProfile"])) and not re.fullmatch(r"[^:]+:\d+", profile):
        message = f"the resourceProfile {profile[:60]} is not NAME:MULTIPLE, so KubeAI creates no pod"
        yield error(message, f"write {profile.partition(':')[0][:60]}:1", spec["resourceProfile"].place)
    least, most = spec["minReplicas"].value, spec["maxReplicas"].value
    if type(least) is int and type(most) is int and least > most:
        yield error(f"minReplicas is {least}, more than maxReplicas {most}", "raise it", spec["maxReplicas"].place)


def _compose_service(workload: Workload, service: Node) -> Iterator[Finding]:
    for device in service.at("deploy", "resources", "reservations", "devices"):
        if not device["capabilities"].value:
            yield error("Compose requires `capabilities` for a device", "add `capabilities: [gpu]`", device.place)
        elif device["count"].value and device["device_ids"].value:
            yield error("a device's count and device_ids are exclusive", "remove `count`", device["count"].place)


def _stack_values(workload: Workload, spec: Node) -> Iterator[Finding]:
    """Helm drops a value that the chart does not read."""
    for model in (workload.node["servingEngineSpec"] or spec.at("values", "servingEngineSpec"))["modelSpec"]:
        if (name := known_text(model["name"])) and not re.fullmatch(r"[a-z0-9-]+", name):
            message = (
                f"the chart puts {name[:60]} in a Service's name, which takes only lowercase letters, digits and -"
            )
            yield error(message, f"name it {valid_name(name, 40)}", model["name"].place)
        stages = model.at("vllmConfig", "pipelineParallelSize")
        if type(stages.value) is int and stages.value > 1 and not model["raySpec"]:
            message = "the chart reads pipelineParallelSize only with a raySpec, and ignores it here"
            yield warning(message, "add a raySpec, or put --pipeline-parallel-size in extraArgs", stages.place)
        for key, node in model.items():
            if key in _OF_VLLM_CONFIG:
                yield warning(f"the chart ignores {key} outside vllmConfig", "move it into vllmConfig", node.place)


_BY_KIND: dict[str, Callable[[Workload, Node], Iterator[Finding]]] = {
    **dict.fromkeys(("RayCluster", "RayService", "RayJob"), _ray),
    "LeaderWorkerSet": _leader_worker_set,
    "InferenceService": _inference_service,
    "LLMInferenceService": _llm_inference_service,
    **dict.fromkeys(("HelmValues", "HelmRelease"), _stack_values),
    "Model": _kubeai_model,
    "ComposeService": _compose_service,
}
