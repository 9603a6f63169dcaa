"""A Serve config: Serve LLM's applications, and hand-written ones around vLLM."""

import re

from inferform.catalog.arguments import find_argument
from inferform.documents import Node
from inferform.readers.description import Argument, Fact
from inferform.readers.embedded import read_embedded
from inferform.readers.engines import Site, is_unknown, new_engine, settle
from inferform.readers.llm_configs import read_deployment, read_llm_config, text_fact
from inferform.readers.scripts import read_script
from inferform.readers.shell import find_file

# KubeRay's older sample reads the first three, and its many copies the others.
_MODEL_VARIABLES = ("MODEL_ID", "MODEL_NAME", "MODEL_PATH", "MODEL")
_ARGUMENT_VARIABLES = {
    "TENSOR_PARALLELISM": "tensor_parallel_size",
    "PIPELINE_PARALLELISM": "pipeline_parallel_size",
    **{
        name.upper(): name
        for name in (
            "tensor_parallel_size",
            "pipeline_parallel_size",
            "max_model_len",
            "max_num_seqs",
            "gpu_memory_utilization",
            "dtype",
            "quantization",
            "enable_chunked_prefill",
            "distributed_executor_backend",
        )
    },
}


def read_serve_config(config: Node, site: Site) -> None:
    for application in config["applications"]:
        inner = site.within(application["runtime_env"])
        found = len(site.workload.engines)
        if _read_llm_application(application, inner):
            continue
        module = re.split("[:.]", (application["import_path"].text or "").partition(":")[0])
        for name in reversed(module[-2:]):
            if file := find_file(site.files, f"{name}.py"):
                read_script(file, inner, application)
                break
        if len(site.workload.engines) == found:
            _read_own_application(application, inner)


def _read_llm_application(application: Node, site: Site) -> bool:
    args = application["args"]
    configs = [
        *args["llm_configs"],
        *filter(None, (args[key] for key in ("llm_config", "prefill_config", "decode_config"))),
    ]
    engines = [
        deployment
        for deployment in application["deployments"]
        if re.match("Engine$|LLMServer|LLMDeployment", deployment["name"].text or "")
    ]
    found = False
    for config in configs:
        if path := config.text:
            file = find_file(site.files, path) if "\n" not in path else config
            if not file:
                fix = "pass the ConfigMap that holds it, or write the config inline"
                site.scope.unread(
                    f"the LLM config {path} is not among the files, so it was not read", fix, config.place
                )
                found = True
                continue
            config = read_embedded(file, site.scope)
        if config["model_loading_config"]:
            read_llm_config(config, site, application, engines[0] if len(engines) == len(configs) == 1 else None)
            found = True
    return found


def _read_own_application(application: Node, site: Site) -> None:
    deployments = [*application["deployments"]]
    on_gpus = [
        one for one in deployments if one["placement_group_bundles"] or one.at("ray_actor_options", "num_gpus").value
    ]
    named = [one for one in deployments if "vllm" in (one["name"].text or "").lower()]
    deployment = next(iter(named or on_gpus or deployments[:1] * (len(deployments) == 1)), application["deployments"])
    site = site.within(deployment.at("ray_actor_options", "runtime_env"))
    env, args = site.variables(), application["args"]
    args = args["engine_args"] or args["engine_kwargs"] or args
    settings = {key.replace("-", "_"): node for key, node in args.items()}
    models = [settings.pop(key) for key in ("model", "model_id") if key in settings]
    model = text_fact(next(iter(models), application.at("args", "model")))
    hints = "vllm" in (application["import_path"].text or "").lower() or named or site.software(None).vllm_from_pip
    # A variable of the pods may be meant for another application.
    alone = application.parent is not None and not application.parent[1]
    own = any(runtime_env.at("env_vars", "TENSOR_PARALLELISM") for runtime_env in site.runtime_envs)
    if not (hints or own or (alone and "TENSOR_PARALLELISM" in env) or "tensor_parallel_size" in settings):
        return
    engine = new_engine(application["name"].text or site.workload.name, "serve-app", application.place, model, site)
    engine.application = application
    # An application that is handed vLLM's own arguments is taken to pass them on and add none.
    engine.arguments_complete = model is not None
    for variable, name in _ARGUMENT_VARIABLES.items():
        if (given := env.get(variable)) and given.value:
            engine.arguments[name] = Argument(name, given.value, variable, given.place)
    for name, node in settings.items():
        if find_argument(name, None) and not is_unknown(node.value):
            engine.arguments[name] = Argument(name, node.value, str(node.key), node.place)
        else:
            engine.arguments_complete = False
    variables = (env[name] for name in _MODEL_VARIABLES if name in env)
    engine.model = model or next((Fact(one.value, one.place, one.name) for one in variables if one.value), None)
    read_deployment(engine, deployment)
    settle(engine, site)
