"""Finds the engines that a pod's commands start: a vLLM server, a Python script or a Serve config."""

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import basename

from packaging.version import Version

from inferform.catalog.flags import parse_flags
from inferform.catalog.images import infer_image
from inferform.catalog.releases import vllm_release
from inferform.catalog.vendor_images import imitates_vllm, is_named_for_vllm
from inferform.documents import Node
from inferform.findings import Finding, Place
from inferform.readers.description import UNKNOWN, Argument, Command, CommandLine, Engine, Fact, Pod, Variable
from inferform.readers.embedded import read_embedded
from inferform.readers.engines import Site, is_unknown, new_engine, settle
from inferform.readers.environment import without_placeholders
from inferform.readers.lookalikes import as_meant, meant_key
from inferform.readers.pods import container_words, starts_server
from inferform.readers.scripts import read_script
from inferform.readers.serve import read_serve_config
from inferform.readers.servers import engine_words, find_server, misnamed_server, takes_engine_flags
from inferform.readers.shell import CUT_SHORT, MAX_NESTING, MAX_SCRIPTS, MAX_WORDS, STDIN, find_file
from inferform.readers.templating import is_chat_template

API_SERVER = ("python3", "-m", "vllm.entrypoints.openai.api_server")
VLLM_FLAGS = re.compile(r"--(tensor.parallel.size|max.model.len|gpu.memory.utilization)\b")
MODEL_VARIABLE = re.compile(r"(VLLM_|HF_)?MODEL(_NAME|_ID|_PATH)?")
"""Other images take their model from such a variable."""
_SERVE = ("vllm", "serve")
_MODEL = re.compile(r"([^/\s]+|(?!/(usr|s?bin|opt)/)/\S*)/[^/\s]+(?<!\.sh)(?<!\.py)(?<!/(ba|da)sh)(?<!/sh)")
_SIDE_CHANNEL = "VLLM_NIXL_SIDE_CHANNEL_HOST"
_SERVE_IS_ENTRYPOINT = Version("0.11.1")
# No rule's verdict depends on these, so it does not matter that a variable gives one.
_HARMLESS = {
    "model",
    "api_key",
    "host",
    "port",
    "served_model_name",
    "node_rank",
    "master_addr",
    "data_parallel_address",
}
# These mention a command without running it.
_TEXT_TOOLS = {"echo", "printf", "grep", "pgrep", "pkill", "log", "kubectl", "docker", "podman", "ssh", "sed", "cat"}
_CUT_SHORT = Finding(
    "file-limit",
    "warning",
    f"the rest of this script was not read, as it passes the limit of {MAX_SCRIPTS} scripts, {MAX_NESTING} levels of "
    f"them, or {MAX_WORDS:,} words from variables",
    "start vLLM from a shorter script",
)


def read_pod_engines(pod: Pod, site: Site) -> None:
    site = replace(site, driver=pod)
    container, image = pod.container, pod.software.image or ""
    if infer_image(image).family == "vllm-openai" and (container["command"][0].text or "").startswith("--"):
        _read_flags_as_command(pod, site)
        return
    if container["command"][0] or (site.workload.ray_cluster and pod.role != "pod"):
        read_commands(pod.commands, site)
        return
    nodes = [*container["args"]]
    words = container_words(nodes, pod.env)
    if starts_server(image):
        vllm = pod.software.vllm
        entrypoint = API_SERVER if vllm and vllm.value < _SERVE_IS_ENTRYPOINT else _SERVE
        command = Command((*entrypoint, *words), (*[container["image"]] * len(entrypoint), *nodes), pod.env)
        if words or any(map(MODEL_VARIABLE.fullmatch, pod.env)):
            read_commands([command], site, after_entrypoint=True)
        return
    found = len(site.workload.engines)
    read_commands(pod.commands, site)
    names_model = any(re.match("--model(=|$)", word) for word in words)
    takes_flags = any(VLLM_FLAGS.match(word) for word in words) or takes_engine_flags(words)
    starts_so = bool(words) and (words[0].startswith("--") or _MODEL.fullmatch(words[0]))
    named = is_named_for_vllm(image)
    signs = names_model + takes_flags + named + bool(named and starts_so and not words[0].startswith(("--", "/", ".")))
    if len(site.workload.engines) == found and starts_so and signs >= 2 and not imitates_vllm(image):
        # Someone's own build, whose entrypoint is taken to be vLLM's.
        entrypoint = API_SERVER if names_model else _SERVE
        command = Command((*entrypoint, *words), (*[container["image"]] * len(entrypoint), *nodes), pod.env, False)
        read_commands([command], site)


