"""Serve LLM's own config against what that release of Ray validates."""

from collections.abc import Iterator

from packaging.version import Version

from inferform.catalog.arguments import find_argument
from inferform.catalog.releases import ray_lifetime, ray_release, ray_versions
from inferform.checks.context import Context
from inferform.checks.executor import at_least, is_certain
from inferform.checks.registry import error, failure, rule
from inferform.documents import Node
from inferform.findings import Finding
from inferform.readers.description import UNKNOWN, Engine, Fact
from inferform.spec.validate import nearest

_LOADING_FIELDS = ("model_id", "model_source", "tokenizer_source")


@rule("llm-config", Engine, "https://docs.ray.io/en/latest/serve/api/doc/ray.serve.llm.LLMConfig.html")
def llm_config(engine: Engine, context: Context) -> Iterator[Finding]:
    """Serve LLM's `LLMConfig` must be one that the Ray release accepts.

    Ray refuses an unknown field with "Extra inputs are not permitted", and an accelerator that is not on its list with
    "Unsupported accelerator type". From 2.48 it also keeps `model`, `served_model_name` and any executor but Ray's out
    of `engine_kwargs`. `ray.serve.llm` first came with Ray 2.43.
    """
    if engine.host != "serve-llm" or not (config := engine.config):
        return
    ray, application = engine.software.ray, engine.application
    # Other builders, such as Anyscale's RayLLM, read a config of the same look by rules of their own.
    rays_own = not application or (application["import_path"].text or "").startswith("ray.serve.llm")
    if ray and ray.value < ray_versions()[0] and rays_own:
        message = f"Ray {ray.value} has no module named ray.serve.llm, which was added in {ray_versions()[0]}"
        yield failure(ray.certain, message, "use a rayproject/ray-llm image", ray.place)
        return
    if ray:
        yield from _fields(config, ray)
        yield from _reserved_arguments(engine, config, ray)
    if rays_own or at_least(ray, ray_versions()[0]):
        yield from _accelerator(engine, config)
        yield from _loading(config["model_loading_config"], ray)
    deployment = config["deployment_config"]
    if type(deployment["num_replicas"].value) is int and isinstance(deployment["autoscaling_config"].value, dict):
        message = "deployment_config has both num_replicas and autoscaling_config, which Serve does not allow"
        yield error(message, "remove one of them", deployment["num_replicas"].place)


def _fields(config: Node, ray: Fact[Version]) -> Iterator[Finding]:
    release = ray_release(ray.value)
    for name, node in config.items():
        if name in release.llm_config_fields:
            continue
        life, guess = ray_lifetime("llm_config_fields", name), nearest(name, release.llm_config_fields)
        too_new = bool(life and life.added and ray.value < life.added)
        if life:
            fix = f"remove it, or use Ray {f'{life.added} or newer' if too_new else f'{life.last} or older'}"
            fix += (
                "; placement_group_config took over its job" if name == "resources_per_bundle" and not too_new else ""
            )
        elif find_argument(name, None):
            fix = "move it under engine_kwargs"
        else:
            fix = f"did you mean {guess}?" if guess else "remove it"
        message = f"{name} is not a field of LLMConfig in Ray {ray.value}, which permits no extra inputs"
        yield failure(ray.certain and (too_new or not release.outside), message, fix, node.place)


def _reserved_arguments(engine: Engine, config: Node, ray: Fact[Version]) -> Iterator[Finding]:
    if not at_least(ray, "2.48"):
        return
    for name, field in (("model", "model_source"), ("served_model_name", "model_id")):
        if node := config["engine_kwargs"][name]:
            message = f"{name} is not allowed in engine_kwargs in Ray {ray.value}"
            yield failure(ray.certain, message, f"remove it, and set model_loading_config.{field}", node.place)
    bundles = engine.placement.bundles
    on_cpus = config["use_cpu"].value or config["accelerator_config"]
    on_cpus = on_cpus or (bundles and not any(bundle.get("GPU") for bundle in bundles))
    if isinstance(backend := engine.value("distributed_executor_backend"), str) and backend != "ray" and not on_cpus:
        yield failure(
            ray.certain and not ray_release(ray.value).outside,
            f"distributed_executor_backend is {backend}, but Serve LLM in Ray {ray.value} allows only ray",
            "remove it",
            engine.place_of("distributed_executor_backend"),
        )


def _accelerator(engine: Engine, config: Node) -> Iterator[Finding]:
    wanted, ray = engine.placement.accelerator_type, engine.software.ray
    # The replica actor's own option of that name takes any text.
    if not wanted or wanted.place != config["accelerator_type"].place:
        return
    release = ray_release(ray.value if ray else ray_versions()[-1])
    if wanted.value in release.accelerator_types:
        return
    life, guess = ray_lifetime("accelerator_types", wanted.value), nearest(wanted.value, release.accelerator_types)
    fix = f"did you mean {guess}?" if guess and not life else "remove it, and select the GPU in the worker's template"
    yield failure(
        not release.outside and (not life or is_certain(ray)),
        f"accelerator_type {wanted.value} is an unsupported accelerator type in "
        + (f"Ray {ray.value}" if ray else "every known Ray"),
        fix + (f", or use Ray {life.added} or newer" if life and life.added else ""),
        wanted.place,
    )


def _loading(loading: Node, ray: Fact[Version] | None) -> Iterator[Finding]:
    if not isinstance(loading.value, dict) or loading[UNKNOWN]:
        return
    if "model_id" not in loading.value:
        message = "model_loading_config has no model_id, a required field"
        yield error(message, "add model_id, the name that clients ask for", loading.place)
    for name, node in loading.items():
        if name not in _LOADING_FIELDS:
            # Earlier releases ignore it.
            refused = ray is not None and at_least(ray, "2.49") and ray.certain and not ray_release(ray.value).outside
            message = f"{name} is not a field of model_loading_config, which permits no extra inputs from Ray 2.49"
            yield failure(refused, message, f"use only {', '.join(_LOADING_FIELDS)}", node.place)
