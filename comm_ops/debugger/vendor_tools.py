"""Handing over to msdebug and mssanitizer. Written from their manuals; never run on a card."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.devices import debugger_gate
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions

SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")


def find_tool(name: str) -> str:
    home = os.environ.get("ASCEND_HOME_PATH")
    tool = shutil.which(name) or (
        home and shutil.which(name, path=Path(home, "tools", name, "bin"))
    )
    if not tool:
        raise UsageError(
            f"debugging on a card needs {name}, which comes with the CANN toolkit: source its "
            "set_env.sh. Or debug the same kernel with no card: --device sim"
        )
    return tool


def sanitizer_command(tools: Sequence[str]) -> list[str]:
    """The words that go before the program's."""
    return [find_tool("mssanitizer"), *(f"--tool={tool}" for tool in tools), "--"]


def debugger_command(commands: Sequence[str], *, batch: bool) -> list[str]:
    """The words that go before the program's. msdebug is LLDB, so -ex becomes -o."""
    one_liners = [word for command in commands for word in ("-o", command)]
    return [find_tool("msdebug"), *(["--batch"] if batch else []), *one_liners, "--"]


def hand_over(command: Sequence[str], variables: Mapping[str, str] | None = None) -> int:
    # HCCL takes 0 for no limit, and a breakpoint may hold a rank for any time.
    waiting = {"HCCL_EXEC_TIMEOUT": "0", debugger_gate.VARIABLE: ""}
    process = subprocess.Popen(command, env={**os.environ, **waiting, **(variables or {})})
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, interrupt)


def debug_one_rank(debugger: Sequence[str], options: RunOptions, rank: int, nproc: int) -> int:
    """msdebug has to start the process that calls the kernel, so no rank has a supervisor."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = [sys.executable, "-m", "comm_ops.debugger.bare_rank", json.dumps(options.to_json())]

    def variables(rank: int) -> dict[str, str]:
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": nproc, "LOCAL_WORLD_SIZE": nproc}
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "HCCL_EXEC_TIMEOUT": 0}
        return {name: str(value) for name, value in {**place, **meeting}.items()}

    others = [
        subprocess.Popen(
            program,
            env={**os.environ, **variables(other)},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        for other in range(nproc)
        if other != rank
    ]
    try:
        return hand_over([*debugger, *program], variables(rank))
    finally:
        for other in others:
            other.kill()
            other.wait()
