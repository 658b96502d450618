"""What one compilation depended on: the files that it read, and those that it looked for.

Paths stay as the compiler spelled them. Behind a link, "a/../x.h" is not "x.h".
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from comm_ops.build.cache import digest
from comm_ops.build.digests import content_of, last_change
from comm_ops.build.inputs import Inputs, grouped

_NAME = r'(?:"([^"\n]+)"|<([^>\n]+)>)'
_INCLUDED = re.compile(rf"#[ \t]*(?:include|include_next|import|embed)[ \t]*{_NAME}")
_PROBED = re.compile(rf"__has_(?:include|include_next|embed)\s*\(\s*(?:{_NAME}|(\w))")
_DEFINED = re.compile(rf"#[ \t]*define[ \t]+\w+[ \t]+{_NAME}")
_COMPUTED = re.compile(r"#[ \t]*include[ \t]+\w")
_ASSEMBLED = re.compile(r'\.inc(?:bin|lude)\s*\\?"([^"\\\n]+)')
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_PATH_LIKE = re.compile(r"[\w./+-]+")


@dataclass(frozen=True)
class Listing:
    files: list[str]  # portable names
    # A new file of one of these names, in one of these folders, may change what is included.
    folders: list[str]
    names: dict[str, list[str]]
    # What the compiler brings, or finds through CPATH and the like.
    installed_files: list[str]
    installed_folders: list[str]

    def own_state(self, inputs: Inputs) -> str:
        """The part that is the same on every machine."""
        return digest(inputs.state(self.files), inputs.present(self.folders, self.names))

    def state(self, inputs: Inputs) -> str:
        installed = inputs.installed.state(self.installed_files, self.installed_folders, self.names)
        return digest(self.own_state(inputs), installed)

    def changed_since(self, moment: int, inputs: Inputs) -> bool:
        """Whether a compiler that started then may have seen something else than `inputs` did."""
        present = inputs.present(self.folders, self.names)
        paths = [*map(inputs.path_of, (*self.files, *present))]
        paths += filter(os.path.exists, self.installed_files)
        try:
            times = [last_change(os.stat(path)) for path in paths]
            times += [last_change(os.lstat(link)) for link in _links_on_the_way(paths)]
        except OSError:
            return True
        return max(times, default=0) >= moment


def joined(listings: Sequence[Listing]) -> Listing:
    """Their own parts as one."""
    return Listing(
        sorted({name for each in listings for name in each.files}),
        sorted({name for each in listings for name in each.folders}),
        grouped(name for each in listings for group in each.names.values() for name in group),
        [],
        [],
    )


def list_dependencies(
    read: Iterable[str],
    own_folders: Sequence[str],
    searched: Sequence[str],
    flags: Sequence[str],
    inputs: Inputs,
) -> Listing:
    """`searched` is the compiler's whole include path, and `own_folders` what we put on it."""
    installed_folders = [folder for folder in searched if folder not in own_folders]
    theirs = tuple(f"{each}/" for f in installed_folders for each in (f, os.path.realpath(f)))
    ours = tuple(f"{folder}/" for folder in own_folders)

    def is_installed(path: str) -> bool:
        is_ours = path.startswith(ours) or inputs.portable(path) != path
        return path.startswith(theirs) and not is_ours

    read = sorted(set(read))
    own = [path for path in read if not is_installed(path)]
    installed = [path for path in read if is_installed(path)]
    # An include with quotes looks beside its own file first.
    folders = sorted({*own_folders, *(os.path.dirname(path) or "." for path in own)})
    starts = (*theirs, *(f"{folder}/" for folder in folders))
    # This finds the names that macros put together too.
    names = {path[len(start) :] for path in read for start in starts if path.startswith(start)}
    names |= {path for path in read if not os.path.isabs(path)}

    texts = [text_of(path) for path in own]
    for text in (*texts, *map(text_of, installed)):
        names |= {quoted or angled for quoted, angled, _ in _PROBED.findall(text)}
    names |= {quoted or angled for text in texts for quoted, angled in _INCLUDED.findall(text)}
    if any(macro for text in texts for *_, macro in _PROBED.findall(text)):
        lines = [*flags, *(line for text in texts for line in _DIRECTIVE.findall(text))]
        names |= {word for line in lines for word in _PATH_LIKE.findall(line)}
    assembled = {name for text in texts for name in _ASSEMBLED.findall(text)}
    names = {name for name in names | assembled if name and "\0" not in name}

    portable_folders = [inputs.portable(folder) for folder in folders]
    groups = grouped(name for name in names if not os.path.isabs(name))
    files = {inputs.portable(path) for path in own}
    # `#pragma once` passes over a copy of a file that was read, and does not report it.
    contents = {content_of(path) for path in own}
    present = inputs.present(portable_folders, groups)
    files |= {name for name in present if inputs.content(name) in contents}
    files |= {name for name in present if name.endswith(tuple(f"/{each}" for each in assembled))}
    absolute = {name for name in names if os.path.isabs(name)}
    installed += sorted((absolute | assembled) - {*installed})
    return Listing(sorted(files), portable_folders, groups, installed, installed_folders)


def names_in(text: str) -> set[str]:
    """Of what this text may include or ask for, under any #if, or name for another to include."""
    found = [*_INCLUDED.findall(text), *_PROBED.findall(text)]
    names = {quoted or angled for quoted, angled, *_ in found} | {*_ASSEMBLED.findall(text)}
    guessed = {quoted or angled for quoted, angled in _DEFINED.findall(text)}
    if "" in names or _COMPUTED.search(text):
        guessed |= {word for line in _DIRECTIVE.findall(text) for word in _PATH_LIKE.findall(line)}
    # A macro for an absolute path more likely names what the code opens, such as /proc/cpuinfo.
    names |= {name for name in guessed if not os.path.isabs(name)}
    return {name for name in names if name and "\0" not in name}


def text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).replace("\\\r\n", "").replace("\\\n", "")
    except OSError:
        return ""


def _links_on_the_way(paths: Iterable[str]) -> list[str]:
    pending, seen, links = list(paths), {"", "/"}, []
    while pending:
        path = pending.pop()
        if path not in seen:
            seen.add(path)
            pending.append(os.path.dirname(path))
            if os.path.islink(path):
                links.append(path)
                pending.append(os.path.join(os.path.dirname(path), os.readlink(path)))
    return links
