"""Finds the operators of a checkout and names them, without compiling anything."""

import collections
import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.abi.binding import plain
from comm_ops.build.sim_host import NOT_SOURCES, host_files_in, is_named_as_opdef, op_types_in
from comm_ops.build.sim_opdef import snake_name_of
from comm_ops.errors import UsageError, unknown_name
from comm_ops.scaffold.project import checked_name

# Copies of other repositories' operators, and templates, are not this one's operators.
_SKIPPED = {*NOT_SOURCES, "3rd", "3rdparty", "third_party", "scripts", "cmake"} - {"examples"}


@dataclass(frozen=True)
class FoundOperator:
    name: str
    folder: Path
    op_type: str = ""  # empty for the only operator of its folder


def find_operators(start: Path) -> list[FoundOperator]:
    """Of two with one name, the one nearer to `start` keeps it."""
    found = [each for folder in _operator_folders(start) for each in operators_in(folder)]
    found.sort(key=lambda each: (len(each.folder.parts), each.folder))
    by_name = collections.defaultdict(list)
    for each in found:
        by_name[each.name].append(each)
    taken, named = set(by_name), []
    for first, *others in by_name.values():
        named.append(first)
        for each in others:
            name = free_name(each.name, each.folder, first.folder, taken, start)
            taken.add(name)
            named.append(dataclasses.replace(each, name=name))
    return sorted(named, key=lambda each: (each.folder, each.name))


def operators_in(folder: Path) -> list[FoundOperator]:
    files = host_files_in(folder / "op_host")
    only = [FoundOperator(usable_name(folder.name), folder)]
    # Reading every host file of a large repository would take seconds.
    if [path.stem for path in files if is_named_as_opdef(path)] == [f"{folder.name}_def"]:
        likely = [path for path in files if not re.search("_tiling|_infer|aclnn_", path.name)]
        if len(op_types_in(likely)) <= 1:
            return only
    op_types = op_types_in(files)
    if not op_types:
        return only if any(map(is_named_as_opdef, files)) else []
    if len(op_types) == 1 and plain(op_types[0]) == plain(folder.name):
        return only
    return [FoundOperator(usable_name(snake_name_of(each)), folder, each) for each in op_types]


def select(
    found: Sequence[FoundOperator], words: Sequence[str], start: Path
) -> list[FoundOperator]:
    """A word is an operator's name, its type, or a folder below `start`."""
    chosen: dict[FoundOperator, None] = {}
    for word in words:
        folder = Path(os.path.normpath(start / word))
        fitting = [each for each in found if each.name == word]
        fitting = fitting or [each for each in found if each.folder.is_relative_to(folder)]
        fitting = fitting or [each for each in found if plain(each.name) == plain(word)]
        fitting = fitting or [each for each in found if each.folder.name == word]
        if not fitting:
            message = unknown_name("operator", word, [each.name for each in found])
            short = message.partition(" Known: ")[0] + " --list shows them all."
            raise UsageError(f"--ops: {message if len(found) <= 40 else short}")
        chosen |= dict.fromkeys(fitting)
    return list(chosen)


def free_name(name: str, folder: Path, rival: Path, taken: set[str], top: Path) -> str:
    """`name` with a part of its path that the rival's lacks, as in relu_experimental."""
    own = [part for part in folder.relative_to(top.parent).parts if part not in rival.parts]
    endings = [*own, *(str(number) for number in range(2, len(taken) + 3))]
    candidates = (usable_name(f"{name[:44]}_{ending}") for ending in endings)
    return next(each for each in candidates if each not in taken)


def usable_name(text: str) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:61].rstrip("_")
    name = name if name[:1].isalpha() else f"op_{name}".rstrip("_")
    try:
        return checked_name(name)
    except UsageError:
        return f"{name}_op"


def _operator_folders(start: Path) -> Iterator[Path]:
    for folder, below, _ in os.walk(start):
        if "op_host" in below and "op_kernel" in below:
            yield Path(folder)
        # The folder of an operator holds no other, but a repository's top may be one too.
        skipped = {*_SKIPPED, "op_host", "op_kernel", *(["examples"] if "op_host" in below else [])}
        below[:] = [name for name in below if name not in skipped and not name.startswith(".")]
