"""LLDB's words, which msDebug users know, for what gdb spells otherwise."""

from __future__ import annotations

import gdb

from .commands import Parser, add_command, add_prefix


def install() -> None:
    add_prefix("breakpoint", "Set, list, delete, enable or disable breakpoints.")
    add_command("breakpoint set", _set)
    add_command("breakpoint list", _list)
    for verb in ("delete", "enable", "disable"):
        _add_verb(verb)
    add_command("var", _variables)


def _set(words: list[str]) -> None:
    """Set a breakpoint: breakpoint set -f FILE -l LINE | -n FUNCTION [-c CONDITION]."""
    parser = Parser("breakpoint set")
    for flag, name in (("-f", "file"), ("-l", "line"), ("-n", "name"), ("-c", "condition")):
        parser.add_argument(flag, f"--{name}")
    asked = parser.parse_args(words)
    if bool(asked.line) == bool(asked.name):
        parser.error("give either -l LINE or -n FUNCTION")
    place = (f"'{asked.file}':" if asked.file else "") + (asked.line or asked.name)
    gdb.execute(f"break {place}" + (f" if {asked.condition}" if asked.condition else ""))


def _list(words: list[str]) -> None:
    """List the breakpoints."""
    gdb.execute(" ".join(["info breakpoints", *words]))


def _add_verb(verb: str) -> None:
    def apply(words: list[str]) -> None:
        gdb.execute(" ".join([verb, *words]))

    apply.__doc__ = f"{verb.capitalize()} the breakpoints with these numbers, or all of them."
    add_command(f"breakpoint {verb}", apply)


def _variables(words: list[str]) -> None:
    """Show the arguments and local variables, or those named: var [NAME]..."""
    for name in words:
        print(f"{name} = {gdb.parse_and_eval(name)}")
    if not words:
        gdb.execute("info args")
        gdb.execute("info locals")
