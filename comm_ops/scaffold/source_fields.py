"""The fields of a drafted op.py that say where its sources are and how they are built."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from comm_ops.scaffold.build_needs import BuildNeeds

_LISTS = ("include_dirs", "shared_sources", "skipped_sources", "host_macros", "kernel_options")


def source_fields(
    needs: BuildNeeds, include_first: Sequence[Path], project: Path, repository: str
) -> dict[str, Any]:
    """What all of its SoCs have in common, and in `per_soc` the rest."""
    usual = next(iter(needs.by_soc.values()))

    def written(entry: Path | str) -> str:
        if not isinstance(entry, Path):
            return entry
        if repository:
            return os.path.relpath(entry, usual.repository.root)
        return written_path(entry, project)

    fields: dict[str, Any] = {"repository": repository, "sources": written(usual.folder)}
    per_soc: dict[str, dict[str, Any]] = {soc: {} for soc in needs.by_soc}
    for name in _LISTS:
        lists = {soc: [*map(written, getattr(each, name))] for soc, each in needs.by_soc.items()}
        common = [e for e in lists[usual.soc] if all(e in each for each in lists.values())]
        fields[name] = tuple(common)
        for soc, entries in lists.items():
            if own := tuple(each for each in entries if each not in common):
                per_soc[soc][name] = own
    fields["include_first"] = tuple(map(written, include_first))
    fields["kernel_file"] = usual.kernel_file
    for soc, each in needs.by_soc.items():
        per_soc[soc] |= (
            {"kernel_file": each.kernel_file} if each.kernel_file != usual.kernel_file else {}
        )
    fields["per_soc"] = {soc: own for soc, own in per_soc.items() if own}
    return {name: value for name, value in fields.items() if value}


def written_path(path: Path, project: Path) -> str:
    """As an op.py with no repository has it. A path inside the project can move with it."""
    return f"../../../{path.relative_to(project)}" if path.is_relative_to(project) else str(path)
