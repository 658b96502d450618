"""`comm-ops bench`. It starts its ranks, or is one of them under torchrun or mpirun."""

import argparse
import importlib.util
from collections.abc import Sequence

from comm_ops import records
from comm_ops.bench.settings import BenchSettings, add_bench_arguments
from comm_ops.errors import UsageError
from comm_ops.job.launchers import find_mpiexec
from comm_ops.job.start import (
    DEFAULT_RANKS,
    add_launch_arguments,
    refuse,
    start_or_join,
    under_launcher,
)
from comm_ops.options import RunOptions, add_device_arguments

TASK = "comm_ops.bench.task:bench_rank"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="the operator; `comm-ops list` shows them")
    add_bench_arguments(parser)
    add_device_arguments(parser)
    add_launch_arguments(parser)
    parser.epilog = "MPI is timed too when the launcher is MPI, which is the default if installed."


def parse_arguments(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    try:
        return parser.parse_args(words)
    except UsageError as error:
        if under_launcher():
            raise SystemExit(refuse(error)) from None
        raise


def main(arguments: argparse.Namespace) -> int:
    settings = BenchSettings.from_arguments(arguments)
    options = RunOptions.from_arguments(arguments, extra=records.to_json(settings))
    if not under_launcher():
        from comm_ops.bench.task import check_request

        check_request(options, settings, arguments.nproc or DEFAULT_RANKS)
    has_mpi = find_mpiexec() and importlib.util.find_spec("mpi4py")
    launcher = arguments.launcher or ("mpi" if has_mpi else None)
    return start_or_join(TASK, options, arguments.nproc, launcher)
