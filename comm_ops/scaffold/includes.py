"""Finds the folders of a checkout that an operator takes headers from."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.sim_library import HOST_INCLUDES, KERNEL_INCLUDES
from comm_ops.build.source_hash import ASCENDC_FOLDERS, HEADER_SUFFIXES, source_files

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_NOT_SOURCES = {"build", "build_out", "tests", "test", "examples", "third_party", "output"}


def find_include_dirs(sources: Path, given: Sequence[Path]) -> list[Path]:
    """`given`, and where the headers lie that neither the operator nor the simulator has."""
    own = [sources / name for name in ASCENDC_FOLDERS]
    found = list(given)
    elsewhere = _checkout_headers(sources)
    pending = [path for folder in own for path in source_files(folder)]
    seen = set(pending)
    while pending:
        path = pending.pop()
        for name in _INCLUDE.findall(path.read_text(errors="replace")):
            header = _first(name, [path.parent, *own, *found])
            if header is None and not _first(name, [*HOST_INCLUDES, *KERNEL_INCLUDES]):
                fitting = [each for each in elsewhere if str(each).endswith(os.sep + name)]
                header = max(fitting, key=lambda p: _nearness(p, sources), default=None)
                found += [Path(str(header).removesuffix(name))] if header else []
            if header and header not in seen:
                seen.add(header)
                pending.append(header)
    return found


def _first(name: str, folders: Sequence[Path]) -> Path | None:
    return next(((f / name).resolve() for f in folders if (f / name).is_file()), None)


def _nearness(header: Path, sources: Path) -> tuple[int, bool]:
    return len(os.path.commonpath([header, sources])), "common" in header.parts


def _checkout_headers(sources: Path) -> list[Path]:
    tops = (up for up in sources.parents if (up / "build.sh").exists() or (up / ".git").exists())
    headers: list[Path] = []
    for folder, below, names in os.walk(next(tops, sources)):
        below[:] = sorted(n for n in below if n not in _NOT_SOURCES and not n.startswith("."))
        headers += [Path(folder, name) for name in sorted(names) if name.endswith(HEADER_SUFFIXES)]
    return headers
