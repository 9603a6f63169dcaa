"""KV connectors against the release and the model, and the wiring between prefill and decode."""

import re
from collections.abc import Iterator
from typing import Any

from inferform.catalog.releases import VllmRelease, first_release
from inferform.checks.container import installs_packages, is_plain_kind, is_stock
from inferform.checks.context import Context
from inferform.checks.executor import at_least, is_exact, on_nvidia, within
from inferform.checks.registry import failure, rule, warning
from inferform.checks.rules.hybrid import is_hybrid
from inferform.checks.unread import is_unset
from inferform.checks.wording import upgrade_or
from inferform.documents import Node
from inferform.findings import Finding
from inferform.plan.roles import STATE_LAYOUT
from inferform.readers.description import Description, Engine
from inferform.spec.validate import nearest

_NIXL = "https://docs.vllm.ai/en/latest/features/nixl_connector_usage.html"
_HOST = "VLLM_NIXL_SIDE_CHANNEL_HOST"
_SIMPLE = "VLLM_USE_SIMPLE_KV_OFFLOAD"
_NO_MANAGER = "disable_hybrid_kv_cache_manager"
_ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"


def connectors_of(engine: Engine, context: Context) -> list[str]:
    """The connector's name, and after it those of a MultiConnector's parts. One from another module is left out."""
    if not isinstance(given := context.arguments(engine).get("kv_transfer_config"), dict):
        return []
    config = Node.of(given)
    parts = [config, *config.at("kv_connector_extra_config", "connectors")]
    return [name for part in parts if (name := part["kv_connector"].text) and not part["kv_connector_module_path"]]


def _role(engine: Engine, context: Context) -> Any:
    return Node.of(context.arguments(engine).get("kv_transfer_config"))["kv_role"].value


@rule("kv-connector", Engine, "https://docs.vllm.ai/en/latest/features/disagg_prefill.html")
def kv_connector(engine: Engine, context: Context) -> Iterator[Finding]:
    """A KV connector must exist in the release, and suit the model's cache.

    vLLM stops with "Unsupported connector type". A model with Mamba or linear-attention layers needs the hybrid KV
    cache manager, which most connectors turn off, as KV events do before 0.20: "Hybrid KV cache manager is disabled
    but failed to convert the KV cache specs to one unified type". With NIXL it also needs a layout of its own: "3-read
    Mamba conv transfer requires DS conv state layout". With any model, a connector that does not support that manager
    stops with "does not support HMA but HMA is enabled" if it is on.
    """
    names, arguments = connectors_of(engine, context), context.arguments(engine)
    offloads, off = arguments.get("kv_offloading_size"), arguments.get(_NO_MANAGER) is True
    if not (names or offloads or off or "kv_events_config" in arguments) or not (release := context.release(engine)):
        return
    words, place = (
        context.wording(engine),
        engine.place_of("kv_transfer_config", "kv_offloading_size", "kv_events_config"),
    )
    paired = engine.application and engine.application.at("args", "inferform", "role").text
    if unknown := next((name for name in names if name not in release.connectors), None):
        added = first_release(release.version, lambda later: unknown in later.connectors)
        guess = nearest(unknown, release.connectors)
        fix = (
            f"did you mean {guess}?" if guess and not added else upgrade_or(added, "give its kv_connector_module_path")
        )
        # A package can register one.
        certain = is_exact(engine) and is_stock(engine.software) and not installs_packages(engine)
        yield failure(certain, f"vLLM {release.version} has no KV connector {unknown[:60]}", fix, place)
    elif is_hybrid(context.known_shape(engine)) and at_least(engine.software.vllm, "0.11"):
        if not names and offloads:
            names = [
                "LMCacheConnectorV1" if arguments.get("kv_offloading_backend") == "lmcache" else "OffloadingConnector"
            ]
        if problem := _without_hybrid_cache(names, engine, context, release):
            message = (
                f"{words.model} is a hybrid of attention and Mamba or linear-attention layers, and needs the hybrid KV "
                f"cache manager, {problem[0]}"
            )
            yield failure(is_exact(engine) and engine.arguments_complete, message, problem[1], place)
        elif any("Nixl" in name for name in names) and "nixl-states-dim-first" in release.behaviours and not paired:
            # For a stack's prefill and decode, `roles` has it.
            yield from _state_layout(engine, context)
        elif names == ["OffloadingConnector"] and within(engine, "0.21.0", "0.27.1") and is_unset(engine, _SIMPLE):
            yield from _offloaded_states(engine, context)
    elif within(engine, "0.11.1", "0.36.0"):
        yield from _manager_left_on(names, engine, context, release)
    if names[:1] == ["OffloadingConnector"] and not offloads and _role(engine, context):
        yield from _offload_size(engine, context, release)
    if context.in_stack and not paired and (role := _role(engine, context)) in ("kv_producer", "kv_consumer"):
        message = f"kv_role is {role}, but the workload has no other half to exchange its KV cache with"
        fix = (
            f"remove {words.name('kv_transfer_config')}; to split a service, give it `prefill`, which wires both roles"
        )
        # Other connectors can reach a store that something else reads or fills. This one waits for its peer.
        yield failure(names == ["P2pNcclConnector"], message, fix, place)


