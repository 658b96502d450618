"""`comm-ops replay BUNDLE`: run a failure again."""

import argparse
from pathlib import Path

from comm_ops.cli.run import make_reporter
from comm_ops.job.start import add_launch_arguments, start_or_join
from comm_ops.options import add_device_arguments, add_finding_arguments, add_report_arguments
from comm_ops.replay.bundle import load_bundle
from comm_ops.replay.request import replay_options

TASK = "comm_ops.harness.replayed:replay_rank"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="the file that a failure named")
    parser.add_argument("--case", metavar="ID", help="which failure (default: the first)")
    parser.add_argument(
        "--alone", action="store_true", help="only the failing run, without the cases before it"
    )
    add_launch_arguments(parser)
    add_device_arguments(parser)
    add_finding_arguments(parser)
    add_report_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    bundle = load_bundle(arguments.bundle)
    options = replay_options(
        bundle, arguments.bundle, vars(arguments), case_id=arguments.case, alone=arguments.alone
    )
    nproc = arguments.nproc or bundle.world_size
    return start_or_join(TASK, options, nproc, arguments.launcher, make_reporter)
