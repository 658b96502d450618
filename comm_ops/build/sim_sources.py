"""Where an operator's sources are and how they are compiled, for one SoC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.build.sim_own_api import NO_OWN_API, OwnApi
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.repository import Repository
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError

_NO_REPOSITORY = Repository(Path())
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


@dataclass(frozen=True)
class OperatorSources:
    """The fields are those of op.py, with absolute paths."""

    folder: Path
    include_dirs: Sequence[Path] = ()
    shared_sources: Sequence[Path] = ()
    macros: Sequence[str] = ()
    host_macros: Sequence[str] = ()
    skipped_sources: Sequence[Path] = ()
    include_first: Sequence[Path] = ()
    kernel_file: str = ""
    kernel_options: Sequence[str] = ()
    op_type: str = ""  # empty while it is not known yet
    soc: str = DEFAULT_SOC
    repository: Repository = _NO_REPOSITORY
    own_api: OwnApi = NO_OWN_API

    @property
    def all_kernel_options(self) -> list[str]:
        macros = (*self.repository.macros, *self.macros)
        options = (*self.repository.kernel_options, *self.kernel_options)
        return [*(f"-D{macro}" for macro in macros), *options]


def sources_of(operator: Operator, soc: str) -> OperatorSources:
    if (checkout := operator.checkout) and not checkout.root.is_dir():
        raise UsageError(f"{checkout.file}: root is {checkout.root}, which is no folder")
    if not operator.runs_on_sim:
        raise UsageError(
            f"{operator.name} has no Ascend C source: {operator.source_dir} lacks op_kernel/"
        )
    for_soc = operator.per_soc.get(soc, {})

    def listed(field: str) -> list[str]:
        return [*getattr(operator, field), *for_soc.get(field, ())]

    paths = ("include_dirs", "shared_sources", "skipped_sources", "include_first")
    fields: dict[str, Any] = {name: list(map(operator.path_of, listed(name))) for name in paths}
    fields |= {name: listed(name) for name in ("macros", "host_macros", "kernel_options")}
    fields |= {"repository": checkout} if checkout else {}
    sources = OperatorSources(
        operator.source_dir,
        kernel_file=for_soc.get("kernel_file", operator.kernel_file),
        op_type=operator.op_type,
        soc=soc,
        own_api=OwnApi.of_project(operator.root),
        **fields,
    )
    _require_paths(operator.directory / "op.py", sources, paths)
    if checkout:
        _require_paths(checkout.file, checkout, ("include_dirs", "shared_sources"))
    return sources


def code_of(path: Path) -> str:
    """A C++ file's text without its comments."""
    return _COMMENT.sub(lambda found: found[1] or " ", path.read_text(errors="replace"))


def checkout_top(folder: Path) -> Path:
    """The nearest folder around this one that is built or versioned as a whole."""
    around = (up for up in folder.parents if (up / "build.sh").exists() or (up / ".git").exists())
    return next(around, folder)


def _require_paths(written_in: Path, holder: object, fields: Sequence[str]) -> None:
    tests = {"include_dirs": ("folder", Path.is_dir), "include_first": ("file", Path.is_file)}
    for field in fields:
        kind, exists = tests.get(field, ("file or folder", Path.exists))
        for path in getattr(holder, field):
            if not exists(path):
                raise UsageError(f"{written_in}: {field} has no {kind} {path}")
