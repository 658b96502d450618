"""`comm-ops doctor`."""

import argparse

from comm_ops.doctor.examination import examine
from comm_ops.job.start import add_launch_arguments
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
    add_launch_arguments(parser, default_launcher="each that works")


def main(arguments: argparse.Namespace) -> int:
    return examine(arguments.device, arguments.nproc, arguments.launcher, arguments.timeout)
