"""Builds a program or shared library whose sources launch kernels with `<<<>>>`."""

import dataclasses
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from comm_ops.build import torch_sources
from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.direct_passes import DirectBuild
from comm_ops.build.direct_units import DeviceUnit
from comm_ops.build.elf import ObjectFile
from comm_ops.build.objects import CompiledObject
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_errors import SimBuildError, readable, unsupported_api_advice
from comm_ops.build.sim_gaps import Gap, gaps_in
from comm_ops.build.sim_library import DIRECT_INCLUDE, KERNEL_INCLUDES, simulator_library
from comm_ops.build.sim_pointers import may_cast_offsets_to_pointers
from comm_ops.build.toolchain import Source, Target, build, compile_failures, compiled_objects
from comm_ops.declaration.socs import SOCS

__all__ = ["DirectBuild", "build_direct", "install", "libraries_folder"]


def build_direct(
    asked: DirectBuild,
    jobs: int | None = None,
    show_warnings: Callable[[str], object] | None = None,
) -> Path:
    """The built file, in the cache."""

    def compile_all(sources: Sequence[Source]) -> list[Path]:
        return [each.path for each in _compiled(sources, asked.debug, jobs)]

    asked = _linked_with_torch(asked)
    paths = list(dict.fromkeys(Path(os.path.abspath(source)) for source in asked.sources))
    groups = [paths] if asked.shares_device_code else [[path] for path in paths]
    units = [DeviceUnit(asked, group, compile_all) for group in groups]
    with _explained(asked):
        hosts = [each.host() for unit in units for each in unit.passes]
        early = [source for unit in units for source in unit.first_passes()]
        compiled = _compiled([*hosts, *early], asked.debug, jobs)[: len(hosts)]
        if show_warnings:
            show_warnings("".join(each.warnings() for each in compiled))
        objects = dict(zip(paths, (ObjectFile(each.path) for each in compiled), strict=True))
        symbols = {
            s.name for each in objects.values() for s in each.defined.values() if s.is_global
        }
        device_objects = []
        for unit in units:
            unit.read_stubs([objects[each.path] for each in unit.passes])
            device_objects += unit.objects(symbols)

        # Findings keep pointers to a library's texts.
        kept = ["-Wl,-z,nodelete"] * asked.name.endswith(".so")
        beside = ["-Xlinker", f"-rpath=$ORIGIN/{libraries_folder(Path(asked.name))}"]
        target = Target(
            asked.name,
            [*hosts, _tables(asked, units), *asked.plain_sources],
            libraries=[simulator_library(jobs), runtime_library(), *asked.libraries],
            link_flags=[
                *map(str, device_objects),
                "-Wl,--gc-sections",
                *kept,
                *beside,
                *asked.link_flags,
            ],
            debug=asked.debug,
            warnings=False,
        )
        return build(target, jobs)


def _compiled(sources: Sequence[Source], debug: bool, jobs: int | None) -> list[CompiledObject]:
    """A failure has the errors of all that source's passes, since none sees all its code."""
    try:
        return compiled_objects(Target("", sources, debug=debug, warnings=False), jobs)
    except BuildError as error:
        passes = [each for each in sources if error.summary.startswith(f"{each.path} ")]
        failures = compile_failures(Target("", passes, debug=debug, warnings=False), jobs)
        if not failures:
            raise
        outputs = list(dict.fromkeys(each.output for each in failures))
        fullest = max(outputs, key=len)
        others = "".join(
            line
            for each in outputs
            for line in each.splitlines(keepends=True)
            if line not in fullest
        )
        raise BuildError(error.summary, fullest + others) from None


def _linked_with_torch(asked: DirectBuild) -> DirectBuild:
    if not any(torch_sources.torch_use(path, asked.include_dirs) for path in asked.sources):
        return asked
    return dataclasses.replace(
        asked,
        flags=[*asked.flags, *torch_sources.string_flags()],
        plain_sources=[*asked.plain_sources, torch_sources.bridge_source()],
        link_flags=[*asked.link_flags, *torch_sources.link_flags()],
    )


def libraries_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.libs")


def install(built: Path, output: Path) -> None:
    """Copies it and the libraries that it needs, so that it does not depend on the cache."""
    folder = libraries_folder(output)
    folder.mkdir(exist_ok=True)
    needed = {path.name: path for path in built.parent.glob("*.so") if path.is_symlink()}
    for name, path in needed.items():
        _replace_by_copy(path, folder / name)
    _replace_by_copy(built, output)
    for stale in folder.glob("libcomm_ops_sim-*.so"):
        if stale.name not in needed:
            stale.unlink(missing_ok=True)


def _replace_by_copy(source: Path, target: Path) -> None:
    """A process that runs the old file keeps it."""
    staged = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        shutil.copy(source, staged)
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


def _tables(asked: DirectBuild, units: Sequence[DeviceUnit]) -> Source:
    headers = ["comm_ops_direct/launch.h", "comm_ops_kernel/block_local.h"]
    scans = (each.scan for unit in units for each in unit.passes if each.is_in_dialect)
    if any(may_cast_offsets_to_pointers(scan.code) for scan in scans):
        headers.append("sim/small_pointers.h")
    includes = "".join(f'#include "{name}"\n' for name in headers)
    cores = SOCS[asked.soc].vector_cores(asked.cores)
    start = f'start_simulation("{asked.soc}", {cores});'
    text = f"""\
{includes}
using namespace comm_ops::direct;

__attribute__((constructor(101))) static void start() {{ {start} }}

#pragma GCC visibility push(hidden)
{"".join(unit.table() for unit in units)}"""
    path = generated_folder({"comm_ops_kernels.cpp": text}) / "comm_ops_kernels.cpp"
    return Source(path, include_dirs=[DIRECT_INCLUDE, *KERNEL_INCLUDES])


def _system_folder_with(errors: Sequence[Gap], flags: Sequence[str]) -> str | None:
    """The rewrite passes over system headers."""
    folders = [folder for flag, folder in itertools.pairwise(flags) if flag == "-isystem"]
    return next((f for f in folders for gap in errors if gap.file.startswith(f"{f}/")), None)


@contextmanager
def _explained(asked: DirectBuild) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        gaps, summary = gaps_in(error.output), error.summary
        if advice := unsupported_api_advice(gaps):
            summary += advice
        elif folder := _system_folder_with(gaps.others, asked.flags):
            summary += f". If {folder} holds Ascend C, give it with -I and not with -isystem"
        elif [(gap.what, gap.file) for gap in gaps.names] == [("main", "")]:
            summary += ". No source defines main: add one that does, or use --shared"
        elif missing := [*gaps.headers, *gaps.names]:
            remedy = "give its folder with -I" if gaps.headers else "declare it"
            remedy = remedy if missing[0].file else "add the source or the library that defines it"
            summary += (
                f". {missing[0].what} is unknown: if it is CANN's, the simulator does not support "
                f"it; otherwise {remedy}"
            )
        raise SimBuildError(summary, readable(error.output), gaps) from None
