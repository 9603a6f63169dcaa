"""The addresses, ports and interfaces on which ranks find each other."""

import re
from collections.abc import Iterator

from inferform.catalog.releases import vllm_lifetime, vllm_release
from inferform.checks.container import is_stock
from inferform.checks.context import Context
from inferform.checks.executor import RAY_EXECUTOR_V2, executor_of, is_certain, older, spans_pods
from inferform.checks.registry import failure, rule, warning
from inferform.checks.rules.pod_size import downloads_model
from inferform.findings import Finding
from inferform.readers.description import Engine, Pod, Variable

_VARIABLES = "https://docs.vllm.ai/en/latest/configuration/env_vars.html"
_TROUBLESHOOTING = "https://docs.vllm.ai/en/latest/usage/troubleshooting.html"
_INTERFACES = {"eth0", "lo"}
_NAMES = ("spec.nodeName", "metadata.name", "LWS_LEADER_ADDRESS")


def _pod_variable(engine: Engine, pod: Pod, name: str) -> Variable | None:
    """A worker of a vLLM command has its own pod's variables, and not those of the driver's."""
    own = pod.env.get(name)
    shared = not engine.driver or pod is engine.driver
    overridden = all(engine.env.get(name) is not other.env.get(name) for other in engine.workload.pods)
    return engine.env.get(name) if shared and overridden else own


@rule("service-link", Engine, _VARIABLES)
def service_link(engine: Engine, context: Context) -> Iterator[Finding]:
    """No Service in the namespace may be named so that Kubernetes sets one of vLLM's variables.

    For a Service named `vllm`, every pod gets `VLLM_PORT=tcp://10.0.0.1:8000`, and vLLM stops with "VLLM_PORT appears
    to be a URI" or "invalid literal for int()".
    """
    vllm = engine.software.vllm
    pods = [pod for pod in engine.pods or engine.workload.pods if pod.spec["enableServiceLinks"].value is not False]
    for service in engine.workload.services if pods else ():
        if not service.name.startswith("vllm") or service.headless:
            continue
        name = f"{service.name.upper().replace('-', '_')}_PORT"
        read = name in vllm_release(vllm.value).variables if vllm else vllm_lifetime("variables", name)
        unset = any(command.words[0] == "unset" and name in command.words for pod in pods for command in pod.commands)
        if read and name not in engine.env and not unset:
            # Files that are checked together are not always applied together.
            together = service.place.file == engine.workload.place.file or engine.workload.namespace is not None
            hidden = any(pod.opaque for pod in pods) or (not engine.env_complete and engine.workload.kind != "Model")
            yield failure(
                name == "VLLM_PORT" and together and not hidden,
                f"the Service named {service.name} makes Kubernetes set {name}=tcp://... in the pods of "
                f"{engine.workload.name}, and vLLM fails to read that as a port number",
                "rename the Service, or set `enableServiceLinks: false` in the pod's spec",
                service.place,
            )


@rule("host-ip", Engine, _TROUBLESHOOTING)
def host_ip(engine: Engine, context: Context) -> Iterator[Finding]:
    """`VLLM_HOST_IP` must be the pod's own address, the one that Ray knows it by.

    vLLM ties its first bundle to the Ray node of that address and has the other ranks connect to it. A wrong one ends
    in "No available node types can fulfill resource request {'node:...'}", "Every node should have a unique IP
    address", or a timeout.
    """
    spans, vllm = spans_pods(engine), engine.software.vllm
    pins = executor_of(engine) == "ray" and engine.driver and older(vllm, RAY_EXECUTOR_V2) and is_certain(vllm)
    literals = [variable.value for pod in engine.pods if (variable := pod.env.get("VLLM_HOST_IP"))]
    for pod in engine.pods:
        variable = _pod_variable(engine, pod, "VLLM_HOST_IP")
        told_ray = any("--node-ip-address" in word for command in pod.commands for word in command.words)
        if not variable:
            continue
        pinned, value = bool(pins and pod is engine.driver), variable.value or ""
        if variable.reference in ("status.hostIP", "status.hostIPs") and not pod.host_network:
            wrong, certain = f"the node's address ({variable.reference}) with no hostNetwork", spans or pinned
        elif variable.reference == "LWS_LEADER_ADDRESS" and pod.role == "worker":
            wrong, certain = "the leader's address on every worker", spans
        elif variable.reference in _NAMES and pinned:
            wrong, certain = f"a name ({variable.reference})", True
        elif re.fullmatch(r"0\.0\.0\.0|127(\.\d+){3}|localhost", value):
            wrong, certain = (value if spans or pinned else ""), spans
        else:
            shared = spans and (pod.max_count > 1 or literals.count(value) > 1)
            may_own_it = pod.host_network or _has_more_networks(pod)
            wrong = f"the fixed address {value}" if value and (shared or not may_own_it) else ""
            certain = shared or pinned
        if wrong:
            yield failure(
                certain and not told_ray,
                f"VLLM_HOST_IP is {wrong}, but Ray and the other ranks know each pod by its own, unique IP address",
                "take VLLM_HOST_IP from the field status.podIP, or leave it unset",
                variable.place,
            )


