"""The answers of `inferform size`: a layout on one kind of GPU, or the instance types that fit."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import typer
from packaging.version import Version

from inferform.catalog.gpus import Gpu
from inferform.catalog.instances import all_instances, prices_date, prices_region
from inferform.catalog.shape import ModelShape
from inferform.checks.sizing import check_layout
from inferform.cli.bars import memory_bars
from inferform.cli.output import Format, exit_by, print_findings, print_json
from inferform.findings import Finding, errors_in
from inferform.sizing.layout import Layout, choose_layout
from inferform.sizing.offers import MOST_NODES, Offer, find_offers
from inferform.sizing.weights import parameter_count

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


def report_layout(
    question: Question, gpu: Gpu, gpus_per_node: int | None, max_nodes: int | None, notes: list[Finding], format: Format
) -> None:
    arguments = question.arguments
    # To vLLM, a size that is left out beside one that is given is 1.
    if given := arguments.keys() & {"tensor_parallel_size", "pipeline_parallel_size"}:
        arguments = {"tensor_parallel_size": 1, "pipeline_parallel_size": 1} | arguments
    layout = choose_layout(
        question.shape,
        gpu,
        arguments,
        question.vllm,
        gpus_per_node=gpus_per_node or 8,
        max_nodes=max_nodes or (None if given else MOST_NODES),
        concurrency=question.concurrency,
    )
    findings = notes + question.findings(gpu, layout.tensor, layout.pipeline, gpus_per_node)
    if max_nodes and layout.nodes > max_nodes:
        message = f"the layout spans {layout.nodes} nodes, and --max-nodes is {max_nodes}"
        findings.append(Finding("usage", "error", message, f"use --max-nodes {layout.nodes}, or fewer GPUs"))
    fits, memory = layout.fits and not errors_in(findings), layout.estimate
    if fits and memory.concurrency < (question.concurrency or 0):
        message = f"the KV cache holds {int(memory.concurrency):,} full-length requests, not {question.concurrency:,}"
        findings.append(Finding("kv-cache-memory", "warning", message, "run more replicas, or lower --max-model-len"))
    if format == Format.json:
        about = {"model": question.model, "gpu": gpu.name, "vllm": str(question.vllm)}
        print_json({"fits": fits, **about, **_figures(layout), "findings": [finding.to_json() for finding in findings]})
        exit_by(findings)
    verdict = typer.style("fits" if fits else "does not run", fg="green" if fits else "red", bold=True)
    data = memory.settings.data
    split = f"tensor {layout.tensor}, pipeline {layout.pipeline}" + f", data {data}" * (data > 1)
    lines = [
        _heading(question),
        f"{verdict} on {layout.gpus * data} x {gpu.name} ({split}): {layout.reason}",
        "",
        *memory_bars(memory),
        "",
    ]
    if math.isfinite(memory.concurrency):
        lines.append(
            f"KV cache: {memory.kv_tokens:,} tokens, or {memory.concurrency:.2f} requests of {memory.max_model_len:,}"
        )
    bounds = f"{memory.tightest.margin_gib:.1f} GiB less free, or {memory.error_gib:.1f} more"
    lines.append(f"{'A rough estimate' if memory.rough else 'An estimate'}: each GPU may have up to {bounds}.\n")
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


def report_offers(question: Question, cloud: str | None, max_nodes: int | None, format: Format) -> None:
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
        findings = [Finding("kv-cache-memory", "error", message, fix)]
    if format == Format.json:
        listed = [
            {
                "cloud": offer.instance.cloud,
                "instance_type": offer.instance.name,
                "gpu": offer.instance.gpu.name,
                "gpus_per_node": offer.instance.gpu_count,
                "usd_per_hour": offer.usd_per_hour,
                **_figures(offer.layout),
            }
            for offer in offers
        ]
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
        used = layout.gpus * layout.estimate.settings.data
        rows.append(
            (
                f"{offer.usd_per_hour:.2f}" if offer.usd_per_hour else "unknown",
                instance.cloud,
                instance.name if layout.nodes == 1 else f"{layout.nodes} x {instance.name}",
                f"{used} of {instance.gpu_count * layout.nodes} {instance.gpu.name}",
                f"{layout.tensor} x {layout.pipeline}",
                f"{layout.estimate.kv_tokens:,}",
            )
        )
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