def _read_flags_as_command(pod: Pod, site: Site) -> None:
    """Docker Compose's `command` follows the entrypoint, and so its flags are often copied into Kubernetes' own."""
    nodes = (*pod.container["command"], *pod.container["args"])
    written = Command(tuple(container_words(nodes, pod.env)), nodes, pod.env)
    meant = Command((*API_SERVER, *written.words), (*nodes[:1] * len(API_SERVER), *nodes), pod.env)
    if not site.workload.ray_cluster:
        _read_server(meant, written, site, after_entrypoint=False)


def read_commands(commands: Sequence[Command], site: Site, *, after_entrypoint: bool = False) -> None:
    for before, command in zip([None, *commands], commands, strict=False):
        if command.words == (CUT_SHORT,):
            site.scope.findings.append(replace(_CUT_SHORT, place=command.nodes[0].place))
            continue
        if command.ignored and before:
            if find_server(before.words):
                continue
            command = replace(command, words=before.words + command.words, nodes=before.nodes + command.nodes)
        if basename(command.words[0]) in _TEXT_TOOLS:
            continue
        if any("vllm" in word for word in command.words[:24]):
            command = as_meant(command, site.scope)
        if re.match(r"\S*(vllm serve|python3? -m vllm\S*) ", command.words[0] + " "):
            words = command.words[0].split()
            split = replace(
                command, words=(*words, *command.words[1:]), nodes=(*command.nodes[:1] * len(words), *command.nodes[1:])
            )
            _read_server(split, command, _site_of(command, site), after_entrypoint)
        elif find_server(command.words):
            _read_server(command, command, _site_of(command, site), after_entrypoint)
        elif start := misnamed_server(command.words):
            words = [*_SERVE, *command.words[start:]]
            meant = replace(command, words=tuple(words), nodes=(*command.nodes[:1] * 2, *command.nodes[start:]))
            _read_server(meant, command, _site_of(command, site), after_entrypoint)
        else:
            _read_program(command, site)


def _site_of(command: Command, site: Site) -> Site:
    pod = site.driver
    env = {name: value for name, value in command.env.items() if not pod or value is not pod.env.get(name)}
    # `ray job submit` runs it on a cluster that may not be this pod's.
    submits = (basename(command.words[0]), *command.words[1:3]) == ("ray", "job", "submit")
    return replace(site, env=env, driver=None if submits else pod)


def _read_program(command: Command, site: Site) -> None:
    words, files = command.words, site.files
    programs = [basename(word) for word in words]
    if programs[0] == "serve" and words[1:2] in (("run",), ("deploy",)):
        for word in words[2:]:
            if file := find_file(files, word):
                read_serve_config(read_embedded(file, site.scope), replace(_site_of(command, site), driver=None))
            elif file := find_file(files, re.sub(r"^(?:.*\.)?(\w+):\w+$", r"\1.py", word[-200:])):
                read_script(file, replace(_site_of(command, site), driver=None))
        return
    start = next((index for index, name in enumerate(programs) if re.fullmatch(r"python[\d.]*|uv", name)), None)
    if start is None:
        return
    if programs[0] == "ray":
        # `ray job submit` runs it on a cluster that may not be this pod's.
        site = replace(site, driver=None)
    for index in range(start + 1, len(words)):
        if words[index - 1] == "-c":
            read_script(Node.of(words[index], command.nodes[index].place), _site_of(command, site))
        elif words[index].endswith(".py") or words[index - 1] == "-m":
            name = words[index] if words[index].endswith(".py") else words[index].rpartition(".")[2] + ".py"
            if file := find_file(files, name):
                read_script(file, _site_of(command, site))
        else:
            continue
        return
    if file := files.get(STDIN):
        read_script(file, _site_of(command, site))


