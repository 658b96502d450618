"""Picks the command, and turns bad input into one message and status 2."""

import argparse
import contextlib
import importlib
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from comm_ops import __version__
from comm_ops.errors import EXIT_PASS, EXIT_USAGE, UsageError, full_disk_behind, unknown_name
from comm_ops.streams import protect_streams, take_lost_output

COMMANDS = {
    "run": "check an operator across ranks against its golden",
    "list": "show the operators, and the devices each runs on",
    "new": "make a working operator, or adopt an existing one",
    "adopt": "describe a checkout, and draft all its operators",
    "check": "build operators for the simulator, and list what they miss",
    "build": "build, pack or run an example, with the flags of build.sh",
    "compile": "build a program that launches kernels with <<<>>>, for the simulator",
    "replay": "reproduce a failure from its bundle",
    "debug": "step through an Ascend C kernel in gdb",
    "doctor": "check this machine, and that ranks can connect",
    "cache": "show the build cache's place and size, or empty it",
    "bench": "time an operator against its unfused form",
    "perf": "measure the effective compute of one device",
    "profile": "trace any command that uses the runtime",
}


class Parser(argparse.ArgumentParser):
    """Raises in place of printing, so that a job of many ranks can say it once."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        if complaint := take_lost_output():
            raise UsageError(complaint)
        super().exit(status, message)


def main(argv: Sequence[str] | None = None) -> int:
    protect_streams()
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        refusal = error if isinstance(error, UsageError) else full_disk_behind(error)
        if refusal is None:
            raise
        return _refuse(refusal)
    if complaint := take_lost_output():
        print(f"comm-ops: error: {complaint}", file=sys.stderr)
        return status or EXIT_USAGE
    return status


def _dispatch(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help", "help"):
        print(_overview())
        return EXIT_PASS if words else EXIT_USAGE
    name, *rest = words
    if name == "--version":
        print(f"comm-ops {__version__}")
        return EXIT_PASS
    if name not in COMMANDS:
        raise UsageError(unknown_name("command", name, COMMANDS))
    # Only the chosen command is imported: some load torch, and ranks must start quickly.
    command = importlib.import_module(f"comm_ops.cli.{name}")
    parser = Parser(prog=f"comm-ops {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    # A command that wraps another program splits its own words at `--`.
    parse = getattr(command, "parse_arguments", argparse.ArgumentParser.parse_args)
    return command.main(parse(parser, rest))


def _refuse(error: UsageError) -> int:
    from comm_ops.control.placement import say_refusal
    from comm_ops.job.start import refuse, under_launcher

    with contextlib.suppress(UsageError):
        if under_launcher():
            return refuse(error)
    say_refusal(error)
    return EXIT_USAGE


def _overview() -> str:
    lines = [f"  {name:<9}{summary}" for name, summary in COMMANDS.items()]
    head = "usage: comm-ops COMMAND [options]\n\ncommands:"
    return "\n".join([head, *lines, "", "`comm-ops COMMAND --help` gives a command's options."])
