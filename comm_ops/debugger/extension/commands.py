"""Plain functions as gdb commands."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn

import gdb


class Parser(argparse.ArgumentParser):
    """Fails the command in place of ending gdb."""

    def __init__(self, name: str) -> None:
        super().__init__(prog=name, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise gdb.GdbError(f"{message}\n{self.format_usage().strip()}")


def add_command(name: str, action: Callable[[list[str]], None]) -> None:
    """The function's docstring becomes the command's help."""

    def invoke(command: gdb.Command, argument: str, from_tty: bool) -> None:
        try:
            action(gdb.string_to_argv(argument))
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None

    lines = (line.strip() for line in (action.__doc__ or "").splitlines())
    members = {"__doc__": "\n".join(lines), "invoke": invoke}
    type(name, (gdb.Command,), members)(name, gdb.COMMAND_USER)


def add_prefix(name: str, summary: str) -> None:
    def invoke(command: gdb.Command, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'"{name}" has no command "{argument}". Try "help {name}".')
        gdb.execute(f"help {name}")

    members = {"__doc__": summary, "invoke": invoke}
    type(name, (gdb.Command,), members)(name, gdb.COMMAND_USER, prefix=True)


def print_table(heading: Sequence[str], rows: Sequence[tuple[bool, Sequence[object]]]) -> None:
    """Each row comes with whether it has the focus, which `*` marks."""
    lines = [(" ", list(heading))]
    lines += [("*" if focused else " ", [str(cell) for cell in cells]) for focused, cells in rows]
    widths = [max(len(cells[i]) for _, cells in lines) for i in range(len(heading))]
    for mark, cells in lines:
        print(mark, *(cell.rjust(widths[i]) for i, cell in enumerate(cells)), sep="  ")
