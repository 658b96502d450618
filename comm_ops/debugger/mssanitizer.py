"""Running a program under mssanitizer, whose own exit status is always 0."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence

from comm_ops.build.settings import MSSANITIZER_VARIABLE
from comm_ops.debugger.vendor_tools import PATIENCE, find_tool, interrupts_left_to_the_tool
from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_WRONG, UsageError
from comm_ops.job.under_tool import keeping_status

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
VARIABLES = {MSSANITIZER_VARIABLE: "1"}
# Inside torch's pool of memory, an access beyond a tensor would look legal.
_NO_POOL = {"PYTORCH_NO_NPU_MEMORY_CACHING": "1"}

_ERROR, _WARNING = b"====== ERROR", b"====== WARNING"
_CHECKED, _UNCHECKED = b"[mssanitizer] Start ", b"[mssanitizer] No active sanitizer tool"


def sanitizer_command(tools: Sequence[str]) -> list[str]:
    """The words that go before the program's."""
    return [find_tool("mssanitizer"), *(f"--tool={tool}" for tool in tools), "--"]


def require_support(tools: Sequence[str], soc: str | None) -> None:
    """On ascend950 mssanitizer instruments a kernel as it runs, which serves only two tools."""
    for tool in tools:
        if soc == "ascend950" and tool in ("initcheck", "synccheck"):
            raise UsageError(f"mssanitizer has no {tool} for {soc}: use --device sim")


def sanitize(sanitizer: Sequence[str], program: Sequence[str]) -> int:
    """The program's status if it failed, else whether mssanitizer found an error."""
    with keeping_status(program) as wrapped:
        seen = _relay([*sanitizer, *wrapped.words])
        status = wrapped.status()
    errors, warnings = seen[_ERROR], seen[_WARNING]
    if errors or warnings:
        print(f"comm-ops: mssanitizer reported {errors} error(s) and {warnings} warning(s)")
    if status is None:
        print("comm-ops: mssanitizer did not run the program to its end", file=sys.stderr)
        return EXIT_CRASH
    if not status and seen[_UNCHECKED] and not seen[_CHECKED]:
        raise UsageError(
            "mssanitizer checked no kernel: only memcheck works on one that was built without "
            f"-sanitizer. Build it with {MSSANITIZER_VARIABLE}=1, or use --tool memcheck"
        )
    return status or (EXIT_WRONG if errors else EXIT_PASS)


def _relay(command: Sequence[str]) -> Counter[bytes]:
    """Pass the output on, and count the tool's marks. Ranks may print into the middle of a line."""
    environment = {**_NO_POOL, **os.environ, **PATIENCE, **VARIABLES}
    seen: Counter[bytes] = Counter()
    sys.stdout.flush()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
    with interrupts_left_to_the_tool(), process:
        for line in process.stdout or ():
            print(line.decode(errors="replace"), end="", flush=True)
            seen.update(mark for mark in (_ERROR, _WARNING, _CHECKED, _UNCHECKED) if mark in line)
    return seen
