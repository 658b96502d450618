"""Time against size, one line for each contender, shaded up to its worst placement."""

import importlib.util
import io
import math
from pathlib import Path
from typing import Any

from comm_ops.bench.points import choice_words
from comm_ops.bench.results import COMPUTE, FUSED, INSTRUCTION_SET, ORDINARY, BenchResult, Row
from comm_ops.bench.settings import CHAIN
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically

FORMATS = ("svg", "png", "pdf")
MOST_COLUMNS = 4
# Label, colour and line. The colours stay apart for colour-blind readers.
_STYLES = {
    FUSED: ("fused", "#0072B2", "o-"),
    ORDINARY: ("fused, ordinary tensors", "#56B4E9", "s-"),
    "gloo": ("unfused, gloo", "#D55E00", "^-"),
    "hccl": ("unfused, HCCL", "#D55E00", "^-"),
    "mpi": ("unfused, MPI", "#E69F00", "v-"),
    COMPUTE: ("unfused, compute alone", "#777777", "--"),
}


def require_plottable(path: str) -> None:
    if _format(path) not in FORMATS:
        raise UsageError(f"--plot {path}: the name must end in .{', .'.join(FORMATS)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: pip install 'comm-ops[plot]'")


def save_plot(result: BenchResult, path: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch
    from matplotlib.ticker import FuncFormatter

    by_panel: dict[tuple[str, str], list[Row]] = {}
    # Each line of panels times one thing, and within it the choices stand side by side.
    for row in sorted(result.rows, key=lambda row: row.timed != CHAIN):
        title = ", ".join(filter(None, [row.timed, *choice_words(row.choices)]))
        by_panel.setdefault((row.dtype, title), []).append(row)
    kinds = len({(row.dtype, row.timed) for row in result.rows})
    columns = min(len(by_panel) // kinds if len(by_panel) > kinds else kinds, MOST_COLUMNS)
    lines = math.ceil(len(by_panel) / columns)
    figure = Figure(figsize=(2 + 4.5 * columns, 1 + 3.6 * lines), layout="constrained")
    facts = [result.machine[key] for key in ("processor", INSTRUCTION_SET) if key in result.machine]
    figure.suptitle(
        f"{result.op}, {result.world_size} {result.device} rank(s)\n{', '.join(facts)}".strip()
    )
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False)
    for axes in panels.flat[len(by_panel) :]:
        axes.set_visible(False)
    drawn_lines: dict[str, Any] = {}
    for axes, ((dtype, title), unsorted) in zip(panels.flat, by_panel.items(), strict=False):
        rows = sorted(unsorted, key=lambda row: row.size)
        for name, (label, colour, line) in _STYLES.items():
            if timed := [row for row in rows if name in row.timings]:
                points = [row.size for row in timed], [row.timings[name].median for row in timed]
                (drawn_lines[label],) = axes.plot(*points, line, color=colour, ms=4)
                if len(timed[0].placed) > 1:
                    worst = [row.worst(name)[0] for row in timed]
                    axes.fill_between(*points, worst, color=colour, alpha=0.2, linewidth=0)
                    axes.plot(points[0], worst, "_", color=colour)
        if len(rows[0].placed) > 1:
            drawn_lines["up to the worst page offsets"] = Patch(color="#777777", alpha=0.3)
            _name_the_worst(axes, rows)
        axes.set_title(title, fontsize="medium")
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: _bytes(size)))
        axes.set_xlabel(f"size of the collective, {dtype}")
        axes.grid(alpha=0.25)
    for axes in panels[:, 0]:
        axes.set_ylabel("µs per call (median, slowest rank)")
    entries = list(drawn_lines.values()), list(drawn_lines)
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    drawn = io.BytesIO()
    figure.savefig(drawn, format=_format(path), dpi=150)
    write_atomically(path, drawn.getvalue())


def _name_the_worst(axes: Any, rows: list[Row]) -> None:
    """At the size where the fused call's worst placement costs the most."""
    row = max(rows, key=lambda row: row.worst(FUSED)[0] / row.fused.median)
    time, placement = row.worst(FUSED)
    axes.annotate(
        f"worst: {time / row.fused.median:.2f}x at {placement}",
        (row.size, time),
        (0.97, 0.04),
        textcoords="axes fraction",
        ha="right",
        fontsize="small",
        arrowprops={"arrowstyle": "-", "color": _STYLES[FUSED][1], "linewidth": 0.5},
    )


def _format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _bytes(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
