"""Edited copies of window_dispatch and window_combine.

Each edit replaces one expression of the shipped source, so a change to that expression must be
made here too. The tests then fail with a message that says which one.
"""

from dataclasses import dataclass

from comm_ops.build.cache import generated_folder
from comm_ops.declaration.catalog import bundled_root

FOLDER = "experimental/mc2"
SWITCH = """
#include <cstdlib>
#include <cstring>
inline bool IsPlanted(const char* name) { return !std::strcmp(std::getenv("PLANTED_FAULT"), name); }
"""


@dataclass(frozen=True)
class Edit:
    file: str
    right: str
    wrong: str


EDITS = {
    "flag_not_cleared": Edit(
        "window_common/window_round.h", "Write(Flag(rank_, peer), 0)", "void()"
    ),
    "wrong_expert_offset": Edit(
        "window_dispatch/op_kernel/window_dispatch.cpp",
        "starts_.Get(Cell(sender, expert))",
        "starts_.Get(Cell(sender, 0))",
    ),
    "cast_truncates": Edit(
        "window_dispatch/op_kernel/window_quantiser.h",
        "RoundMode::CAST_RINT",
        "RoundMode::CAST_TRUNC",
    ),
    "rows_return_to_the_wrong_slot": Edit(
        "window_combine/op_kernel/window_combine.cpp",
        "Slot(rank, token, place)",
        "Slot(rank, token, places_ - 1 - place)",
    ),
}


def project():
    """All the faults are in one build, and the variable PLANTED_FAULT chooses one."""
    files = _shipped_files()
    files[f"{FOLDER}/window_common/window_tiling.h"] += SWITCH
    for name, edit in EDITS.items():
        _replace(
            files, edit.file, edit.right, f'(IsPlanted("{name}") ? {edit.wrong} : {edit.right})'
        )
    return generated_folder(files)


def project_with_far_data():
    """Its dispatch leaves 256 MB of a window unused, so that a small case needs a large window."""
    files = _shipped_files()
    _replace(files, "window_common/window_tiling.h", "Bytes = 4096", "Bytes = 256 << 20")
    _replace(files, "window_dispatch/op.py", "return 4096", "return (256 << 20)")
    return generated_folder(files)


def _shipped_files():
    root = bundled_root()
    return {
        str(path.relative_to(root)): path.read_text()
        for path in (root / FOLDER).glob("window_*/**/*")
        if path.suffix in (".py", ".h", ".cpp")
    }


def _replace(files, file, old, new):
    path = f"{FOLDER}/{file}"
    assert files.get(path, "").count(old) == 1, (
        f"this test edits `{old}`, which {path} no longer has exactly once. "
        f"The operator may well be right: update {__file__}"
    )
    files[path] = files[path].replace(old, new)
