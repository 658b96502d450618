"""Finds and runs the host's C++ compiler."""

import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from comm_ops.build.cache import digest, scratch_folder
from comm_ops.build.cache_place import CacheFull, writing_cache
from comm_ops.build.compiler_identity import compiler_identity, linker_identity
from comm_ops.errors import NO_ROOM, UsageError

_REASONS = "|".join([*map(os.strerror, NO_ROOM), str(signal.strsignal(signal.SIGXFSZ))])
# Lines that quote the source start with a space.
_NO_ROOM = re.compile(
    rf"^(?!.*static.assert|.*#error)\S.*(?:: '?|\[)({_REASONS})(?:'?$|\]| signal)", re.MULTILINE
)
_SEARCHED = re.compile(r"search starts here:\n((?: .*\n)*)")
_IGNORED = re.compile(r'^ignoring \w+ directory "(.*)"$', re.MULTILINE)


class NoCompiler(UsageError):
    """The machine has no C++ compiler."""


class BuildError(UsageError):
    """The compiler or linker refused; `output` is what it printed."""

    def __init__(self, summary: str, output: str) -> None:
        super().__init__(f"{summary}:\n{output.rstrip()}")
        self.summary = summary
        self.output = output


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]

    @functools.cached_property
    def identity(self) -> str:
        """Changes with anything but flags and headers that can change what it compiles to."""
        return compiler_identity(self.command)

    def identity_with(self, flags: Sequence[str]) -> str:
        """Some flags mean what the processor or a file says."""
        indirect = ("@", "-B", "-specs=", "--specs=", "-fplugin=")
        open_ended = [f for f in flags if f.endswith("=native") or f.startswith(indirect)]
        return compiler_identity((*self.command, *open_ended)) if open_ended else self.identity

    def linker_identity(self, link_flags: Sequence[str]) -> str:
        return digest(self.identity, linker_identity(self.command, link_flags))

    def run(self, arguments: Sequence[str | Path], failure: str, stdout: Path | None = None) -> str:
        """Returns what the compiler printed, which is its warnings.

        Unlike the file of -o, `stdout` is kept after an error.
        """
        if stdout is None:
            return self._run(arguments, failure).decode(errors="replace")
        with writing_cache():
            file = stdout.open("wb")
        with file:
            return self._run(arguments, failure, file).decode(errors="replace")

    def include_path(self, flags: Sequence[str]) -> list[str]:
        """Every folder that it would search, even one that does not exist yet."""
        pairs = zip(["", *flags], flags, strict=False)
        # A header that is included first may need the rest of the path.
        kept = [f for before, f in pairs if before != "-include" and not f.startswith("-include")]
        arguments = [*kept, "-E", "-v", "-x", "c++", os.devnull, "-o", os.devnull]
        output = os.fsdecode(self._run(arguments, f"{self.command[0]} does not preprocess"))
        listed = [line[1:] for block in _SEARCHED.findall(output) for line in block.splitlines()]
        folders = (*listed, *_IGNORED.findall(output))
        return list(dict.fromkeys(folder.rstrip("/") or "/" for folder in folders))

    def _run(
        self, arguments: Sequence[str | Path], failure: str, stdout: BinaryIO | None = None
    ) -> bytes:
        # Its temporary files go where they are found again if it is killed.
        with scratch_folder() as scratch:
            try:
                done = subprocess.run(
                    [*self.command, *map(str, arguments)],
                    stdin=subprocess.DEVNULL,
                    stdout=stdout or subprocess.PIPE,
                    stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
                    # Callers match on the messages, so those stay in English with plain quotes.
                    # PWD keeps today's folder out of the line tables of objects that others reuse.
                    env=os.environ
                    | {"LC_ALL": "C", "PWD": "/proc/self/cwd", "TMPDIR": str(scratch)},
                )
            except OSError as error:
                name = self.command[0]
                raise UsageError(f"cannot run the C++ compiler {name}: {error}") from None
        printed = done.stderr if stdout else done.stdout
        if done.returncode != 0:
            output = printed.decode(errors="replace")
            if reason := lack_of_room(output):
                raise CacheFull(reason)
            raise BuildError(failure, output or f"the compiler ended with {done.returncode}")
        return printed


def lack_of_room(output: str) -> str | None:
    """The reason, if a tool that printed this failed because it could not write its files."""
    found = _NO_ROOM.search(output)
    return found[1] if found else None


def find_compiler() -> Compiler:
    """$CXX if it is set, else the first of g++, c++ and clang++ on PATH."""
    chosen = os.environ.get("CXX", "").strip()
    if not chosen:
        candidates = [["g++"], ["c++"], ["clang++"]]
    else:
        candidates = [[chosen] if shutil.which(chosen) else shlex.split(chosen)]
    for program, *arguments in candidates:
        if found := shutil.which(program):
            return Compiler((found, *arguments))
    reason = f"CXX names {chosen!r}, which does not exist" if chosen else "g++ is not on PATH"
    raise NoCompiler(
        f"no C++ compiler: {reason}. Install g++ 10 or newer (apt install g++, or "
        "dnf install gcc-c++), or set CXX to one."
    )


def parse_depfile(text: str) -> list[str]:
    """The prerequisites of the one Make rule that -MD writes."""
    prerequisites = text.replace("\\\n", " ").partition(":")[2]
    words = re.findall(r"(?:\\[ \t#]|[^ \t\n])+", prerequisites)
    return [re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words]
