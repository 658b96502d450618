"""`comm-ops profile`: trace any command that uses the runtime."""

import argparse
import shlex
from pathlib import Path

from comm_ops.errors import UsageError
from comm_ops.profiler import msprof
from comm_ops.profiler.capture import profile_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--output=DIR] [--device DEVICE] COMMAND..."
    parser.epilog = "On npu, other options before COMMAND go to msprof; write them as --name=value."
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where the PROF_* folder is made (default: the current folder)",
    )
    parser.add_argument(
        "--device",
        choices=("auto", "npu", "sim", "cpu"),
        default="auto",
        help="what the command runs on; npu hands over to msprof (default: the command's own "
        "--device, else npu if the host has an Ascend driver)",
    )
    parser.add_argument("--application", metavar="TEXT", help="the command as one string")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="what to run")


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    arguments, others = parser.parse_known_args(words)
    arguments.msprof_options = others
    return arguments


def main(arguments: argparse.Namespace) -> int:
    command = _command(arguments)
    if msprof.runs_on_npu(arguments.device, command):
        return msprof.hand_over(arguments.output, arguments.msprof_options, command)
    if arguments.msprof_options:
        raise UsageError(
            f"unknown option {arguments.msprof_options[0]}; msprof's own options work only on npu "
            "(see comm-ops profile --help)"
        )
    return profile_command(command, arguments.output)


def _command(arguments: argparse.Namespace) -> list[str]:
    command: list[str] = arguments.command
    if command[:1] == ["--"]:
        command = command[1:]
    if arguments.application is not None:
        if command:
            raise UsageError("give the command either with --application or after the options")
        try:
            command = shlex.split(arguments.application)
        except ValueError as error:
            raise UsageError(f"--application: {error}") from None
    if not command:
        raise UsageError(
            "there is no command to profile. For example: "
            "comm-ops profile --output=prof comm-ops run all_gather_add --device cpu"
        )
    return command
