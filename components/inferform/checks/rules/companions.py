"""What runs around an engine in its pod: Dynamo's wrapper, llm-d's sidecar, and other engines."""

import re
from collections.abc import Iterator

from inferform.checks.container import installs_packages, is_plain_kind, is_stock
from inferform.checks.context import Context
from inferform.checks.executor import at_least, is_exact
from inferform.checks.registry import error, failure, rule, warning
from inferform.checks.rules.probes import server_port
from inferform.checks.unread import is_unset
from inferform.findings import Finding
from inferform.readers.description import Engine, Workload
from inferform.readers.numbers import number
from inferform.readers.servers import find_server

_KEEP_ALIVE = "VLLM_HTTP_TIMEOUT_KEEP_ALIVE"
# The lowest that any release has had.
_DEFAULT_SHARE = 0.9
_OF_THE_SERVER = ("--enable-auto-tool-choice", "--tool-call-parser", "--chat-template", "--api-key", "--lora-modules")
_ENGINE_FLAGS_ONLY = {
    "dynamo.vllm": "use Dynamo's own flags, such as --dyn-tool-call-parser and --custom-jinja-template",
    "vllm.entrypoints.api_server": "use `vllm serve`, or vllm.entrypoints.openai.api_server",
}


@rule("dynamo-worker", Engine, "https://github.com/ai-dynamo/aiconfigurator/pull/519")
def dynamo_worker(engine: Engine, context: Context) -> Iterator[Finding]:
    """From Dynamo 1.0, a worker names its KV connector with `--kv-transfer-config`.

    It stops with "--connector is no longer supported for the vLLM backend". A prefill worker no longer gets NIXL by
    default, and refuses to start without a connector.
    """
    if not engine.driver or not re.search(r"vllm-runtime:v?[1-9]\d*\.\d", engine.software.image or ""):
        return
    lines = [" ".join(command.words) for command in engine.driver.commands if "dynamo.vllm" in command.words]
    if len(lines) != 1:
        return
    words = lines[0]
    fix = """set `--kv-transfer-config '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}'`"""
    if re.search(r" --connector[ =]", words) or engine.setting("DYN_CONNECTOR"):
        message = "Dynamo 1.0 and later refuse --connector and DYN_CONNECTOR"
        yield failure(not engine.driver.opaque, message, f"remove it; for NIXL, {fix}", engine.place)
    elif re.search(r" --is-prefill-worker\b| --disaggregation-mode[ =]prefill\b", words) and context.lacks(
        engine, "kv_transfer_config"
    ):
        message = "a prefill worker of Dynamo 1.0 or later has no default KV connector, and refuses to start"
        yield failure(not engine.driver.opaque, message, fix, engine.place)


@rule("wrapper-command", Engine, "https://docs.nvidia.com/dynamo/")
def wrapper_command(engine: Engine, context: Context) -> Iterator[Finding]:
    """A program that wraps vLLM must get its flags, and takes none of those of vLLM's OpenAI server.

    `dynamo.vllm` and the demonstration server `vllm.entrypoints.api_server` stop with "unrecognized arguments". vLLM
    0.25 no longer has the latter.
    """
    pod = engine.driver
    if not pod or engine.command_line or engine.host != "api-server":
        return
    starts = [(each, found.wrapper) for each in pod.commands if (found := find_server(each.words)) and found.wrapper]
    wrapper = next((name for _, name in starts if name in _ENGINE_FLAGS_ONLY), None)
    if not wrapper or len(starts) != 1:
        return
    command, certain = starts[0][0], not engine.conditional and not pod.opaque
    joined = next((word for word in command.words if re.match(r"--[\w-]+ ", word)), None)
    if any(each.ignored for each in pod.commands):
        message = f"`sh -c` runs only the one item after it, so {wrapper} gets none of the flags in the other args"
        yield failure(certain, message, "write the whole command as one item, or drop the shell", engine.place)
    elif joined:
        message = f"{joined.split()[0]} and its value are one item, which is an unrecognized argument to {wrapper}"
        yield failure(certain, message, "write them as two items, or join them with `=`", engine.place)
    elif wrapper != "dynamo.vllm" and at_least(engine.software.vllm, "0.25.1"):
        message = f"vLLM {context.vllm(engine).value} has no module {wrapper}"
        yield failure(certain and is_exact(engine), message, "use `vllm serve`", engine.place)
    elif flags := [
        flag for word in command.words if (flag := word.partition("=")[0].replace("_", "-")) in _OF_THE_SERVER
    ]:
        message = f"{' and '.join(flags)} of vLLM's OpenAI server: unrecognized arguments for {wrapper}"
        yield failure(certain, message, _ENGINE_FLAGS_ONLY[wrapper], command.nodes[-1].place_of(flags[0]))


