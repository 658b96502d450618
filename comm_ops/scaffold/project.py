"""Puts a new operator's files into a project: all of them or none, and never over anything."""

import contextlib
import keyword
import os
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template

from comm_ops.errors import UsageError

TEMPLATE = Path(__file__).with_name("template")
TEST_FILE = "tests/NAME/test_NAME.py"
# The name is also that of the kernel's C++ function.
_CPP_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char16_t char32_t compl
    concept const const_cast constexpr decltype default delete do double dynamic_cast enum explicit
    export extern false float friend fused goto half inline int long main mutable namespace new
    noexcept not_eq nullptr operator or_eq private protected public register reinterpret_cast
    requires short signed sizeof static static_assert static_cast std struct switch template this
    thread_local throw true typedef typeid typename union unsigned using virtual void volatile
    wchar_t xor xor_eq comm_ops
"""
# As aclnn<Name>, or as the class of an OpDef, these are names that CANN has taken.
_CANN_WORDS = ("init", "finalize", "status", "input", "output", "op_def")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 64:
        raise UsageError(
            f"the name {name!r} must be like all_gather_add: lower-case words joined by single "
            "underscores, at most 64 characters"
        )
    if keyword.iskeyword(name) or name in (*_CPP_WORDS.split(), *_CANN_WORDS):
        raise UsageError(f"the name {name!r} is reserved in Python, C++ or CANN: choose another")
    return name


def template_files(name: str, only: str = "**/*") -> dict[str, str]:
    """The text of a working operator's files, by their paths in the project."""
    op_type = "".join(word.capitalize() for word in name.split("_"))
    return {
        str(path.relative_to(TEMPLATE).with_suffix("")).replace("NAME", name): Template(
            path.read_text(encoding="utf-8")
        ).substitute(name=name, op_type=op_type)
        for path in sorted(TEMPLATE.glob(f"{only}.in"))
    }


def add_operator(project: Path, name: str, files: Mapping[str, str]) -> None:
    taken = [*project.glob(f"experimental/{name}/op.py")]
    taken += project.glob(f"experimental/*/{name}/op.py")
    taken += [project / path for path in files if os.path.lexists(project / path)]
    if taken:
        raise UsageError(f"{taken[0]} exists, and nothing is overwritten: choose another name")
    made: list[Path] = []
    try:
        for relative, text in files.items():
            path = project / relative
            for folder in (up for up in reversed(path.parents) if not up.is_dir()):
                folder.mkdir(exist_ok=True)
                made.append(folder)
            with open(path, "x", encoding="utf-8", errors="backslashreplace") as file:
                made.append(path)
                file.write(text)
    except OSError as error:
        for path in reversed(made):
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise UsageError(f"cannot write {error.filename or project}: {error.strerror}") from None
