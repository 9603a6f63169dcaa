"""`inferform size`: whether a model runs on a GPU, how to split it, and how much KV cache is left."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from packaging.version import InvalidVersion, Version

from inferform.catalog.flags import parse_flags
from inferform.catalog.gpus import Gpu, all_gpus, gpu_candidates
from inferform.catalog.images import DEFAULT_IMAGE, infer_image
from inferform.catalog.instances import all_instances, find_instance, prices_date, prices_region
from inferform.catalog.models import find_shape, model_names, read_shape
from inferform.catalog.releases import vllm_versions
from inferform.catalog.shape import ModelShape
from inferform.checks.sizing import check_layout
from inferform.cli.bars import memory_bars
from inferform.cli.output import Format, FormatOption, ModelsOption, OfflineOption, exit_by, print_findings, print_json
from inferform.errors import InputError, UnavailableError
from inferform.findings import Finding, errors_in
from inferform.sizing.layout import Layout, choose_layout
from inferform.sizing.offers import MOST_NODES, Offer, find_offers
from inferform.sizing.weights import parameter_count

CONTEXT_SETTINGS = {"ignore_unknown_options": True}
SHOWN_OFFERS = 12


@dataclass(frozen=True)
class Question:
    model: str
    shape: ModelShape
    arguments: dict[str, Any]
    vllm: Version
    concurrency: int | None

    def findings(self, gpu: Gpu, tensor: int, pipeline: int, gpus_per_node: int | None) -> list[Finding]:
        arguments = {"tensor_parallel_size": tensor, "pipeline_parallel_size": pipeline} | self.arguments
        return check_layout(self.model, self.shape, gpu, arguments, self.vllm, gpus_per_node)


def run(
    words: Annotated[
        list[str], typer.Argument(metavar="MODEL [VLLM FLAGS]", help="A hub name, a folder or a config.json.")
    ],
    gpu: Annotated[
        str | None, typer.Option(help="A GPU or an instance type. Without it, lists the instance types that fit.")
    ] = None,
    gpu_memory_gib: Annotated[
        float | None, typer.Option(min=0.1, max=4096, help="The GPU's total, as CUDA reports it.")
    ] = None,
    vllm: Annotated[str | None, typer.Option(help="The vLLM release. By default, that of the default image.")] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Full-length requests that the KV cache should hold.")
    ] = None,
    gpus_per_node: Annotated[
        int | None, typer.Option(min=1, max=128, help="By default, the instance type's, or 8.")
    ] = None,
    max_nodes: Annotated[
        int | None, typer.Option(min=1, max=128, help="The most nodes that one replica may span.")
    ] = None,
    cloud: Annotated[Literal["aws", "gcp", "azure"] | None, typer.Option(help="List only this cloud's types.")] = None,
    models: ModelsOption = None,
    offline: OfflineOption = False,
    format: FormatOption = Format.text,
) -> None:
    """Say whether a model fits a GPU, how to split it and how much KV cache is left. Takes vLLM's own flags."""
    version = _version(vllm)
    model, arguments = _command_line(words, version)
    question = Question(model, _shape(model, arguments, models, offline), arguments, version, concurrency)
    if gpu is None:
        if gpu_memory_gib:
            raise InputError.of("invalid-value", "--gpu-memory-gib is given with no --gpu", "add --gpu NAME")
        _list_offers(question, cloud, max_nodes, format)
    else:
        instance = find_instance(gpu)
        device, notes = _gpu(instance.gpu.name if instance else gpu, gpu_memory_gib)
        _size(question, device, gpus_per_node or (instance.gpu_count if instance else None), max_nodes, notes, format)


def _version(text: str | None) -> Version:
    if text is None:
        return infer_image(DEFAULT_IMAGE).vllm or vllm_versions()[-1]
    try:
        return vllm_versions()[-1] if text == "latest" else Version(text)
    except InvalidVersion:
        raise InputError.of(
            "invalid-value", f"--vllm {text} is not a version", f"write it like {vllm_versions()[-1]}"
        ) from None


def _command_line(words: list[str], vllm: Version) -> tuple[str, dict[str, Any]]:
    line = parse_flags(words, vllm)
    names = [word for _, word in line.positionals]
    if "model" in line.arguments:
        names.append(str(line.arguments.pop("model")))
    if line.valueless:
        flags = ", ".join(line.valueless.values())
        raise InputError.of("invalid-value", f"no value follows {flags}", "give a value, or leave the flag out")
    if len(names) != 1:
        given = f"{len(names)} words could be the model: {', '.join(names)}" if names else "no model is named"
        raise InputError.of("invalid-value", given, "name one model, as in `inferform size Qwen/Qwen3-8B --gpu L4`")
    return names[0], line.arguments


