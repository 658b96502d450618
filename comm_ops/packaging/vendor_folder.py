"""Lays built operators out as a vendor package, with its record."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import require_toolkit
from comm_ops.build.operators import build_operator, device_libraries
from comm_ops.build.reached_files import Reach, contents
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.build.source_hash import runtime_abi, source_hash
from comm_ops.build.toolchain import NATIVE_DIR, sources_of_built
from comm_ops.build.tree_copy import copy_tree
from comm_ops.declaration import Operator
from comm_ops.errors import UsageError
from comm_ops.packaging.entry_library import build_entry_library
from comm_ops.packaging.installed import FULL_PACKAGE_NAME, OPAPI_LIBRARY, package_name
from comm_ops.packaging.record import PackagedOperator, PackageRecord, SourceRecord, hash_files

RUNTIME_FOLDER = "runtime"
RUNTIME_LINK_NAMES = ("ascendcl", "nnopbase", "hccl")


def make_vendor_folder(
    parent: Path,
    operators: Sequence[Operator],
    settings: BuildSettings,
    *,
    full: bool,
    version: str,
) -> tuple[Path, PackageRecord]:
    folder = parent / (FULL_PACKAGE_NAME if full else package_name(settings.vendor))
    before = {operator: _fingerprint(operator, settings) for operator in operators}
    compiled: dict[Operator, list[Path]] = {}
    if settings.device == "npu":
        built = build_with_cann(operators, settings, require_toolkit(), folder.name)
        copy_tree(built, folder)
        libraries = {operator.name: OPAPI_LIBRARY for operator in operators}
    else:
        builds = {operator: build_operator(operator, settings) for operator in operators}
        compiled = {operator: sources_of_built(each.library) for operator, each in builds.items()}
        libraries = _add_our_builds(folder, builds, settings)
        (folder / "version.info").write_text(f"comm_ops_version={version}\n")
    # ops-transformer's packages have their headers in aclnnop/, standalone ones above it.
    include = folder / "op_api/include"
    copy_tree(include, parent / "aclnnop")
    shutil.move(parent / "aclnnop", include)
    record = PackageRecord(
        vendor=folder.name if full else settings.vendor,
        full=full,
        device=settings.device,
        soc="cpu" if settings.device == "cpu" else settings.soc,
        arch=platform.machine(),
        debug=settings.debug,
        comm_ops_version=version,
        runtime_abi="" if settings.device == "npu" else runtime_abi(settings.device),
        operators={
            each.name: PackagedOperator(source_hash(each, settings.device), libraries[each.name])
            for each in operators
        },
        files=hash_files(folder),
        sources={each.name: _sources(each, settings, compiled.get(each, [])) for each in operators},
    )
    for operator in operators:
        # The record would vouch for sources that the package does not have.
        if _fingerprint(operator, settings) != before[operator]:
            raise UsageError(f"the sources of {operator.name} changed meanwhile: build it again")
    record.write(folder)
    return folder, record


def _sources(operator: Operator, settings: BuildSettings, compiled: Sequence[Path]) -> SourceRecord:
    reach = Reach(operator, settings.device, settings.soc)
    shared = reach.shared_names(compiled)
    return SourceRecord(operator.bundled, contents(reach.files(shared)), shared)


def _fingerprint(operator: Operator, settings: BuildSettings) -> tuple[str, SourceRecord]:
    return source_hash(operator, settings.device), _sources(operator, settings, [])


def _add_our_builds(
    folder: Path, builds: Mapping[Operator, BuiltOperator], settings: BuildSettings
) -> dict[str, str]:
    """Returns each operator's own library, as a path from `folder`."""
    runtime, *others = device_libraries(settings.device)
    entry = build_entry_library(builds, runtime, settings)
    lib, include = folder / "op_api/lib", folder / "op_api/include"
    for destination, files in (
        (lib, [entry, runtime, *others, *(built.library for built in builds.values())]),
        (include, [h for built in builds.values() for h in (built.header, *built.extra_headers)]),
    ):
        destination.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, destination / file.name)

    # What a C++ program would otherwise take from CANN. It stays out of op_api/lib, which
    # set_env.bash puts on LD_LIBRARY_PATH, where it would hide a real CANN's libraries.
    headers = folder / RUNTIME_FOLDER / "include"
    _copy_headers(NATIVE_DIR / "include", "*.h", headers)
    # Hand-written aclnn headers include this one.
    _copy_headers(NATIVE_DIR / "sim/host_include", "aclnn_util.h", headers)
    links = folder / RUNTIME_FOLDER / "lib64"
    links.mkdir()
    for name in RUNTIME_LINK_NAMES:
        (links / f"lib{name}.so").symlink_to(f"../../op_api/lib/{runtime.name}")
    return {each.name: f"op_api/lib/{built.library.name}" for each, built in builds.items()}


def _copy_headers(origin: Path, pattern: str, destination: Path) -> None:
    # Not copytree, which would carry over the modes of a read-only site-packages.
    for header in origin.rglob(pattern):
        copy = destination / header.relative_to(origin)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(header, copy)
