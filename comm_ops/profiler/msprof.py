"""On a card, only the vendor's profiler can see the device."""

import os
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from comm_ops.devices import cann
from comm_ops.errors import UsageError


def runs_on_npu(device: str, command: Sequence[str]) -> bool:
    """With `auto`, the command's own --device decides, and then whether there is a driver."""
    if device == "auto":
        words = [part for word in command for part in word.split("=", 1)]
        named = [value for flag, value in pairwise(words) if flag == "--device"]
        device = named[-1] if named else "auto"
    return device == "npu" or (device not in ("cpu", "sim") and cann.driver_present())


def hand_over(output: Path, options: Sequence[str], command: Sequence[str]) -> NoReturn:
    program = _find_msprof()
    print(f"comm-ops: on npu, profiling is done by {program}", flush=True)
    try:
        os.execv(program, [program, f"--output={output}", *options, *command])
    except OSError as error:
        raise UsageError(f"{program} did not start: {error.strerror}") from None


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
