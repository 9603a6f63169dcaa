"""What the images of a Ray cluster must hold, and agree on."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from inferform.catalog.images import infer_image
from inferform.catalog.releases import vllm_release
from inferform.checks.context import Context
from inferform.checks.executor import at_least, executor_of, is_certain, title_of
from inferform.checks.registry import failure, rule, warning
from inferform.findings import Finding
from inferform.readers.description import Engine, Pod, Workload

_VERSION_CHECK = "https://github.com/ray-project/ray/blob/ray-2.52.0/python/ray/_private/utils.py"
_POD = "https://github.com/ray-project/kuberay/blob/v1.7.0/ray-operator/controllers/ray/common/pod.go"
_HTTP_PROBES = Version("2.53")
_PLAIN_PROGRAM = re.compile(r"pip3?|ray|ulimit|echo|sleep|set")


def _head_and_workers(workload: Workload) -> Iterator[tuple[Pod, Pod]]:
    nodes = [pod for pod in workload.pods if pod.runs_ray and pod.max_count]
    for pod in nodes[1:] if nodes and nodes[0].role in ("head", "leader") else ():
        if pod.role == "worker":
            yield nodes[0], pod


def _is_as_shipped(pod: Pod) -> bool:
    """Nothing that could not be read, and no volume, can have added to its image."""
    on_path = {"PATH", "PYTHONPATH"} & pod.env.keys() and pod.mounts
    if not pod.software.known_family and False in (pod.software.has_ray, pod.software.has_wget):
        # A base image gets its packages at start, in more ways than are read.
        volumes = any(mount.kind != "memory" for mount in pod.mounts)
        if volumes or not all(_PLAIN_PROGRAM.fullmatch(command.words[0]) for command in pod.commands):
            return False
    return not (pod.opaque or on_path or any(re.search("-packages|/bin", mount.path) for mount in pod.mounts))


@rule("ray-mismatch", Workload, _VERSION_CHECK)
def ray_mismatch(workload: Workload, context: Context) -> Iterator[Finding]:
    """The head and every worker must run the same Ray.

    A worker with another one exits with "Version mismatch: The cluster was started with ...". The `rayVersion` field
    installs nothing, so a stale one is harmless.
    """
    for head, worker in _head_and_workers(workload):
        first, other = head.software.ray, worker.software.ray
        if first and other and first.value != other.value and "rayVersion" not in (first.origin, other.origin):
            yield failure(
                is_certain(first, other) and _is_as_shipped(head) and _is_as_shipped(worker),
                f"Ray version mismatch: {title_of(head)} runs Ray {first.value} and {title_of(worker)} runs "
                f"{other.value}, so the worker cannot join",
                "use the same image, or at least the same Ray version, for both",
                other.place,
            )
        images = [infer_image(pod.software.image or "") for pod in (head, worker)]
        if any(image.floats and image.has_ray for image in images) and any(image.ray for image in images):
            yield warning(
                f"{title_of(head)} runs {head.software.image} and {title_of(worker)} runs {worker.software.image}; a "
                "tag that moves soon has another Ray, and with that version mismatch the worker cannot join",
                "use the same image, or at least the same Ray version, for both",
                worker.software.place,
            )


@rule("ray-replaced", Engine, "https://github.com/ray-project/ray/issues/50931")
def ray_replaced(engine: Engine, context: Context) -> Iterator[Finding]:
    """A `runtime_env` must not install another Ray than the cluster's.

    Its setup fails with "Changing the ray version is not allowed". That happens with a pin of Ray itself, and with a
    vLLM whose own requirement rules out the cluster's Ray.
    """
    pod, software = engine.driver or next(iter(engine.pods), None), engine.software
    if not pod or not pod.runs_ray or not (cluster := pod.software.ray) or software.image != pod.software.image:
        return
    if software.ray and software.ray.value != cluster.value:
        cause, fact = f"the pin of Ray {software.ray.value}", software.ray
    elif software.vllm and software.vllm_from_pip and not pod.software.vllm_from_pip:
        release, fact = vllm_release(software.vllm.value), software.vllm
        if release.outside or cluster.value in SpecifierSet(release.ray_requirement or ""):
            return
        cause = f"vLLM {fact.value}, which requires ray{release.ray_requirement},"
    else:
        return
    yield failure(
        is_certain(cluster, fact),
        f"in runtime_env, {cause} makes pip replace the cluster's Ray {cluster.value}: a version mismatch, refused "
        "with 'Changing the ray version is not allowed'",
        "use an image whose Ray meets it, or one that already has vLLM",
        fact.place,
    )


@rule("python-mismatch", Workload, _VERSION_CHECK)
def python_mismatch(workload: Workload, context: Context) -> Iterator[Finding]:
    """The head and every worker must run the same Python, down to the patch level.

    Ray refuses a worker with "Version mismatch: The cluster was started with" even for 3.12.9 against 3.12.10, and
    images from different makers seldom agree that far. From Ray 2.51, `RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor`
    relaxes the check.
    """
    for head, worker in _head_and_workers(workload):
        first, other = head.software, worker.software
        if not first.image or not other.image or first.image == other.image:
            continue
        if first.python and other.python and first.python.value.split(".")[:2] != other.python.value.split(".")[:2]:
            yield failure(
                first.python.certain and other.python.certain and _is_as_shipped(head) and _is_as_shipped(worker),
                f"Python version mismatch: {title_of(head)} has Python {first.python.value} and {title_of(worker)} "
                f"has {other.python.value}, so the worker cannot join",
                "use the same image for both, or tags with the same Python",
                other.place,
            )
            continue
        level = worker.env.get("RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL")
        relaxed = level and level.value == "minor" and (not other.ray or at_least(other.ray, "2.51"))
        both_rays = all((infer_image(image).family or "").startswith("ray") for image in (first.image, other.image))
        if not relaxed and not both_rays:
            yield warning(
                f"{title_of(head)} runs {first.image} and {title_of(worker)} runs {other.image}; the worker joins only "
                "if they have the same Ray version, and the same Python version to the patch level",
                "use the same image for both",
                other.place,
            )


@rule("ray-missing", Workload, _POD)
def ray_missing(workload: Workload, context: Context) -> Iterator[Finding]:
    """A pod that starts Ray, or uses it as vLLM's executor, needs it installed.

    `vllm/vllm-openai` has had no Ray since 0.18, so `ray start` ends in "ray: command not found". KubeRay also runs
    `ray health-check` in a worker's init container, before any start command can install it.
    """
    drivers = [engine.driver for engine in workload.engines if executor_of(engine) == "ray"]
    for pod in workload.pods:
        image = pod.software.image
        if pod.software.has_ray is False and (pod.runs_ray or pod in drivers):
            outcome = "`ray start` fails with 'command not found'" if pod.runs_ray else "vLLM cannot use it as executor"
            yield failure(
                _is_as_shipped(pod),
                f"{image} does not include Ray, so on {title_of(pod)} {outcome}",
                "use an image with Ray installed, such as rayproject/ray-llm, or build one that adds ray[default]",
                pod.software.place,
            )
        elif pod.software.has_ray is None and _follows_vllm(pod) and (pod.runs_ray or pod in drivers):
            yield warning(
                f"{image} follows vLLM's newest release, which does not include Ray",
                "use an image with Ray installed, such as rayproject/ray-llm, or build one that adds ray[default]",
                pod.software.place,
            )
        elif workload.ray_cluster and pod.role == "worker" and infer_image(image or "").has_ray is False:
            yield warning(
                f"{image} does not include Ray, and KubeRay's wait-gcs-ready init container needs it before the start "
                "command can install Ray",
                "build Ray into the image, or run the operator with ENABLE_INIT_CONTAINER_INJECTION=false",
                pod.software.place,
            )


def _follows_vllm(pod: Pod) -> bool:
    image = infer_image(pod.software.image or "")
    return image.floats and image.family == "vllm-openai" and _is_as_shipped(pod)


@rule("probe-tool-missing", Workload, _POD)
def probe_tool_missing(workload: Workload, context: Context) -> Iterator[Finding]:
    """The image must have the tools that its probes call.

    The probes that KubeRay injects call `wget` when `rayVersion` is below 2.53 or absent, and so does the readiness
    probe of every RayService worker. Without it the pod never becomes ready: "wget: command not found".
    """
    declared = workload.ray_cluster["rayVersion"].spelling if workload.ray_cluster else None
    release = re.match(r"v?(\d{1,4}\.\d{1,4})", declared or "", re.ASCII)
    over_http = release is not None and Version(release[1]) >= _HTTP_PROBES
    for pod in workload.pods:
        if pod.software.has_wget is not False:
            continue
        probes = {name: pod.container[f"{name}Probe"] for name in ("liveness", "readiness", "startup")}
        own = [name for name, probe in probes.items() if re.search(r"\bwget\b", str(probe["exec"].value))]
        own = [name for name in own if "||" not in str(probes[name].value)]
        injected = [] if over_http else ["liveness", "readiness"]
        if over_http and workload.kind == "RayService" and pod.role == "worker":
            injected = ["readiness"]
        injected = [name for name in injected if workload.ray_cluster and not probes[name]]
        if own or injected:
            whose = f"the {' and '.join(own)} probe command" if own else f"KubeRay's {' and '.join(injected)} probe"
            yield failure(
                _is_as_shipped(pod),
                f"{whose} of {title_of(pod)} calls wget, which {pod.software.image} does not have, so it always fails",
                "install wget in the image, or give the container httpGet probes of its own",
                pod.software.place,
            )


@rule("vllm-missing", Engine, "https://docs.ray.io/en/latest/serve/llm/quick-start.html")
def vllm_missing(engine: Engine, context: Context) -> Iterator[Finding]:
    """vLLM must be in the image, or be installed at start.

    `rayproject/ray` does not hold it; `rayproject/ray-llm` does. From Ray 2.49, importing `ray.serve.llm` imports
    vLLM, and Serve may build the application on any node, the head included.
    """
    if engine.software.has_vllm is False and not any(pod.software.has_vllm is not False for pod in engine.pods):
        yield failure(
            engine.host != "serve-app" and all(map(_is_as_shipped, engine.workload.pods)),
            f"{engine.software.image} does not include vLLM and nothing installs it: \"No module named 'vllm'\"",
            "use a rayproject/ray-llm image",
            engine.software.place,
        )
    elif engine.host == "serve-llm" and at_least(engine.software.ray, "2.49") and not engine.software.vllm_from_pip:
        for pod in engine.workload.pods:
            if (
                engine.software.known_family
                and pod.software.has_vllm is False
                and pod.max_count
                and _is_as_shipped(pod)
            ):
                yield warning(
                    f"{pod.software.image} does not include vLLM, so if Serve builds the application or runs its "
                    f"ingress on {title_of(pod)}, it fails: \"No module named 'vllm'\"",
                    f"use {engine.software.image} there too",
                    pod.software.place,
                )


@rule("vllm-installed-at-start", Engine, "https://docs.ray.io/en/latest/ray-core/handling-dependencies.html")
def vllm_installed_at_start(engine: Engine, context: Context) -> Iterator[Finding]:
    """vLLM should come with the image.

    Installing it downloads several gigabytes on every node at every start, while the GPUs idle. Ray gives a
    `runtime_env` 600 seconds by default, and whatever is not pinned may differ from one pod to the next.
    """
    if place := engine.software.vllm_from_pip:
        which = f"vLLM {engine.software.vllm.value}" if engine.software.vllm else "an unpinned vLLM"
        how = "runtime_env's pip" if re.search("runtime_?env", place.path or "", re.IGNORECASE) else "`pip install`"
        message = (
            f"{how} installs {which} at every start, which is slow and can hit a timeout or pull in other versions"
        )
        yield warning(
            message, "bake it into the image, or use rayproject/ray-llm; `inferform image` writes a Dockerfile", place
        )