def _manager_left_on(names: list[str], engine: Engine, context: Context, release: VllmRelease) -> Iterator[Finding]:
    """Whatever the model, a connector that does not support the hybrid manager refuses to start beside it."""
    arguments, words, shape = context.arguments(engine), context.wording(engine), context.known_shape(engine)
    if arguments.get(_NO_MANAGER) is False and "hybrid-cache-on-request" in release.behaviours and names:
        name, cause, certain = names[0], f"{words.set(**{_NO_MANAGER: False})} keeps on", True
    elif arguments.get("kv_offloading_size") and within(engine, "0.11.1", "0.20.2") and is_unset(engine, _SIMPLE):
        # These releases decide about the manager before they turn the size into a connector.
        backend = arguments.get("kv_offloading_backend") or release.arguments["kv_offloading_backend"].default
        if not backend or not context.lacks(engine, _NO_MANAGER, "kv_transfer_config", "kv_events_config"):
            return
        name = "LMCacheConnectorV1" if backend == "lmcache" else "OffloadingConnector"
        cause = f"{words.name('kv_offloading_size')} leaves on"
        # Attention in chunks, as in Llama 4, turns it off.
        certain = bool(shape and not shape.rough and not shape.model_type.startswith("llama4")) and on_nvidia(engine)
    else:
        return
    if release.connectors.get(name) == "uniform":
        yield failure(
            certain and is_exact(engine),
            f"the KV connector {name} of vLLM {release.version} does not support the hybrid KV cache manager (HMA), "
            f"which {cause}",
            f"set {words.set(**{_NO_MANAGER: True})}",
            engine.place_of(_NO_MANAGER, "kv_offloading_size"),
        )


def _offloaded_states(engine: Engine, context: Context) -> Iterator[Finding]:
    words, name = context.wording(engine), "enable_prefix_caching"
    if context.arguments(engine).get(name) is False or context.lacks(engine, name):
        yield failure(
            is_exact(engine) and context.lacks(engine, "mamba_block_size"),
            f"the OffloadingConnector needs prefix caching to align the block sizes of the hybrid {words.model}, "
            "and that is off",
            f"set {words.set(enable_prefix_caching=True)}",
            engine.place_of("kv_transfer_config", "kv_offloading_size"),
        )


def _state_layout(engine: Engine, context: Context) -> Iterator[Finding]:
    if engine.setting(STATE_LAYOUT) == "SD" or is_unset(engine, STATE_LAYOUT):
        yield failure(
            # Another maker's image, or an operator, may set it.
            is_exact(engine) and is_stock(engine.software) and is_plain_kind(engine.workload),
            f"the NixlConnector sends the Mamba conv state of the hybrid {context.wording(engine).model} only in the "
            f"DS layout, but {STATE_LAYOUT} is {engine.setting(STATE_LAYOUT) or 'not set'}",
            f"set {STATE_LAYOUT} to DS, on prefill and on decode",
            engine.place_of("kv_transfer_config"),
        )


def _offload_size(engine: Engine, context: Context, release: VllmRelease) -> Iterator[Finding]:
    """The key was renamed between 0.13 and 0.16, and after 0.29 there may be a default."""
    extra = Node.of(context.arguments(engine).get("kv_transfer_config"))["kv_connector_extra_config"]
    key = "num_cpu_blocks" if release.version.release[:2] <= (0, 13) else "cpu_bytes_to_use"
    if not extra[key] and not extra["spec_name"]:
        read = key == "num_cpu_blocks" or (0, 16) <= release.version.release[:2] < (0, 30)
        message = f"the OffloadingConnector of vLLM {release.version} needs {key} in kv_connector_extra_config"
        yield failure(read and is_exact(engine), message, f"add {key}", engine.place_of("kv_transfer_config"))


