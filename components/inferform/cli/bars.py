"""Each GPU's memory as a bar of weights, overhead and KV cache."""

from itertools import accumulate, groupby, pairwise

import typer

from inferform.sizing.memory import Estimate, StageMemory

WIDTH = 40
# Each part has its own character, so that a bar reads the same in a log with no colours.
_PARTS = (("#", "weights", "blue"), ("~", "overhead", "yellow"), ("*", "KV cache", "green"), (".", "unused", None))


def memory_bars(estimate: Estimate) -> list[str]:
    """One line for each run of like pipeline stages. The GPUs of a tensor group are alike too."""
    lines, first, tensor = [], 0, estimate.settings.tensor
    for stage, run in groupby(estimate.stages):
        last = first + len(list(run)) * tensor - 1
        lines.append((f"GPU {first}" if first == last else f"GPUs {first}-{last}", _bar(stage, estimate.total_gib)))
        first = last + 1
    width = max(len(label) for label, _ in lines)
    return [f"{label:{width}}  {bar}" for label, bar in lines]


def _bar(stage: StageMemory, total: float) -> str:
    used = (stage.weights_gib, stage.overhead_gib, stage.kv_gib)
    sizes = (*used, max(0, total - sum(used)))
    edges = [round(WIDTH * edge / sum(sizes)) for edge in accumulate(sizes, initial=0.0)]
    cells = "".join(
        typer.style(mark * (end - start), fg=colour)
        for (mark, _, colour), (start, end) in zip(_PARTS, pairwise(edges), strict=True)
    )
    legend = "  ".join(
        f"{typer.style(mark, fg=colour)} {name} {size:.1f}"
        for (mark, name, colour), size in zip(_PARTS, used, strict=False)
    )
    short = typer.style(f", {-stage.spare_gib:.1f} short", fg="red") if stage.spare_gib < 0 else ""
    return f"[{cells}]  {legend}  of {total:.1f} GiB{short}"
