"""`comm-ops debug OP [run options]` and `comm-ops debug -- PROGRAM ARGS`."""

import argparse
import os
import re
import sys

from comm_ops.cli import run
from comm_ops.cli.main import Parser
from comm_ops.debugger import msdebug, mssanitizer, vendor_tools
from comm_ops.debugger.session import Session, find_gdb
from comm_ops.declaration.catalog import find_operator
from comm_ops.devices import choose_device, choose_soc
from comm_ops.errors import UsageError
from comm_ops.job.command import runnable
from comm_ops.job.launchers import quickest_launcher
from comm_ops.job.start import rank_count
from comm_ops.options import RunOptions, whole_number

# Programs that are binaries, yet only start or interpret the one that calls the operator.
_LAUNCHERS = re.compile(r"python[0-9.]*|mpirun|mpiexec(\..*)?|srun|bash|sh|env")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s OP [run options] [options]\n       %(prog)s [options] -- PROGRAM ARGS"
    parser.epilog = "`comm-ops run --help` lists the run options."
    add = parser.add_argument
    add("--rank", type=whole_number, metavar="R", help="the rank to debug (default: 0)")
    add("--batch", action="store_true", help="exit after the -ex commands")
    add(
        "-ex",
        "--ex",
        dest="commands",
        action="append",
        default=[],
        metavar="CMD",
        help="a command for the debugger to run first; repeatable",
    )
    add(
        "--device",
        choices=("auto", "sim", "npu", "cpu"),
        default="sim",
        help="sim (default) opens gdb; npu hands over to msdebug",
    )
    add(
        "--tool",
        action="append",
        choices=mssanitizer.TOOLS,
        help="on npu, run under this tool of mssanitizer instead; repeatable",
    )


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    if "--" in words:
        split = words.index("--")
        arguments = parser.parse_args(words[:split])
        arguments.program = words[split + 1 :]
        if not arguments.program:
            parser.error("give the program to debug after --")
        return arguments
    arguments, rest = parser.parse_known_args(words)
    run_parser = Parser(prog=parser.prog, allow_abbrev=False)
    run.add_arguments(run_parser)
    arguments.program, arguments.run_words, arguments.run = None, rest, run_parser.parse_args(rest)
    return arguments


def main(arguments: argparse.Namespace) -> int:
    return _debug_program(arguments) if arguments.program else _debug_operator(arguments)


def _debug_operator(arguments: argparse.Namespace) -> int:
    # At -O0 a kernel has other races, so mssanitizer gets an optimised one.
    debug = arguments.run.debug or not arguments.tool
    settings = {"device": arguments.device, "debug": debug, "timeout": 0.0}
    options = RunOptions.from_arguments(arguments.run, **settings)
    operator = find_operator(options.op, options.project)
    device = choose_device(operator, options)
    rank, nproc = arguments.rank or 0, rank_count(arguments.run.nproc, options)
    if rank >= nproc:
        raise UsageError(f"--rank {rank}: the ranks are 0 to {nproc - 1}; --nproc starts more")
    command = [sys.executable, "-m", "comm_ops", "run", *arguments.run_words]
    command += ["--device", device, *["--debug"] * debug, "--timeout", "0"]
    command += ["--launcher", arguments.run.launcher or quickest_launcher()]
    if device == "npu" and arguments.tool:
        sanitizer = mssanitizer.sanitizer_command(arguments.tool)
        mssanitizer.require_support(arguments.tool, choose_soc(device, options))
        vendor_tools.build_ahead(operator, options, **mssanitizer.VARIABLES)
        return mssanitizer.sanitize(sanitizer, command)
    if device == "npu":
        debugger = msdebug.debugger_command(arguments.commands, batch=arguments.batch)
        msdebug.name_the_kernel(vendor_tools.build_ahead(operator, options))
        return msdebug.debug_one_rank(debugger, options, rank, nproc)
    if options.impl not in ("aclnn", "torch"):
        raise UsageError(f"--impl {options.impl} runs no kernel that gdb could stop in")
    return Session(command, rank).run(_gdb_command(arguments))


def _debug_program(arguments: argparse.Namespace) -> int:
    command = runnable(arguments.program)
    if arguments.device == "npu" and arguments.tool:
        return mssanitizer.sanitize(mssanitizer.sanitizer_command(arguments.tool), command)
    if arguments.device == "npu":
        debugger = msdebug.debugger_command(arguments.commands, batch=arguments.batch)
        return msdebug.debug([*debugger, *command])
    kernel = "cpu" if arguments.device == "cpu" else "sim"
    # With --rank, a C++ program may start that rank as a process of its own.
    started_by_gdb = arguments.rank is None and _is_native(command[0])
    rank = None if started_by_gdb else arguments.rank or 0
    return Session(command, rank, kernel).run(_gdb_command(arguments))


def _gdb_command(arguments: argparse.Namespace) -> list[str]:
    if arguments.tool:
        raise UsageError("--tool is for --device npu; on sim every run has the sanitizer on")
    commands = [word for command in arguments.commands for word in ("-ex", command)]
    return [find_gdb(), *(["-batch"] if arguments.batch else []), *commands]


def _is_native(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF" and not _LAUNCHERS.fullmatch(os.path.basename(path))