def _without_hybrid_cache(
    names: list[str], engine: Engine, context: Context, release: VllmRelease
) -> tuple[str, str] | None:
    """Why the manager is off, and the fix."""
    words, disabled = context.wording(engine), context.arguments(engine).get(_NO_MANAGER)
    if disabled is True:
        return "which is turned off", f"remove {words.name(_NO_MANAGER)}"
    if context.arguments(engine).get("kv_events_config") and within(engine, "0.11.0", "0.19.1"):
        events = words.name("kv_events_config")
        return f"which {events} turns off in vLLM {release.version}", f"use vLLM 0.20 or newer, or remove {events}"
    if uniform := next((name for name in names if release.connectors.get(name) == "uniform"), None):
        added = first_release(release.version, lambda later: later.connectors.get(uniform) == "hybrid")
        fix = upgrade_or(added, "drop the connector, or use one that supports that manager (HMA)")
        return f"which the KV connector {uniform} of vLLM {release.version} does not support", fix
    if not names or "hybrid-cache-by-connector" in release.behaviours:
        return None
    cause = f"which any KV connector turns off in vLLM {release.version}"
    if "hybrid-cache-on-request" not in release.behaviours:
        return cause, "upgrade vLLM, or drop the connector"
    return None if disabled is False else (cause, f"set {words.set(disable_hybrid_kv_cache_manager=False)}")


@rule("expandable-segments", Engine, "https://docs.pytorch.org/docs/stable/notes/cuda.html#optimizing-memory-usage")
def expandable_segments(engine: Engine, context: Context) -> Iterator[Finding]:
    """PyTorch's expandable segments cannot be used with a KV connector, or with sleep mode.

    Both need GPU memory to stay where it is. vLLM stops with "is incompatible with PYTORCH_CUDA_ALLOC_CONF", or with
    "Expandable segments are not compatible with memory pool".
    """
    if "expandable_segments:True" not in (engine.setting(_ALLOCATOR) or "") or not (release := context.release(engine)):
        return
    arguments, names = context.arguments(engine), connectors_of(engine, context)
    own_allocator = not context.lacks(engine, "enable_sleep_mode", "enable_cumem_allocator")
    if names and "connector-fixed-segments" in release.behaviours and not own_allocator:
        feature = f"the KV connector {names[0]}"
    elif arguments.get("enable_sleep_mode") is True and "sleep-fixed-segments" in release.behaviours:
        feature = "sleep mode"
    else:
        return
    message = f"{_ALLOCATOR} turns expandable_segments on, which vLLM {release.version} refuses with {feature}"
    yield failure(is_exact(engine), message, f"remove it from {_ALLOCATOR}", engine.env[_ALLOCATOR].place)


@rule("side-channel", Engine, _NIXL)
def side_channel(engine: Engine, context: Context) -> Iterator[Finding]:
    """An engine that serves its KV cache over NIXL must advertise its pod's address.

    It tells its peers the value of `VLLM_NIXL_SIDE_CHANNEL_HOST`, which is `localhost` by default. With that or
    `0.0.0.0`, decode dials itself, and the first request ends in "Remote NIXL agent engine ID mismatch" or a failed
    handshake.
    """
    pod, role = engine.driver, _role(engine, context) if "kv_transfer_config" in engine.arguments else None
    if not pod or role in (None, "kv_consumer") or not any("Nixl" in name for name in connectors_of(engine, context)):
        return
    variable = engine.env.get(_HOST)
    if is_unset(engine, _HOST) and not pod.opaque and engine.host in ("vllm-serve", "api-server"):
        wrong = "not set, and so localhost"
    elif variable and re.fullmatch(r"0\.0\.0\.0|127(\.\d+){3}|localhost|::1?", variable.value or ""):
        wrong = str(variable.value)
    elif variable and variable.reference == "status.hostIP" and not pod.host_network:
        wrong = "the node's address, with no hostNetwork"
    else:
        return
    # Its peer may share the pod, or the node's network.
    if len(engine.workload.engines) == 1 or all(
        other.driver.spec.value is not pod.spec.value
        for other in engine.workload.engines
        if other is not engine and other.driver
    ):
        yield failure(
            role == "kv_producer" and not pod.host_network and is_plain_kind(engine.workload),
            f"{_HOST} is {wrong}, so a decode pod that is told that address cannot reach this one's NIXL side channel",
            f"take {_HOST} from the field status.podIP",
            variable.place if variable else engine.place_of("kv_transfer_config"),
        )


