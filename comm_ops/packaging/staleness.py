"""Whether a package was built from the sources at hand, and the warnings if it was not."""

import os
from dataclasses import dataclass

from comm_ops.build.reached_files import Reach
from comm_ops.build.source_hash import source_hash
from comm_ops.declaration import Operator
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.packaging.installed import InstalledPackage
from comm_ops.packaging.provider import WARNING
from comm_ops.packaging.record import PackageRecord

_FILES_NAMED = 3


@dataclass(frozen=True)
class Staleness:
    stale: bool = False
    files: tuple[str, ...] = ()  # those that differ, where that is known


def staleness_of(operator: Operator, package: InstalledPackage) -> Staleness:
    if package.record:
        return _by_content(operator, package.record)
    # With no record there are only the times, and they say nothing of the operators that we ship.
    if operator.bundled:
        return Staleness()
    built = package.library.stat().st_mtime
    reached = Reach(operator, "npu", next(iter(package.socs), DEFAULT_SOC)).files().values()
    newer = tuple(file.path for file in reached if os.stat(file.path).st_mtime > built)
    return Staleness(bool(newer), newer)


def package_warnings(operator: Operator, package: InstalledPackage, found: Staleness) -> list[str]:
    """What makes a package's result say little about the sources at hand."""
    record, warnings = package.record, []
    built_from = record.sources.get(operator.name) if record else None
    from_project = built_from is not None and not built_from.bundled
    is_same = record is not None and _has_sources(operator, record) and not found.stale
    if operator.bundled and from_project and not is_same:
        warnings.append(
            f"the package {package.folder} is stale, or has another operator of this name: it was "
            f"built from a project's own {operator.name}, but the bundled one's declaration and "
            "golden judge this run. Give that project with --project, or uninstall the package."
        )
    elif found.stale:
        warnings.append(
            f"the package {package.folder} is stale: it is older than the sources in "
            f"{operator.source_dir}, and the old code is what runs. Rebuild and reinstall it."
            + _listed(found.files)
        )
    if changed := record and record.changed_files(package.folder):
        warnings.append(
            f"files of the package {package.folder} changed after it was built: "
            + ", ".join(changed)
        )
    return [f"{WARNING}{warning}" for warning in warnings]


def _has_sources(operator: Operator, record: PackageRecord) -> bool:
    return operator.has_cpu_kernel if record.device == "cpu" else operator.has_ascendc


def _by_content(operator: Operator, record: PackageRecord) -> Staleness:
    if not _has_sources(operator, record):
        return Staleness()
    packed = record.operators[operator.name].source_hash
    differs = packed != source_hash(operator, record.device)
    built_from = record.sources.get(operator.name)
    if built_from is None:
        # An upgrade changes our helpers, but of the operators only those that we ship.
        if differs and not operator.bundled:
            differs = packed != source_hash(operator, record.device, as_released=True)
        return Staleness(differs)
    reach = Reach(operator, record.device, record.soc)
    now = reach.files(built_from.shared_sources)
    changed = [
        file.path for name, file in now.items() if built_from.files.get(name) != file.content
    ]
    gone = [name for name in built_from.files if name not in now]
    # A folder that this machine lacks also hides what its files lead to.
    if all(map(reach.is_at_hand, gone)):
        changed += map(reach.path_of, gone)
    return Staleness(differs or bool(changed), tuple(changed))


def _listed(files: tuple[str, ...]) -> str:
    paths = list(dict.fromkeys(map(os.path.realpath, files)))
    more = f" and {len(paths) - _FILES_NAMED} more" if len(paths) > _FILES_NAMED else ""
    return f" Changed: {', '.join(paths[:_FILES_NAMED])}{more}" if paths else ""
