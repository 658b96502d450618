"""Finds and runs the host's C++ compiler."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.errors import UsageError


class BuildError(UsageError):
    """The compiler or linker refused; `output` is what it printed."""

    def __init__(self, summary: str, output: str) -> None:
        super().__init__(f"{summary}:\n{output.rstrip()}")
        self.summary = summary
        self.output = output


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    identity: str  # changes when the compiler does, and costs no process to learn

    def run(self, arguments: Sequence[str | Path], failure: str) -> str:
        """Returns what the compiler printed, which is its warnings."""
        try:
            done = subprocess.run(
                [*self.command, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                # Callers match on the messages, so those stay in English with plain quotes.
                # PWD keeps today's folder out of the line tables of objects that others reuse.
                env={**os.environ, "LC_ALL": "C", "PWD": "/proc/self/cwd"},
            )
        except OSError as error:
            raise UsageError(f"cannot run the C++ compiler {self.command[0]}: {error}") from None
        output = done.stdout.decode(errors="replace")
        if done.returncode != 0:
            raise BuildError(failure, output or f"the compiler ended with {done.returncode}")
        return output


def find_compiler() -> Compiler:
    """$CXX if it is set, else the first of g++, c++ and clang++ on PATH."""
    chosen = os.environ.get("CXX", "").strip()
    if not chosen:
        candidates = [["g++"], ["c++"], ["clang++"]]
    else:
        candidates = [[chosen] if shutil.which(chosen) else shlex.split(chosen)]
    for program, *arguments in candidates:
        if found := shutil.which(program):
            real = Path(found).resolve()
            status = real.stat()
            identity = f"{real} {status.st_size} {status.st_mtime_ns} {arguments}"
            return Compiler((found, *arguments), identity)
    reason = f"CXX names {chosen!r}, which does not exist" if chosen else "g++ is not on PATH"
    raise UsageError(
        f"no C++ compiler: {reason}. Install g++ 10 or newer (apt install g++, or "
        "dnf install gcc-c++), or set CXX to one."
    )


def parse_depfile(text: str) -> list[str]:
    """The prerequisites of the one Make rule that -MMD writes."""
    prerequisites = text.replace("\\\n", " ").partition(":")[2]
    words = re.findall(r"(?:\\[ \t#]|[^ \t\n])+", prerequisites)
    return [re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words]