def _read_server(command: Command, written: Command, site: Site, after_entrypoint: bool) -> None:
    if not (server := find_server(command.words)):
        return
    host, start = server.host, server.start
    given = _with_chat_template(command.words[start:], command.nodes[start:])
    if {"--help", "-h", "--version"} & set(given):
        return
    kept = engine_words(given, server)
    words, nodes = [*kept.values()], [command.nodes[start + index] for index in kept]

    def place(index: int) -> Place:
        return nodes[index].place_of(words[index].partition("=")[0])

    vllm = site.software(site.driver).vllm
    line = parse_flags(words, vllm.value if vllm else None)
    engine = new_engine(site.workload.name, host, command.nodes[start - 1].place_of("vllm"), None, site)
    for name, value in line.arguments.items():
        index = line.positions[name]
        if UNKNOWN in name or (is_unknown(value) and not is_chat_template(name, value)):
            engine.arguments_complete &= name in _HARMLESS
        else:
            spelling = line.unknown.get(name) or words[index].partition("=")[0]
            refused = name in line.unknown
            flags = vllm_release(vllm.value).flags if vllm and refused else ()
            candidates = tuple(flag for flag in flags if flag.startswith(spelling.replace("_", "-")))
            engine.arguments[name] = Argument(name, value, spelling, place(index), not refused, candidates)
    positionals = [Fact(word, place(index)) for index, word in line.positionals]
    # An unknown word may be any number of flags, unless it stands where the model does.
    engine.arguments_complete &= not any(UNKNOWN in word and index for index, word in line.positionals)
    model_flag = None
    if "model" in line.arguments:
        index = line.positions["model"]
        model_flag = Fact("--model=" if "=" in words[index] else "--model", place(index))
    if "config" in line.arguments:
        _read_config_file(engine, site)
    if model := engine.arguments.pop("model", None):
        engine.model = Fact(str(model.value), model.place)
    elif host == "vllm-serve" or (after_entrypoint and not model_flag):
        names = [fact for fact in positionals if not re.fullmatch(r"vllm|serve|python3?|-.*", fact.value, re.DOTALL)]
        engine.model = next((fact for fact in names[:1] if UNKNOWN not in fact.value), None)
    valueless = tuple(Fact(flag, place(line.positions[name])) for name, flag in line.valueless.items())
    if not server.wrapper:
        engine.command_line = CommandLine(written, after_entrypoint, tuple(positionals), valueless, model_flag)
    elif server.wrapper == "huggingfaceserver" and not model_flag:
        engine.model = Fact("/mnt/models", engine.place)
    elif server.wrapper.startswith("dynamo") and _SIDE_CHANNEL not in site.variables():
        # Dynamo sets it to the pod's address.
        site = replace(site, env=site.env | {_SIDE_CHANNEL: Variable(_SIDE_CHANNEL, None, Place(), "computed")})
    elif server.wrapper == "vllm-omni" and not (site.driver and site.driver.runs_one_stock_command):
        site.workload.doubt = site.workload.doubt or "vllm-omni configures each of its stages itself"
    engine.conditional = not command.certain
    engine.min_replicas = engine.max_replicas = site.workload.copies
    settle(engine, site)


def _with_chat_template(words: Sequence[str], nodes: Sequence[Node]) -> list[str]:
    """Placeholders become unknown, but for the braces of a chat template."""
    given = [without_placeholders(word) for word in words]
    for index, (word, node) in enumerate(zip(words, nodes, strict=True)):
        flag = word.partition("=")[0] if word.startswith("--") or not index else words[index - 1]
        # An item of `args` has already lost them.
        text = node.value if isinstance(node.value, str) and without_placeholders(node.value) == word else word
        if is_chat_template(flag, text):
            given[index] = text
    return given


def _read_config_file(engine: Engine, site: Site) -> None:
    """The flags of `--config`, under those of the command line."""
    config = engine.arguments.pop("config", None)
    file = find_file(site.files, str(config.value)) if config else None
    settings = read_embedded(file, site.scope) if file else Node.of(None)
    engine.arguments_complete &= isinstance(settings.value, dict)
    vllm = site.software(site.driver).vllm
    for key, node in settings.items():
        flag = f"--{meant_key(key, node.place, site.scope)}"
        line = parse_flags([flag], vllm.value if vllm else None)
        for name in line.positions:
            if is_unknown(node.value) and not is_chat_template(name, node.value):
                engine.arguments_complete = False
            elif node.value is not False:
                value = line.arguments.get(name, True) if node.value is True else node.value
                engine.arguments.setdefault(name, Argument(name, value, flag, node.place, name not in line.unknown))