def _has_more_networks(pod: Pod) -> bool:
    attached = any(re.search("networks|interfaces|ip_?addr", key, re.IGNORECASE) for key, _ in pod.annotations.items())
    devices = re.search(
        r"rdma|/efa|sriov|hca|roce|infiniband|networking|_ib\b|/ib", str(pod.container["resources"].value)
    )
    return attached or bool(devices or pod.spec["resourceClaims"])


@rule("socket-interface", Engine, _TROUBLESHOOTING)
def socket_interface(engine: Engine, context: Context) -> Iterator[Finding]:
    """`GLOO_SOCKET_IFNAME` and `NCCL_SOCKET_IFNAME` must name an interface that the pod has.

    On the pod network there are only `eth0` and `lo`. The host's name for its card gives "Unable to find address for"
    from Gloo or "Bootstrap : no socket interface found" from NCCL, and `lo` cannot reach another pod.
    Gloo needs every name in its list, and has none of NCCL's prefixes, `^` and `=`.
    """
    for pod in engine.pods:
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            variable = _pod_variable(engine, pod, name)
            if not variable or not (value := variable.value):
                continue
            gloo, plain = name.startswith("GLOO"), not pod.host_network and not _has_more_networks(pod)
            found = {*value.split(",")} & _INTERFACES if gloo else _chosen_by_nccl(value)
            if gloo and value.startswith(("^", "=")):
                cause, certain = "but Gloo takes only the names of network interfaces, and not NCCL's patterns", True
            elif found == {"lo"} and spans_pods(engine) and (plain or not value.startswith("^")):
                cause = "the loopback interface, which cannot reach the replica's other pods"
                certain = plain or "," not in value
            elif plain and (not found or (gloo and found != {*value.rstrip(",").split(",")})):
                cause = "but without hostNetwork the pod's only network interface is eth0"
                # vLLM makes a Gloo group even for one rank.
                certain = gloo or (engine.ranks or 1) > 1
            else:
                continue
            own = "the node's interface" if pod.host_network else "eth0"
            fix = f"set {name} to {own}, or remove it"
            yield failure(certain, f"{name} is {value}, {cause}", fix, variable.place)


def _chosen_by_nccl(value: str) -> set[str]:
    """A list of prefixes. A leading `^` leaves them out, and then `=` makes them whole names."""
    listed = value.removeprefix("^")
    exact, names = listed.startswith("="), [*filter(None, listed.removeprefix("=").split(","))]
    matched = {own for own in _INTERFACES for name in names if (own == name if exact else own.startswith(name))}
    return _INTERFACES - matched if value.startswith("^") else matched


@rule("server-address", Engine, _VARIABLES)
def server_address(engine: Engine, context: Context) -> Iterator[Finding]:
    """`--host` must be an address of the pod itself, and `HF_ENDPOINT` a whole URL.

    vLLM cannot bind a Service's name, and the hub's client cannot ask a host that has no scheme.
    """
    host, endpoint = engine.value("host"), engine.env.get("HF_ENDPOINT")
    if isinstance(host, str) and re.fullmatch(r"[\w-]+\.[\w-]+\.svc(\.cluster\.local)?", host):
        message = f"--host is {host}, a Service's name, and vLLM can bind only an address of its own pod"
        yield warning(message, "set `--host 0.0.0.0`", engine.place_of("host"))
    if endpoint and endpoint.value and re.fullmatch(r"[\w-]+(\.[\w-]+)+/?", endpoint.value):
        message = f"HF_ENDPOINT is {endpoint.value}, which has no scheme, so every request to the hub fails"
        # A volume, or another image, may hold the model already.
        stored = any(mount.kind not in ("memory", "emptyDir") for pod in engine.pods for mount in pod.mounts)
        certain = downloads_model(engine) and is_stock(engine.software) and not stored
        yield failure(certain, message, f"write https://{endpoint.value}", endpoint.place)
