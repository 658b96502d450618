"""A project's repositories/<name>.toml: what all the operators of one checkout have in common."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator

REPOSITORY_FORMAT = 1
PATH_LISTS = ("include_dirs", "shared_sources")
LISTS = (*PATH_LISTS, "macros", "host_macros", "kernel_options")
_PER_SOC_LISTS = (*LISTS, "skipped_sources")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Repository:
    """The settings that hold for one folder of a checkout."""

    root: Path
    file: Path = Path()
    include_dirs: tuple[Path, ...] = ()
    shared_sources: tuple[Path, ...] = ()
    macros: tuple[str, ...] = ()
    host_macros: tuple[str, ...] = ()
    kernel_options: tuple[str, ...] = ()


def description_file(project: Path, name: str) -> Path:
    return project / "repositories" / f"{name}.toml"


def read_repository(project: Path, name: str, folder: str = ".") -> Repository:
    """The file's own settings, then those of each [folders."..."] table that holds `folder`."""
    file = description_file(project, name)
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text") from None
    try:
        return repository_in(text, file, folder)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def repository_in(text: str, file: Path, folder: str) -> Repository:
    document = parsed(text)
    root = (file.parent / os.path.expanduser(document["root"])).resolve()
    inside = (root / folder).resolve()
    tables = [document]
    for name, table in sorted(document.get("folders", {}).items()):
        tables += [table] if inside.is_relative_to((root / name).resolve()) else []
    lists: dict[str, Any] = {
        key: tuple(dict.fromkeys(entry for table in tables for entry in table.get(key, ())))
        for key in LISTS
    }
    lists |= {key: tuple((root / path).resolve() for path in lists[key]) for key in PATH_LISTS}
    return Repository(root, file, **lists)


def check_source_fields(operator: Operator) -> None:
    """The fields of op.py that say how its sources are built."""
    if not isinstance(operator.repository, str) or "/" in operator.repository:
        raise UsageError("repository must be the name of a file in repositories/, without .toml")
    if not re.fullmatch(r"(aclnn\w+)?", str(operator.aclnn), re.ASCII):
        raise UsageError(f"aclnn must name a function such as aclnnAddV2, not {operator.aclnn!r}")
    own = ("host_macros", "skipped_sources", "kernel_file")
    _check_settings({key: getattr(operator, key) for key in own}, own)
    if not isinstance(operator.per_soc, Mapping):
        raise UsageError('per_soc must be like {"ascend950": {"kernel_file": "arch35/add.cpp"}}')
    for soc, settings in operator.per_soc.items():
        if soc not in SOCS:
            raise UsageError(unknown_name("SoC in per_soc", str(soc), SOCS))
        _check_settings(settings, (*_PER_SOC_LISTS, "kernel_file"), f"per_soc[{soc!r}]: ")


@functools.cache
def parsed(text: str) -> dict[str, Any]:
    # Imported late, since most runs have no repository and ranks must start quickly.
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        document = tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise UsageError(f"it is not valid TOML: {error}") from None
    version = document.get("format")
    if type(version) is int and version > REPOSITORY_FORMAT:
        raise UsageError(f"it has format {version}, which needs a newer comm-ops")
    if type(version) is not int or version != REPOSITORY_FORMAT:
        raise UsageError(f"it must start with format = {REPOSITORY_FORMAT}")
    if not isinstance(document.get("root"), str) or "\0" in document["root"]:
        raise UsageError('it needs the folder of the checkout, as root = "..."')
    special = ("format", "root", "folders")
    _check_settings({k: v for k, v in document.items() if k not in special}, (*LISTS, *special))
    if not isinstance(document.get("folders", {}), dict):
        raise UsageError('folders must be tables, such as [folders."math"]')
    for name, table in document.get("folders", {}).items():
        _check_settings(table, LISTS, f'[folders."{name}"]: ')
    return document


def _check_settings(settings: Any, known: Collection[str], where: str = "") -> None:
    if not isinstance(settings, Mapping):
        raise UsageError(f"{where}it must be a table with some of {', '.join(known)}")
    for key, value in settings.items():
        if key not in known:
            raise UsageError(where + unknown_name("key", str(key), known))
        texts = [value] if key == "kernel_file" else value
        if not isinstance(texts, list | tuple) or not all(
            isinstance(each, str) and "\0" not in each for each in texts
        ):
            kind = "a string" if key == "kernel_file" else "a list of strings"
            raise UsageError(f"{where}{key} must be {kind}, not {value!r}")
        for macro in texts if key.endswith("macros") else ():
            if not _MACRO.fullmatch(macro):
                raise UsageError(f"{where}{key} has {macro!r}: write NAME or NAME=VALUE")
