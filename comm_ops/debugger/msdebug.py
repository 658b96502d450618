"""Running a program, or one rank of an operator, under msdebug."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.debugger.vendor_tools import PATIENCE, find_tool, interrupts_left_to_the_tool
from comm_ops.devices import debugger_gate
from comm_ops.options import RunOptions
from comm_ops.packaging.provider import Provider

KERNEL_VARIABLE = "LAUNCH_KERNEL_PATH"


def debugger_command(commands: Sequence[str], *, batch: bool) -> list[str]:
    """The words that go before the program's. msdebug is LLDB, so -ex becomes -o."""
    one_liners = [word for command in commands for word in ("-o", command)]
    return [find_tool("msdebug"), *(["--batch"] if batch else []), *one_liners, "--"]


def debug(command: Sequence[str], variables: Mapping[str, str] | None = None) -> int:
    ours = {**PATIENCE, debugger_gate.VARIABLE: "", **(variables or {})}
    process = subprocess.Popen(command, env={**os.environ, **ours})
    with interrupts_left_to_the_tool():
        return process.wait()


def name_the_kernel(provider: Provider | None) -> None:
    """msdebug reads lines from one object file, and CANN makes one for each row of dtypes."""
    if provider is None or provider.origin == "builtin" or os.environ.get(KERNEL_VARIABLE):
        return
    kernels = provider.library.parents[2] / "op_impl/ai_core/tbe/kernel"
    objects = sorted(kernels.glob(f"*/*/{provider.operator.op_type}_*.o"))
    if len(objects) == 1:
        os.environ[KERNEL_VARIABLE] = str(objects[0])
    elif objects:
        print(
            f"comm-ops: if a breakpoint in the kernel stays pending, set {KERNEL_VARIABLE} to "
            "the object for the case's dtypes, and start again:",
            *(f"  {path}{_input_dtypes(path)}" for path in objects),
            sep="\n",
            flush=True,
        )


def debug_one_rank(debugger: Sequence[str], options: RunOptions, rank: int, nproc: int) -> int:
    """msdebug has to start the process that calls the kernel, so no rank has a supervisor.

    Returns the ranks' status if they ran to their end and failed, else msdebug's.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def variables(rank: int) -> dict[str, str]:
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": nproc, "LOCAL_WORLD_SIZE": nproc}
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, **PATIENCE}
        return {name: str(value) for name, value in {**place, **meeting}.items()}

    # LLDB's `run` hands the arguments to a shell, which would expand the braces of JSON.
    with tempfile.TemporaryDirectory(prefix="comm-ops-") as folder:
        Path(folder, "options.json").write_text(json.dumps(options.to_json()))
        program = [sys.executable, "-m", "comm_ops.debugger.bare_rank", folder]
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
            status = debug([*debugger, *program], variables(rank))
        finally:
            for other in others:
                other.kill()
                other.wait()
        ended = Path(folder, f"status-{rank}")
        return (int(ended.read_text()) if ended.exists() else 0) or status


def _input_dtypes(kernel: Path) -> str:
    try:
        inputs = json.loads(kernel.with_suffix(".json").read_text())["supportInfo"]["inputs"]
        return f" ({', '.join(each['dtype'] for each in inputs if isinstance(each, dict))})"
    except (OSError, ValueError, LookupError, TypeError):
        return ""