@rule("prefill-decode", Description, _NIXL)
def prefill_decode(description: Description, context: Context) -> Iterator[Finding]:
    """Prefill and decode must lay out their KV cache alike.

    NIXL copies raw blocks. Another model, dtype, `kv_cache_dtype`, attention backend or release ends the first request
    with "NIXL compatibility hash mismatch". Up to 0.13, "Decode TP cannot be smaller than prefill TP". It is judged
    where a file holds just one engine of each role.
    """
    halves: dict[tuple[Any, ...], dict[str, list[Engine]]] = {}
    for workload in description.workloads:
        for engine in workload.engines:
            if "kv_transfer_config" in engine.arguments and any("Nixl" in n for n in connectors_of(engine, context)):
                roles = halves.setdefault((workload.place.file, workload.namespace), {})
                roles.setdefault(half_of(engine, context), []).append(engine)
    for roles in halves.values():
        if {role: len(engines) for role, engines in roles.items()} == {"prefill": 1, "decode": 1}:
            yield from _compare(roles["prefill"][0], roles["decode"][0], context)


def half_of(engine: Engine, context: Context) -> str:
    """`prefill`, `decode` or nothing. Where its kv_role does not say, the nearest name that has one of the two does."""
    names = [engine.config and engine.config.key, engine.driver and engine.driver.name, engine.workload.name]
    if engine.driver:
        labels = (engine.driver.spec.parent or engine.driver.spec).at("metadata", "labels")
        names[1:1] = [value.text for key, value in labels.items() if key.endswith("role")]
    found = ({*re.findall("prefill|decode", str(name).lower())} for name in names)
    roles = {"kv_producer": "prefill", "kv_consumer": "decode"}
    return roles.get(str(_role(engine, context))) or next((named.pop() for named in found if len(named) == 1), "")


def _compare(prefill: Engine, decode: Engine, context: Context) -> Iterator[Finding]:
    release, words = context.release(decode), context.wording(decode)
    complete = all(each.arguments_complete and is_exact(each) for each in (prefill, decode))
    checked = bool(release and "connector-compares-peers" in release.behaviours)
    checked &= "enforce_handshake_compat" not in str(decode.value("kv_transfer_config"))
    settings: dict[str, list[Any]] = {
        "the model": [each.model and each.model.value for each in (prefill, decode)],
        "the vLLM version": [context.known_vllm(each) for each in (prefill, decode)],
        words.name("attention_backend"): [context.text(each, "attention_backend") for each in (prefill, decode)],
        words.name("kv_cache_dtype"): [
            context.text(each, "kv_cache_dtype") or ("auto" if context.lacks(each, "kv_cache_dtype") else None)
            for each in (prefill, decode)
        ],
    }
    shape = context.known_shape(decode)
    for name, (first, second) in settings.items():
        if first and second and first != second:
            # A checkpoint may ask for an FP8 cache by itself, and two paths may hold one model.
            open_ended = "auto" in (first, second) and not (shape and not shape.quantization)
            yield failure(
                complete and checked and not open_ended and name != "the model",
                f"{name} is {first} on prefill and {second} on decode, a mismatch that fails NIXL's compatibility "
                f"check",
                "give both the same",
                decode.place,
            )
    for each in (prefill, decode):
        if context.layout(each)[1] > 1 and within(each, "0.9.0", "0.24.0"):
            yield warning(
                f"the NixlConnector of vLLM {context.known_vllm(each)} does not support pipeline parallelism",
                "use tensor parallelism alone",
                each.place_of("pipeline_parallel_size"),
            )
    sizes = [context.layout(each)[0] for each in (prefill, decode)]
    if release and "decode-at-least-prefill" in release.behaviours and sizes[1] < sizes[0]:
        yield failure(
            complete,
            f"decode has tensor_parallel_size {sizes[1]}, which in vLLM {release.version} cannot be smaller than "
            f"prefill's {sizes[0]}",
            "upgrade vLLM, or give decode a multiple of prefill's tensor size",
            decode.place_of("tensor_parallel_size"),
        )
