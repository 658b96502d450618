"""Lets a kernel include files as they lie once installed.

CANN's build copies each operator's op_kernel/ to a folder named after the operator, and compiles
there. So a kernel may write "../other/x.h" for what is ../../other/op_kernel/x.h in the checkout.
The operators of all categories lie side by side there, and so does their common kernel code.
"""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.missing_headers import header_folder
from comm_ops.build.sim_sources import checkout_top
from comm_ops.errors import UsageError

_KERNEL_FOLDER = "op_kernel"
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def included_names(path: Path) -> list[str]:
    """Of every #include with quotes, whatever #if it is under."""
    return _INCLUDE.findall(path.read_text(errors="replace"))


def find_header(name: str, folders: Sequence[Path]) -> Path | None:
    return next(((f / name).resolve() for f in folders if (f / name).is_file()), None)


def find_as_installed(name: str, includer: Path) -> Path | None:
    """The file of the checkout that `name` means to the installed copy of `includer`."""
    if _KERNEL_FOLDER not in includer.parts or not name.startswith("../"):
        return None
    parts = includer.parent.parts
    at = max(i for i, part in enumerate(parts) if part == _KERNEL_FOLDER)
    # The compiler looks beside the includer, and then in the kernel's own folder.
    return _find_from(parts, at, name) or _find_from(parts[: at + 1], at, name)


def _find_from(parts: tuple[str, ...], at: int, name: str) -> Path | None:
    """`parts` are of a folder, and `at` is the place of op_kernel among them."""
    wanted = Path(os.path.normpath(Path(*parts[:at], *parts[at + 1 :], name))).parts
    places = [Path(*wanted[:i], _KERNEL_FOLDER, *wanted[i:]) for i in range(len(wanted) - 1, 0, -1)]
    found = next((path for path in (*places, Path(*wanted)) if path.is_file()), None)
    if found or wanted[: at - 1] != parts[: at - 1] or len(wanted) <= at:
        return found
    return _in_other_category(Path(*parts[:at]), wanted[at - 1], Path(*wanted[at:]))


def _in_other_category(operator: Path, other: str, rest: Path) -> Path | None:
    """The nearest file that would be installed as `other`/`rest`."""
    other, name = glob.escape(other), glob.escape(str(rest))
    patterns = [f"{above}{other}/{_KERNEL_FOLDER}/{name}" for above in ("", "*/", "*/*/")]
    if other == "common":
        patterns += [f"{above}common/{name}" for above in ("", "*/")]
        patterns += [f"{above}common/inc*/*kernel/{name}" for above in ("", "*/")]
    top = checkout_top(operator)
    for folder in (up for up in operator.parents if up.is_relative_to(top)):
        for pattern in patterns:
            if files := sorted(path for path in folder.glob(pattern) if path.is_file()):
                return files[0]
    return None


def installed_layout(roots: Sequence[Path], include_dirs: Sequence[Path]) -> list[Path]:
    """One more folder to search, if some include under `roots` needs the installed layout.

    It holds headers that forward to the real ones, so that messages name the user's files.
    """
    forwarded: dict[str, Path] = {}
    pending, seen = list(roots), set(roots)
    while pending:
        path = pending.pop()
        for name in included_names(path):
            header = find_header(name, [path.parent, *include_dirs])
            if header is None and (header := find_as_installed(name, path)):
                other = forwarded.setdefault(os.path.normpath(name), header)
                if other != header:
                    raise UsageError(
                        f'{path}: "{name}" means {header} here, but {other} in another file. '
                        "The simulator does not support that: write the path in the checkout"
                    )
            if header and header not in seen:
                seen.add(header)
                pending.append(header)
    if not forwarded:
        return []
    return [header_folder({name: f'#include "{to}"\n' for name, to in forwarded.items()})]


def headers_read_by(roots: Sequence[Path], include_dirs: Sequence[Path]) -> list[Path]:
    """Those that `roots` include with quotes, directly or not, and that exist."""
    read = list(roots)
    for path in read:
        for name in included_names(path):
            header = find_header(name, [path.parent, *include_dirs])
            header = header or find_as_installed(name, path)
            if header and header not in read:
                read.append(header)
    return read[len(roots) :]