@rule("omni-missing", Engine, "https://github.com/vllm-project/vllm-omni")
def omni_missing(engine: Engine, context: Context) -> Iterator[Finding]:
    """`vllm serve --omni` needs the package vllm-omni, which vLLM's own image lacks.

    vLLM stops with "--omni flag requires a valid instance of vllm-omni", or before 0.20 with "unrecognized arguments".
    """
    pod = engine.driver
    if not pod or engine.command_line or not is_stock(pod.software, "vllm-openai") or not pod.runs_one_stock_command:
        return
    if any("--omni" in command.words for command in pod.commands) and not installs_packages(engine):
        message = f"--omni needs vllm-omni, which {pod.software.image} does not have"
        yield error(message, "use the image vllm/vllm-omni, or install vllm-omni first", engine.place)


@rule("dynamo-nodes", Engine, "https://docs.nvidia.com/dynamo/")
def dynamo_nodes(engine: Engine, context: Context) -> Iterator[Finding]:
    """The pods of a `multinode` worker must hold a GPU for every rank.

    Each of the `nodeCount` pods gets the worker's GPUs.
    """
    if engine.driver or not engine.workload.kind.startswith("Dynamo") or len(engine.pods) != 1:
        return
    pod = engine.pods[0]
    if pod.gpus and engine.ranks and engine.ranks > pod.gpus * pod.count:
        yield error(
            f"the tensor and pipeline sizes need {engine.ranks} GPUs, but a nodeCount of {pod.count} with {pod.gpus:g} "
            f"each gives {pod.gpus * pod.count:g}",
            "raise multinode.nodeCount or the GPUs, or lower tensor_parallel_size",
            engine.place_of("tensor_parallel_size", "pipeline_parallel_size"),
        )


@rule("routing-sidecar", Engine, "https://github.com/llm-d/llm-d-benchmark/pull/1675")
def routing_sidecar(engine: Engine, context: Context) -> Iterator[Finding]:
    """llm-d's routing sidecar must forward to vLLM's port, and vLLM must keep its idle connections.

    The two share the pod's ports. The sidecar reuses a connection for 90 s, and vLLM closes it after 5, so a request
    now and then gets 502.
    """
    if (
        not (pod := engine.driver)
        or not engine.command_line
        or not (pod.spec["initContainers"] or pod.spec["containers"][1])
    ):
        return
    others = (*pod.spec["initContainers"], *pod.spec["containers"])
    sidecar = next((each for each in others if "llm-d-routing-sidecar" in (each["image"].text or "")), None)
    unread = context.unread(engine)
    if not sidecar or unread is None or "port" in unread or engine.value("headless"):
        return
    flags = " ".join(word.text or "" for word in sidecar["args"])
    target, port = re.search(r"--vllm-port[= ](\d+)", flags), server_port(engine)
    if target and target[1] != port and not engine.conditional:
        message = f"the routing sidecar forwards to port {target[1]}, but vLLM listens on {port}"
        alone = is_plain_kind(engine.workload) and len(engine.workload.engines) == 1
        yield failure(alone, message, f"give vLLM `--port {target[1]}`", sidecar["args"].place)
    elif is_unset(engine, _KEEP_ALIVE) and at_least(engine.software.vllm, "0.10.2"):
        message = "vLLM's keep-alive of 5 s is shorter than the routing sidecar's 90 s, so some requests get 502"
        yield warning(message, f"set {_KEEP_ALIVE} to 120", sidecar.place)


@rule("engines-share-gpu", Workload, "https://docs.vllm.ai/en/latest/configuration/conserving_memory.html")
def engines_share_gpu(workload: Workload, context: Context) -> Iterator[Finding]:
    """Servers that one container starts on the same GPU must share its memory.

    Each takes the first GPUs that it sees, and `gpu_memory_utilization` of each. The second stops with "Free memory on
    device is less than desired GPU memory utilization".
    """
    groups: dict[tuple[int, str | None], list[Engine]] = {}
    for engine in workload.engines if workload.engines[1:] else ():
        devices = engine.env.get("CUDA_VISIBLE_DEVICES")
        known = (not devices or devices.value) and not engine.conditional and engine.command_line
        others = ("device_ids", "kv_cache_memory_bytes", "enable_sleep_mode", "data_parallel_rank", "headless")
        if (
            known
            and engine.driver
            and engine.driver.gpus
            and not engine.driver.runs_ray
            and context.lacks(engine, *others)
        ):
            groups.setdefault((id(engine.driver), engine.setting("CUDA_VISIBLE_DEVICES")), []).append(engine)
    for engines in groups.values():
        name = "gpu_memory_utilization"
        shares = [_DEFAULT_SHARE if context.lacks(each, name) else number(each.value(name)) or 0 for each in engines]
        # Servers that run one after the other have no need of different ports.
        if sum(shares) > 1 and len({*map(server_port, engines)}) == len(engines) > 1 and (pod := engines[0].driver):
            yield failure(
                all(map(is_exact, engines))
                and not pod.opaque
                and not re.search(r"kill|kvcached", str(pod.container.value)),
                f"{len(engines)} servers start on the same GPU, and their gpu_memory_utilization adds up to "
                f"{sum(shares):.2f}",
                "give each a share so that they add up to 0.9 or less, or its own CUDA_VISIBLE_DEVICES",
                engines[-1].place_of(name),
            )
