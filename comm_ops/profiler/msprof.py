"""On a card, only the vendor's profiler can see the device."""

import os
import re
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from comm_ops.devices import cann
from comm_ops.errors import EXIT_USAGE, UsageError
from comm_ops.job.under_tool import keeping_status
from comm_ops.profiler.capture import run_command


def runs_on_npu(device: str, command: Sequence[str]) -> bool:
    """With `auto`, the command's own --device decides, and then whether there is a driver."""
    if device == "auto":
        words = [part for word in command for part in word.split("=", 1)]
        named = [value for flag, value in pairwise(words) if flag == "--device"]
        device = named[-1] if named else "auto"
    return device == "npu" or (device not in ("cpu", "sim") and cann.driver_present())


def hand_over(output: Path, options: Sequence[str], command: Sequence[str]) -> int:
    """The command's status if it failed, as on the other devices."""
    for option in options:
        # msprof would take the next word for its value, and then ignore it.
        if not re.match(r"--[^=]+=", option):
            raise UsageError(f"{option}: write msprof's options as --name=value")
    program = _find_msprof()
    if shutil.which(command[0]) is None:
        raise UsageError(f"cannot run {command[0]}: there is no such executable file")
    print(f"comm-ops: on npu, profiling is done by {program}", flush=True)
    with keeping_status(command) as wrapped:
        own = run_command([program, f"--output={output}", *options, *wrapped.words], os.environ)
        status = wrapped.status()
    # msprof has said why it failed, and exits with 255 for every reason.
    return status or (EXIT_USAGE if own == 255 else own)


def _find_msprof() -> str:
    folders = os.get_exec_path()
    if home := os.environ.get("ASCEND_HOME_PATH"):
        folders += [f"{home}/bin", f"{home}/tools/profiler/bin"]
    program = shutil.which("msprof", path=os.pathsep.join(folders))
    if program is None:
        raise UsageError(
            "on npu, profiling is done by CANN's msprof, which is not on PATH or in "
            "ASCEND_HOME_PATH. Source the toolkit's set_env.sh. If the command runs on cpu or "
            "sim, say so with `comm-ops profile --device cpu` or `--device sim`"
        )
    return program
