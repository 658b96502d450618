"""gdb's side of the line to `comm-ops debug`, which owns a program of several processes."""

from __future__ import annotations

import os
import re
import socket

import gdb

from .commands import add_command


class Program:
    """Each request is one line and gets one line back; debugger/session.py answers them."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._line = socket.socket(fileno=descriptor).makefile("rw")
        self._at_gate = False
        gdb.events.exited.connect(self._on_exit)
        gdb.events.cont.connect(self._on_continue)
        if hasattr(gdb.events, "gdb_exiting"):
            gdb.events.gdb_exiting.connect(lambda event: self._ask("quitting"))

    def attach(self, pid: int) -> None:
        """Take over the rank that waits at the gate. From now on `run` means that program."""
        add_command("run", self._run)
        self._attach(pid)
        print(
            "The operator is loaded. Set a breakpoint (b FILE:LINE), then run; see `help ascend`."
        )

    def _attach(self, pid: int) -> None:
        # The rank sleeps in the gate, and that frame is of no interest.
        quietly = "with suppress-cli-notifications on -- " if _gdb_major_version() >= 12 else ""
        gdb.execute(f"{quietly}attach {pid}", to_string=True)
        self._ask("attached")
        self._at_gate = True

    def _run(self, words: list[str]) -> None:
        """Run the program from its start, building the operator again if it was edited."""
        if words:
            raise gdb.GdbError("run takes no arguments here; give them to comm-ops debug.")
        if not self._at_gate:
            self._ask("stop")
            if gdb.selected_inferior().pid:
                gdb.execute("kill", to_string=True)
            pid = self._ask("start")
            if not pid:
                raise gdb.GdbError("The program ended before it loaded an operator.")
            self._attach(int(pid))
        gdb.execute("continue")

    def _on_continue(self, event: gdb.ContinueEvent) -> None:
        self._at_gate = False

    def _on_exit(self, event: gdb.ExitedEvent) -> None:
        self._at_gate = False
        gdb.flush()
        self._ask(f"exited {getattr(event, 'exit_code', '')}")

    def _ask(self, request: str) -> str:
        print(request, file=self._line, flush=True)
        return self._line.readline().strip()


def _gdb_major_version() -> int:
    found = re.search(r"(\d+)\.\d", gdb.VERSION)
    return int(found[1]) if found else 0
