"""RayCluster, RayService and RayJob."""

import json
import math
import re
from dataclasses import replace

from packaging.version import Version

from inferform.documents import Node
from inferform.findings import Place
from inferform.readers.commands import read_commands, read_pod_engines
from inferform.readers.description import UNKNOWN, Fact, Pod, Role, Variable, Workload
from inferform.readers.embedded import read_embedded
from inferform.readers.engines import Site
from inferform.readers.environment import read_variables
from inferform.readers.llm_configs import read_bundle, read_processor_config
from inferform.readers.numbers import count, number, quantity
from inferform.readers.pods import RAY_START, read_pod
from inferform.readers.scope import Scope
from inferform.readers.scripts import read_script
from inferform.readers.serve import read_serve_config
from inferform.readers.shell import Shell
from inferform.readers.software import with_commands

_BATCH_DRIVERS = ("inferform.batch.driver", "inferform_runtime.batch")
"""Of each edition."""
UNLIMITED_PODS = 2**31 - 1
_GIVEN = {RAY_START: Variable(RAY_START, "ray start --block", Place(), "computed")}


def read_ray_cluster(workload: Workload, scope: Scope) -> None:
    site = read_cluster(workload, workload.node["spec"], scope)
    if workload.engines:
        return
    # Nothing says what will be run here, so whatever is mounted is taken to be.
    for path, file in site.files.items():
        if path.endswith(".py"):
            read_script(file, site)
        elif path.endswith((".yaml", ".yml")) and "import_path" in (file.text or ""):
            read_serve_config(read_embedded(file, scope), site)


def read_ray_service(workload: Workload, scope: Scope) -> None:
    spec = workload.node["spec"]
    site = read_cluster(workload, spec["rayClusterConfig"], scope)
    read_serve_config(read_embedded(spec["serveConfigV2"], scope), site)


def read_ray_job(workload: Workload, scope: Scope) -> None:
    spec = workload.node.at("spec", "jobTemplate") or workload.node["spec"]
    cluster = spec["rayClusterSpec"]
    if other := scope.find("RayCluster", spec.at("clusterSelector", "ray.io/cluster").text or UNKNOWN, workload.node):
        cluster = other["spec"]
    site = read_cluster(workload, cluster, scope).within(read_embedded(spec["runtimeEnvYAML"], scope))
    # The entrypoint runs on the head, unless it reserves resources.
    reserves = any(spec[key].value for key in ("entrypointNumGpus", "entrypointNumCpus", "entrypointResources"))
    anywhere = reserves or "RAY_JOB_ALLOW_DRIVER_ON_WORKER_NODES" in site.variables()
    site = replace(site, driver=None if anywhere else next(iter(workload.pods), None))
    shell = Shell(site.variables(), all(pod.env_complete for pod in workload.pods), site.files)
    shell.run_script(spec["entrypoint"].text or "", spec["entrypoint"])
    for pod in workload.pods[:1]:
        pod.files |= shell.files
        pod.opaque |= shell.opaque
    # `uv run` carries its packages to every node. For other installers that is the kinder guess.
    for pod in workload.pods:
        pod.software = with_commands(pod.software, shell.commands)
    found = len(workload.engines)
    read_commands(shell.commands, site)
    if any(driver in (spec["entrypoint"].text or "") for driver in _BATCH_DRIVERS):
        _read_batch_settings(workload, site)
    for engine in workload.engines[found:]:
        if engine.command_line and (gpus := number(spec["entrypointNumGpus"].value)):
            engine.placement = replace(engine.placement, actor_gpus=gpus, place=spec["entrypointNumGpus"].place)


def _read_batch_settings(workload: Workload, site: Site) -> None:
    """A job that inferform rendered keeps its settings in the ConfigMap of the same name."""
    if not (record := site.scope.find("ConfigMap", workload.name, workload.node)):
        return
    settings = read_embedded(record.at("data", "job.json"), site.scope)
    names = {"replicas": "concurrency"} | {
        key: key for key in ("model_source", "engine_kwargs", "placement_group_config")
    }
    config = Node.of({name: settings[key].value for key, name in names.items()}, settings.place)
    read_processor_config(config, replace(site, env=read_variables(settings["env"])))


def read_cluster(workload: Workload, cluster: Node, scope: Scope) -> Site:
    workload.ray_cluster = cluster or None
    groups: list[tuple[str, Role, Node]] = [("head", "head", cluster["headGroupSpec"])]
    groups += [(group["groupName"].text or "workers", "worker", group) for group in cluster["workerGroupSpecs"]]
    sidecars = []
    for name, role, group in groups:
        for container in group.at("template", "spec", "containers"):
            if container.key == 0:
                pod = read_pod(name, role, container, workload.node, scope, _GIVEN)
                _read_group(pod, group, cluster)
                workload.pods.append(pod)
            elif "vllm" in f"{container['image'].value}{container['command'].value}{container['args'].value}":
                sidecars.append(read_pod(name, "pod", container, workload.node, scope))
    site = Site(workload, scope)
    for pod in [*workload.pods, *sidecars]:
        pod.opaque |= pod.role == "pod"
        read_pod_engines(pod, site)
    return site


def _read_group(pod: Pod, group: Node, cluster: Node) -> None:
    pod.runs_ray = True
    pod.env = {name: variable for name, variable in pod.env.items() if name not in _GIVEN}
    if pod.role == "worker":
        lowest, highest = count(group["minReplicas"].value, 0), count(group["maxReplicas"].value, UNLIMITED_PODS)
        hosts = count(group["numOfHosts"].value, 1) * (group["suspend"].value is not True)
        replicas = min(max(count(group["replicas"].value, lowest), lowest), highest)
        templated = any(isinstance(group[key].value, str) for key in ("replicas", "minReplicas", "numOfHosts"))
        scales = templated or cluster["enableInTreeAutoscaling"].value is True
        pod.count, pod.max_count = replicas * hosts, (highest if scales else replicas) * hosts
    version = cluster["rayVersion"]
    if (
        not pod.software.known_family
        and not pod.software.ray
        and re.fullmatch(r"2\.\d\d?\.\d\d?", version.text or "", re.ASCII)
    ):
        pod.software = replace(pod.software, ray=Fact(Version(version.value), version.place, "rayVersion", False))
    pod.ray_resources = _ray_resources(pod, group)


def _ray_resources(pod: Pod, group: Node) -> dict[str, float]:
    params = group["rayStartParams"]
    amounts = {"CPU": math.ceil(pod.cpus.value) if pod.cpus else None, "GPU": pod.gpus}
    amounts["memory"] = pod.memory_limit.value if pod.memory_limit else None
    for name, param in (("CPU", "num-cpus"), ("GPU", "num-gpus"), ("memory", "memory")):
        if params[param]:
            amounts[name] = number(params[param].value)
    for name, node in group["resources"].items():
        amounts[name.upper() if name in ("cpu", "gpu") else name] = quantity(node.value)
    if text := params["resources"].text:
        # It is quoted once more for the shell.
        try:
            amounts |= read_bundle(Node.of(json.loads(text.strip("'\"").replace('\\"', '"'))))
        except (ValueError, RecursionError):
            amounts[UNKNOWN] = 0
    # A `ray start` of the user's own has its own flags.
    starts = [command.words for command in pod.commands if command.words[:2] == ("ray", "start")]
    if any(re.match("--(num-[cg]pus|resources)|" + UNKNOWN, word) for words in starts for word in words):
        return {UNKNOWN: 0}
    return {name: amount for name, amount in amounts.items() if amount is not None}