def _shape(model: str, arguments: dict[str, Any], folder: Path | None, offline: bool) -> ModelShape:
    if folder and not folder.is_dir():
        raise UnavailableError.of(
            "file", f"--models {folder} is not a folder", "give the folder that holds <org>/<name>/config.json"
        )
    if (path := Path(model)).exists() or model.startswith((".", "/")) or model.endswith(".json"):
        return read_shape(path)
    if shape := find_shape(model, folder):
        return shape
    if offline:
        from inferform.spec.validate import nearest

        fix = "pass --models DIR, where DIR/<org>/<name>/config.json is its config, or leave out --offline"
        if meant := nearest(model, model_names(), 0.85):
            fix = f"did you mean {meant}? If not, {fix}"
        raise UnavailableError.of(
            "model-files", f"{model} is not in the catalog, and --offline forbids asking the hub", fix
        )
    from inferform.resolve.hub import fetch_shape

    return fetch_shape(model, str(arguments["revision"]) if arguments.get("revision") else None)


def _gpu(name: str, memory_gib: float | None) -> tuple[Gpu, list[Finding]]:
    candidates = gpu_candidates(name)
    if memory_gib and not math.isnan(memory_gib):
        if candidates:
            closest = min(candidates, key=lambda gpu: abs(gpu.memory_gib - memory_gib))
            return replace(closest, memory_gib=memory_gib, memory_derived=False), []
        message = f"{name} is not in the catalog, so it is sized as a GPU of capability 8.9 with no NVLink"
        return Gpu(name, memory_gib, (8, 9)), [
            Finding("invalid-value", "warning", message, "check its capability yourself")
        ]
    if not candidates:
        from inferform.spec.validate import nearest

        known = [gpu.name for gpu in all_gpus()]
        choice = (
            f"did you mean {meant}? If not,"
            if (meant := nearest(name, known))
            else f"use one of {', '.join(known)}, or"
        )
        raise InputError.of(
            "invalid-value", f"--gpu {name} is no known GPU or instance type", f"{choice} add --gpu-memory-gib N"
        )
    if len(candidates) == 1:
        return candidates[0], []
    others = " or ".join(gpu.name for gpu in candidates[1:])
    return candidates[0], [
        Finding("invalid-value", "note", f"{name} is sized as {candidates[0].name}", f"for more memory, name {others}")
    ]


def _size(
    question: Question, gpu: Gpu, gpus_per_node: int | None, max_nodes: int | None, notes: list[Finding], format: Format
) -> None:
    arguments = question.arguments
    # To vLLM, a size that is left out beside one that is given is 1.
    if arguments.keys() & {"tensor_parallel_size", "pipeline_parallel_size"}:
        arguments = {"tensor_parallel_size": 1, "pipeline_parallel_size": 1} | arguments
    layout = choose_layout(
        question.shape, gpu, arguments, question.vllm,
        gpus_per_node=gpus_per_node or 8, max_nodes=max_nodes, concurrency=question.concurrency,
    )  # fmt: skip
    findings = notes + question.findings(gpu, layout.tensor, layout.pipeline, gpus_per_node)
    if max_nodes and layout.nodes > max_nodes:
        message = f"the layout spans {layout.nodes} nodes, and --max-nodes is {max_nodes}"
        findings.append(Finding("invalid-value", "error", message, f"use --max-nodes {layout.nodes}, or fewer GPUs"))
    fits, memory = layout.fits and not errors_in(findings), layout.estimate
    if format == Format.json:
        about = {"model": question.model, "gpu": gpu.name, "vllm": str(question.vllm)}
        print_json({"fits": fits, **about, **_figures(layout), "findings": [finding.to_json() for finding in findings]})
        exit_by(findings)
    verdict = typer.style("fits" if fits else "does not run", fg="green" if fits else "red", bold=True)
    split = f"tensor {layout.tensor}, pipeline {layout.pipeline}"
    lines = [
        _heading(question),
        f"{verdict} on {layout.gpus} x {gpu.name} ({split}): {layout.reason}",
        "",
        *memory_bars(memory),
        "",
    ]
    if math.isfinite(memory.concurrency):
        lines.append(
            f"KV cache: {memory.kv_tokens:,} tokens, or {memory.concurrency:.1f} requests of {memory.max_model_len:,}"
        )
    lines.append(f"The estimate is {'rough, ' * memory.rough}within {memory.error_gib:.1f} GiB a GPU.\n")
    typer.echo("\n".join(lines))
    print_findings(findings)
    exit_by(findings)


