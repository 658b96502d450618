"""Tells compilers apart by what they would run.

With -###, the driver prints its plan and does nothing, in a few milliseconds. The plan shows
through a wrapper: it has the real compiler, the flags that were added, and what -march=native means
on this processor.
"""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence

from comm_ops.build.cache import digest
from comm_ops.build.digests import signature_of
from comm_ops.build.installed_files import InstalledFiles

# Those that the plan does not show.
_COMPILER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "SOURCE_DATE_EPOCH")
_LINKER_VARIABLES = ("LIBRARY_PATH", "LD_RUN_PATH", "LDEMULATION", "GNUTARGET")
_LINKERS = ("collect2", "ld", "ld.bfd", "ld.gold", "ld.lld")
# The parts of these that are not shared objects end up in every binary.
_ALWAYS_LINKED = ("crti.o", "crtbeginS.o", "Scrt1.o", "libgcc.a", "libc_nonshared.a")
_ALWAYS_LINKED_NAMES = ("stdc++", "c", "m")
_LIBRARY_PATH = re.compile(r"^LIBRARY_PATH=(.*)\n", re.MULTILINE)
_PROGRAM_PATH = re.compile(r"^COMPILER_PATH=(.*)$", re.MULTILINE)
_NAMING_FILES = re.compile(r"^(?: |COLLECT_GCC=|Reading specs from ).*", re.MULTILINE)
_WORD = re.compile(r'"((?:\\.|[^"\\])*)"|(\S+)')


def compiler_identity(command: tuple[str, ...]) -> str:
    plan = _LIBRARY_PATH.sub("", _plan(command))
    words = [q or plain for line in _NAMING_FILES.findall(plan) for q, plain in _WORD.findall(line)]
    named = [word.rpartition("=")[2].removeprefix("@") for word in (*command, *words)]
    programs = [shutil.which(word) or word for word in command] + _programs(plan, ["as"])
    files = sorted({path for path in (*programs, *named) if os.path.isfile(path)})
    variables = [os.environ.get(name) for name in _COMPILER_VARIABLES]
    return digest(plan, command[1:], variables, InstalledFiles().state(files))


def linker_identity(command: tuple[str, ...], flags: Sequence[str]) -> str:
    """Of the linker, and of the libraries and scripts that it would be given."""
    plan = _plan(command)
    words = [*command[1:], *flags]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += [folder for line in _LIBRARY_PATH.findall(plan) for folder in line.split(":")]
    libraries = [*_ALWAYS_LINKED_NAMES, *(word[2:] for word in words if word.startswith("-l"))]
    names = [*_ALWAYS_LINKED, *(name[1:] for name in libraries if name.startswith(":"))]
    names += [f"lib{name}.{kind}" for name in libraries for kind in ("so", "a")]
    paths = [f"{folder}/{name}" for folder in folders for name in names]
    paths += [part for word in words for part in (word, *re.split("[,=@]", word))]
    files = [path for path in dict.fromkeys(paths) if os.access(path, os.R_OK)]
    files = [*filter(os.path.isfile, files), *_programs(plan, _LINKERS)]
    variables = [os.environ.get(name) for name in _LINKER_VARIABLES]
    return digest(variables, InstalledFiles().state(files))


def _programs(plan: str, names: Sequence[str]) -> list[str]:
    path = os.pathsep.join([*_PROGRAM_PATH.findall(plan), os.environ.get("PATH", os.defpath)])
    return [found for name in names if (found := shutil.which(name, path=path))]


def _plan(command: tuple[str, ...]) -> str:
    try:
        with open(command[0], "rb") as program:
            is_plain = len(command) == 1 and program.read(4) == b"\x7fELF"
            signature = signature_of(os.fstat(program.fileno()))
    except OSError:
        is_plain = False
    # What a wrapper does may depend on anything, so it is asked each time.
    return _remembered_plan(command, signature, *os.environb.items()) if is_plain else _ask(command)


@functools.lru_cache(maxsize=4)
def _remembered_plan(command: tuple[str, ...], *_circumstances: object) -> str:
    return _ask(command)


def _ask(command: tuple[str, ...]) -> str:
    """A compiler that cannot run is reported when it has to compile."""
    try:
        done = subprocess.run(
            [*command, "-###", "-S", "-x", "c++", os.devnull, "-o", os.devnull],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            # Under `make -j`, GCC would print MAKEFLAGS in its plan.
            env=os.environ | {"LC_ALL": "C", "PWD": "/proc/self/cwd", "MAKEFLAGS": ""},
        )
    except OSError:
        return ""
    return os.fsdecode(done.stderr)
