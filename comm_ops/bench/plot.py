"""Time against size, one line for each contender."""

import importlib.util
import io
from pathlib import Path

from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY, BenchResult
from comm_ops.errors import UsageError
from comm_ops.files import write_atomically

FORMATS = ("svg", "png", "pdf")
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
    from matplotlib.ticker import FuncFormatter

    dtypes = list(dict.fromkeys(row.dtype for row in result.rows))
    figure = Figure(figsize=(2 + 4.5 * len(dtypes), 4.6), layout="constrained")
    figure.suptitle(f"{result.op}, {result.world_size} {result.device} rank(s)")
    panels = figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0]
    for axes, dtype in zip(panels, dtypes, strict=True):
        rows = sorted((row for row in result.rows if row.dtype == dtype), key=lambda row: row.size)
        for name, (label, colour, line) in _STYLES.items():
            if name in rows[0].timings:
                times = [row.timings[name].median for row in rows]
                axes.plot([row.size for row in rows], times, line, color=colour, label=label, ms=4)
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: _bytes(size)))
        axes.set_xlabel(f"size of the collective, {dtype}")
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("µs per call (median, slowest rank)")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    drawn = io.BytesIO()
    figure.savefig(drawn, format=_format(path), dpi=150)
    write_atomically(path, drawn.getvalue())


def _format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _bytes(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
