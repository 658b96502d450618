"""`comm-ops perf`: the effective compute of one device."""

import argparse
import contextlib
import sys
from pathlib import Path

from comm_ops.devices import cann
from comm_ops.errors import EXIT_PASS, UsageError, unknown_name
from comm_ops.files import require_writable
from comm_ops.perf import store
from comm_ops.perf.display import ProgressBar, render_summary
from comm_ops.perf.specification import UNITS, PerfRun
from comm_ops.perf.watchdog import Failure, measure_with_deadline

_LONGEST_TIMEOUT = 86400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--work-dir", default="output", metavar="DIR", help="holds the model (default: output)")
    add("--skip-build", action="store_true", help="use the model that is in the work directory")
    add(
        "--device",
        choices=("auto", "npu", "cpu"),
        default="auto",
        help="default: npu if the host has an Ascend driver, else cpu",
    )
    add("--device-id", type=int, default=0, metavar="N", help="the card (default: 0)")
    add("--sample-num", type=int, default=512, metavar="N", help="timed passes (default: 512)")
    add(
        "--compute-mode",
        default="int8",
        metavar="|".join(UNITS),
        help="bfp16 runs as bfloat16 (default: int8)",
    )
    add(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how long the device may make no progress; 0 is for ever (default: 60)",
    )


def main(arguments: argparse.Namespace) -> int:
    run = _checked_run(arguments)
    if run.skip_build:
        store.load_build(run)
    else:
        require_writable(run.work_dir / store.WEIGHTS_NAME, "--work-dir")
    with contextlib.closing(ProgressBar()) as bar:
        result = measure_with_deadline(run, bar.show)
    if isinstance(result, Failure):
        print(f"comm-ops: error: {result.message}", file=sys.stderr)
        return result.status
    print(render_summary(run, result))
    return EXIT_PASS


def _checked_run(arguments: argparse.Namespace) -> PerfRun:
    device = arguments.device
    if device == "auto":
        device = "npu" if cann.driver_present() else "cpu"
    if arguments.compute_mode not in UNITS:
        raise UsageError(unknown_name("compute mode", arguments.compute_mode, UNITS))
    if arguments.device_id < 0:
        raise UsageError(f"--device-id {arguments.device_id}: devices are numbered from 0")
    if device == "cpu" and arguments.device_id > 0:
        raise UsageError(f"--device-id {arguments.device_id}: the only device is the cpu, number 0")
    if arguments.sample_num < 1:
        raise UsageError(f"--sample-num {arguments.sample_num}: there must be at least 1")
    if not 0 <= arguments.timeout <= _LONGEST_TIMEOUT:
        raise UsageError(f"--timeout {arguments.timeout:g}: give 0 to {_LONGEST_TIMEOUT} seconds")
    return PerfRun(
        work_dir=Path(arguments.work_dir),
        device=device,
        device_id=arguments.device_id,
        mode=arguments.compute_mode,
        samples=arguments.sample_num,
        skip_build=arguments.skip_build,
        timeout=arguments.timeout,
    )
