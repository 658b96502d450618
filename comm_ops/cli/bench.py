"""`comm-ops bench`. It starts its ranks, or is one of them under torchrun or mpirun."""

import argparse

from comm_ops import records
from comm_ops.bench.settings import BenchSettings, add_bench_arguments
from comm_ops.job.launchers import quickest_launcher
from comm_ops.job.start import add_launch_arguments, rank_count, start_or_join, under_launcher
from comm_ops.options import RunOptions, add_device_arguments

TASK = "comm_ops.bench.task:bench_rank"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="the operator; `comm-ops list` shows them")
    add_bench_arguments(parser)
    add_device_arguments(parser)
    add_launch_arguments(parser, "mpi if installed, else torchrun")
    parser.epilog = "MPI is timed too when the launcher is MPI."


def main(arguments: argparse.Namespace) -> int:
    settings = BenchSettings.from_arguments(arguments)
    options = RunOptions.from_arguments(arguments, extra=records.to_json(settings))
    if not under_launcher():
        from comm_ops.bench.task import check_request

        check_request(options, settings, rank_count(arguments.nproc, options))
    launcher = arguments.launcher or quickest_launcher()
    return start_or_join(TASK, options, arguments.nproc, launcher)
