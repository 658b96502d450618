"""The progress bar and the summary."""

import sys
import time
from datetime import timedelta

from rich.console import Console
from rich.live import Live

from comm_ops.perf.specification import UNITS, Measurement, PerfRun
from comm_ops.perf.watchdog import Step

_BAR_WIDTH = 30


class ProgressBar:
    """Redrawn on a terminal. In a log it gets a line for each tenth of the test."""

    def __init__(self) -> None:
        console = Console(file=sys.stderr, highlight=False, markup=False)
        self._live = Live(console=console, auto_refresh=False) if console.is_terminal else None
        self._stage = ""
        self._began = 0.0
        self._logged_tenth = -1

    def show(self, step: Step) -> None:
        if step.stage != self._stage:
            self._stage, self._began, self._logged_tenth = step.stage, time.monotonic(), -1
        line = progress_line(step, time.monotonic() - self._began)
        tenth = int(10 * step.done / step.total)
        if self._live:
            self._live.start()
            self._live.update(line, refresh=True)
        elif tenth > self._logged_tenth and (step.stage == "Testing" or tenth == 10):
            self._logged_tenth = tenth
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()


def progress_line(step: Step, elapsed: float) -> str:
    share = step.done / step.total
    bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
    left = timedelta(seconds=round(elapsed * (1 - share) / share)) if share else "?"
    return f"{step.stage:<8} [{bar}] {int(step.done)}/{step.total}, time left {left}"


def render_summary(run: PerfRun, result: Measurement) -> str:
    shape = run.shape
    amount = shape.operations_per_sample / 1e12
    rows = {
        "Device": result.device_name,
        "Compute mode": "bfp16 (runs as bfloat16)" if run.mode == "bfp16" else run.mode,
        "Method": result.method,
        "Conv2d layers": shape.layers,
        "Batch size": shape.batch,
        "Input channels": shape.channels,
        "Output channels": shape.channels,
        "Feature map": f"{shape.height}x{shape.width}",
        "Kernel size": f"{shape.kernel}x{shape.kernel}",
        "Samples": run.samples,
        "Computing amount": f"{amount:.4f} TFLOPs/sample",
        "Test time": f"{result.seconds:.4f} s",
        "PERFORMANCE": f"{amount * run.samples / result.seconds:.4f} {UNITS[run.mode]}",
    }
    return "\n".join(f"{label + ':':<18}{value}" for label, value in rows.items())
