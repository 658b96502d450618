"""`comm-ops doctor`."""

import argparse
from pathlib import Path

from comm_ops.doctor.examination import examine
from comm_ops.doctor.first_run.walk import DEFAULT_REPORT, first_run
from comm_ops.errors import UsageError
from comm_ops.job.start import add_launch_arguments, under_launcher
from comm_ops.options import RunOptions, non_negative


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("auto", "npu", "sim", "cpu"),
        default="auto",
        help="where the collective runs; auto (default): npu if there is one, else cpu",
    )
    parser.add_argument(
        "--timeout",
        type=non_negative,
        default=RunOptions.timeout,
        metavar="SECONDS",
        help="how long it may make no progress (default: 60)",
    )
    parser.add_argument(
        "--first-run",
        action="store_true",
        help="go through the checklist for a new Ascend host, until a step fails",
    )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help=f"where --first-run writes versions, commands and logs (default: {DEFAULT_REPORT})",
    )
    add_launch_arguments(parser, default_launcher="each that works")


def main(arguments: argparse.Namespace) -> int:
    if arguments.first_run:
        if under_launcher():
            raise UsageError("--first-run starts its own ranks: run it with no launcher")
        if arguments.device not in ("auto", "npu"):
            raise UsageError(f"--first-run checks the cards, not --device {arguments.device}")
        report = arguments.report or Path(DEFAULT_REPORT)
        return first_run(report, arguments.nproc, arguments.launcher, arguments.timeout)
    if arguments.report:
        raise UsageError("--report goes with --first-run")
    return examine(arguments.device, arguments.nproc, arguments.launcher, arguments.timeout)
