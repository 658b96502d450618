"""`comm-ops run`, and `launch/run.py`, which is the same for one rank under a bare launcher."""

import argparse
import os
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING

from comm_ops.cli.main import COMMANDS, Parser
from comm_ops.control.placement import read_placement, say_refusal
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import EXIT_PASS, EXIT_USAGE, UsageError
from comm_ops.job.start import (
    RUN_TASK,
    add_launch_arguments,
    join_job,
    rank_count,
    refuse,
    start_or_join,
    under_launcher,
)
from comm_ops.options import RunOptions, add_finding_arguments, add_run_arguments, nonempty_path
from comm_ops.results import JobResult
from comm_ops.streams import protect_streams

if TYPE_CHECKING:
    from comm_ops.job.coordinator import Reporting

_PROGRAM_USAGE = "%(prog)s [--project DIR] [--accept-findings] [--strict] -- PROGRAM [ARGS]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    add_launch_arguments(parser)


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    parser.usage = f"%(prog)s OP [options]\n       {_PROGRAM_USAGE}"
    if "--" in words[:-1]:
        split = words.index("--")
        own, program = words[:split], words[split + 1 :]
        program_parser = Parser(prog=parser.prog, usage=_PROGRAM_USAGE, allow_abbrev=False)
        program_parser.add_argument(
            "--project",
            type=nonempty_path,
            metavar="DIR",
            help="the folder of accepted-findings.toml (default: the current one)",
        )
        add_finding_arguments(program_parser)
        arguments, others = program_parser.parse_known_args(own)
        # `--` may also stand before an operator's name.
        if len(program) > 1 or not _is_operator(program[0], arguments.project):
            if others:
                parser.error(
                    "a program takes only --project, --accept-findings and --strict before --, "
                    f"not {others[0]}"
                )
            arguments.program = program
            return arguments
    return parser.parse_args(words)


def main(arguments: argparse.Namespace) -> int:
    if "program" in arguments:
        return _run_program(arguments)
    options = RunOptions.from_arguments(arguments)
    if not under_launcher():
        _check_operator(options, rank_count(arguments.nproc, options))
    return start_or_join(RUN_TASK, options, arguments.nproc, arguments.launcher, make_reporter)


def make_reporter(options: RunOptions) -> "Reporting":
    from comm_ops.reports.reporter import Reporter, check_report_paths

    check_report_paths(options)
    return Reporter(options)


def rank_main(argv: Sequence[str]) -> int:
    """Without a launcher, this is a job of one rank."""
    protect_streams()
    parser = Parser(prog="launch/run.py", description=COMMANDS["run"], allow_abbrev=False)
    add_run_arguments(parser)
    try:
        if {"-h", "--help"} & set(argv) and read_placement().rank != 0:
            return EXIT_PASS
        try:
            options = RunOptions.from_arguments(parser.parse_args(argv))
        except UsageError as error:
            return refuse(error)
        return join_job(RUN_TASK, options, make_reporter)
    except UsageError as error:
        say_refusal(error)
        return EXIT_USAGE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run_program(arguments: argparse.Namespace) -> int:
    from comm_ops.job.program import run_program

    if arguments.project and not os.path.isdir(arguments.project):
        raise UsageError(f"--project {arguments.project}: there is no such folder")
    name = os.path.basename(arguments.program[0])
    return run_program(
        arguments.program, RunOptions.from_arguments(arguments, op=name, device="sim")
    )


def _is_operator(name: str, project: str | None) -> bool:
    try:
        return name.isidentifier() and bool(find_operator(name, project))
    except UsageError:
        return False


def _check_operator(options: RunOptions, nproc: int) -> None:
    """The commonest mistake is worth finding before the seconds that a launcher takes."""
    try:
        find_operator(options.op, options.project)
    except UsageError as error:
        result = JobResult(options.op, options.device, nproc, "error", message=str(error))
        make_reporter(options).refused(result)
        raise
