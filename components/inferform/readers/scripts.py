"""Python that configures vLLM: through Serve LLM, `ray.data.llm`, a Serve deployment, or directly."""

import ast
import re
import warnings
from dataclasses import replace

from inferform.documents import Node
from inferform.readers.description import UNKNOWN, Engine, Host, Variable
from inferform.readers.engines import Site, add_arguments, new_engine, settle
from inferform.readers.llm_configs import read_deployment, read_llm_config, read_processor_config, text_fact
from inferform.readers.python_values import Constants, called_name

MAX_SCRIPT = 1 << 20
_CONFIGURES = re.compile(r"\b(LLMConfig|vLLMEngineProcessorConfig|LLM|(Async)?EngineArgs)\(")


def read_script(file: Node, site: Site, application: Node | None = None) -> None:
    text = file.text or ""
    if not _CONFIGURES.search(text) or not (tree := _parse(text, file, site)):
        return
    pods = site.workload.pods
    constants = Constants(tree, file, site.variables(), bool(pods) and all(pod.env_complete for pod in pods))
    assigned = _assigned_variables(tree, constants, file)
    calls = sorted((node for node in ast.walk(tree) if isinstance(node, ast.Call)), key=lambda call: call.lineno)
    # An attribute that is set afterwards changes the config in a way that is not followed.
    changed = re.search(
        r"(?<!self)\.(engine_kwargs\b[^\n=]*|\w+_(size|len|backend) *)=(?!=)|engine_kwargs\.update", text
    )
    found, conditional = len(site.workload.engines), _conditional_nodes(tree)
    for call in calls:
        name, before = called_name(call), len(site.workload.engines)
        if name == "init" and (address := _ray_address(call, constants, file)):
            site = replace(site, env=site.env | {address.name: address})
        elif name == "LLMConfig" and (config := constants.keywords(call))["model_loading_config"]:
            read_llm_config(config, site, application)
        elif name == "vLLMEngineProcessorConfig" and (config := constants.keywords(call)).value != {UNKNOWN: True}:
            read_processor_config(config, site)
        elif name in ("LLM", "EngineArgs", "AsyncEngineArgs") and re.search(r"(from|import) vllm\b", text):
            config = constants.keywords(call)
            if call.args:
                config.value.setdefault("model", constants.value(call.args[0]))
            if config["model"]:
                deployments = [one for one in calls if called_name(one) in ("deployment", "options")]
                options = [constants.keywords(one) for one in deployments] if "serve" in text else []
                # Ray's own LLM libraries start the engine in another process, which does not inherit them.
                _read_direct(config, options, text, replace(site, env=assigned | site.env), application)
        for engine in site.workload.engines[before:]:
            engine.conditional = call in conditional
    for engine in site.workload.engines[found:]:
        engine.arguments_complete &= not changed


def _conditional_nodes(tree: ast.Module) -> set[ast.AST]:
    nodes: set[ast.AST] = set()
    for node in ast.walk(tree):
        branches = isinstance(node, ast.If | ast.IfExp | ast.Try | ast.Match) and not _is_main_guard(node)
        if branches or node in nodes:
            nodes.update(ast.iter_child_nodes(node))
    return nodes


def _is_main_guard(node: ast.AST) -> bool:
    test = node.test if isinstance(node, ast.If) else None
    return isinstance(test, ast.Compare) and isinstance(test.left, ast.Name) and test.left.id == "__name__"


def _assigned_variables(tree: ast.Module, constants: Constants, file: Node) -> dict[str, Variable]:
    """Those set through `os.environ`. Only one assignment at the top level gives a known value."""
    variables: dict[str, Variable] = {}
    top = set(tree.body)
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Subscript(ast.Attribute(_, "environ"), ast.Constant(str(name)))], given):
                value = constants.value(given) if node in top and name not in variables else None
            case ast.Call(ast.Attribute(ast.Attribute(_, "environ"), "setdefault"), [ast.Constant(str(name)), *_]):
                value = None
            case _:
                continue
        place, known = file.place_within(node.lineno), isinstance(value, str) and UNKNOWN not in value
        variables[name] = Variable(name, value, place) if known else Variable(name, None, place, "computed")
    return variables


def _ray_address(call: ast.Call, constants: Constants, file: Node) -> Variable | None:
    """An address given to `ray.init` does what RAY_ADDRESS would."""
    address = constants.value(call.args[0]) if call.args else constants.keywords(call)["address"].value
    remote = isinstance(address, str) and ":" in address and UNKNOWN not in address
    return Variable("RAY_ADDRESS", address, file.place_within(call.lineno)) if remote else None


def _parse(text: str, file: Node, site: Site) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text) if len(text) <= MAX_SCRIPT else None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        # The image's Python may be newer than ours, so this is no proof of a fault.
        place = file.place_within(getattr(error, "lineno", None) or 1)
        site.scope.unread("this Python could not be parsed, so its engine was not read", "check its syntax", place)
        return None


def _read_direct(config: Node, options: list[Node], text: str, site: Site, application: Node | None) -> None:
    host: Host = "serve-app" if application or "serve.deployment" in text else "python"
    if host == "serve-app" or re.search(r"ray\.remote|map_batches|placement_group", text):
        site = replace(site, driver=None)
    engine = new_engine(site.workload.name, host, config.place, text_fact(config["model"]), site)
    engine.application, engine.passed_as_written = application, True
    add_arguments(engine, config)
    engine.arguments.pop("model", None)
    if host == "serve-app":
        _read_deployments(engine, options, [*application["deployments"]] if application else [])
    settle(engine, site)


def _read_deployments(engine: Engine, *layers: list[Node]) -> None:
    """With several deployments there is no telling which one holds the engine."""
    for deployments in layers:
        on_gpus = [one for one in deployments if one["placement_group_bundles"] or one["ray_actor_options"]["num_gpus"]]
        if len(chosen := on_gpus or deployments) == 1:
            read_deployment(engine, chosen[0])
