"""What msdebug and mssanitizer share. Written from their sources; never run on a card."""

import dataclasses
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from comm_ops.declaration import Operator
from comm_ops.devices import choose_soc
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.packaging.provider import Provider

# A tool may hold a rank for any time. These are the longest waits that HCCL allows.
PATIENCE = {"HCCL_EXEC_TIMEOUT": "0", "HCCL_CONNECT_TIMEOUT": "7200"}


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


def build_ahead(operator: Operator, options: RunOptions, **variables: str) -> Provider | None:
    """A tool would load its hooks into CMake and the compilers too."""
    from comm_ops.harness.subject import find_earlier_kernels, find_kernel

    options = dataclasses.replace(options, device="npu", soc=choose_soc("npu", options))
    # Finding a kernel activates its package, which is for the ranks to do.
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        find_earlier_kernels(operator, options)
        return find_kernel(operator, options, "npu")
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def interrupts_left_to_the_tool() -> Iterator[None]:
    """Enter it once the tool has started, or the tool would ignore Ctrl-C too."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