def _heading(question: Question) -> str:
    shape, count = question.shape, parameter_count(question.shape)
    size = f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M"
    stored = f"{shape.quantization.bits}-bit {shape.quantization.method}" if shape.quantization else shape.dtype
    return f"{question.model}: {size} parameters in {stored}, on vLLM {question.vllm}"


def _figures(layout: Layout) -> dict[str, Any]:
    memory = layout.estimate
    return {
        "weights_gib_per_gpu": round(memory.weights_gib, 3),
        "overhead_gib_per_gpu": round(memory.overhead_gib, 3),
        "kv_gib_per_gpu": round(memory.kv_gib, 3),
        "kv_tokens": memory.kv_tokens,
        "tensor_parallel_size": layout.tensor,
        "pipeline_parallel_size": layout.pipeline,
        "nodes": layout.nodes,
        "max_model_len": memory.max_model_len,
        "concurrency": round(memory.concurrency, 2) if math.isfinite(memory.concurrency) else None,
        "error_gib": round(memory.error_gib, 2),
        "rough": memory.rough,
        "reason": layout.reason,
    }


def _list_offers(question: Question, cloud: str | None, max_nodes: int | None, format: Format) -> None:
    instances = [instance for instance in all_instances() if cloud in (None, instance.cloud)]
    judged = cache(lambda gpu, tensor, pipeline: question.findings(gpu, tensor, pipeline, None))

    def findings_of(offer: Offer) -> list[Finding]:
        return judged(offer.instance.gpu, offer.layout.tensor, offer.layout.pipeline)

    # A replica spans nodes only if no single node holds it.
    for nodes in [max_nodes] if max_nodes else [1, MOST_NODES]:
        roomy = find_offers(question.shape, instances, question.arguments, question.vllm, question.concurrency, nodes)
        if offers := [offer for offer in roomy if not errors_in(findings_of(offer))]:
            break
    findings = findings_of((offers or roomy[::-1])[0]) if roomy else []
    if not roomy:
        largest = max(instances, key=lambda instance: instance.gpu.memory_gib)
        message = f"no instance type holds {question.model} on {nodes} nodes or fewer"
        fix = f"lower --max-model-len or --concurrency; `--gpu {largest.name}` shows what is short"
        findings = [Finding("invalid-value", "error", message, fix)]
    if format == Format.json:
        listed = [
            {"cloud": offer.instance.cloud, "instance_type": offer.instance.name, "gpu": offer.instance.gpu.name,
             "gpus_per_node": offer.instance.gpu_count, "usd_per_hour": offer.usd_per_hour, **_figures(offer.layout)}
            for offer in offers
        ]  # fmt: skip
        about = {"fits": bool(offers), "model": question.model, "vllm": str(question.vllm)}
        print_json({**about, "instances": listed, "findings": [finding.to_json() for finding in findings]})
    else:
        typer.echo("\n".join([_heading(question), "", *(_offer_table(offers) if offers else ())]))
        print_findings(findings)
    exit_by(findings)


def _offer_table(offers: list[Offer]) -> list[str]:
    rows = [("USD/hour", "cloud", "instance type", "GPUs", "tensor x pipeline", "KV tokens")]
    for offer in offers[:SHOWN_OFFERS]:
        instance, layout = offer.instance, offer.layout
        rows.append((
            f"{offer.usd_per_hour:.2f}" if offer.usd_per_hour else "unknown",
            instance.cloud,
            instance.name if layout.nodes == 1 else f"{layout.nodes} x {instance.name}",
            f"{layout.gpus} of {instance.gpu_count * layout.nodes} {instance.gpu.name}",
            f"{layout.tensor} x {layout.pipeline}",
            f"{layout.estimate.kv_tokens:,}",
        ))  # fmt: skip
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if more := len(offers[SHOWN_OFFERS:]):
        lines.append(f"and {more} more, which --format json lists")
    dates = ", ".join(
        f"{cloud} {prices_region(cloud)} {prices_date(cloud)}" for cloud in sorted({row[1] for row in rows[1:]})
    )
    return [
        *lines,
        "",
        f"For a context of {offers[0].layout.estimate.max_model_len:,} tokens. On-demand prices: {dates}.",
        "",
    ]
