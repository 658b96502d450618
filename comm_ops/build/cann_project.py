"""Builds operators for a card with CANN's own CMake functions.

They are those of asc-devkit (cmake/asc/fwk_modules). The build has not met the kernel compiler.
"""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.build import cann_options
from comm_ops.build.cache import cached_folder, digest
from comm_ops.build.cache_users import scratch_folder_in
from comm_ops.build.cann_source_copy import point_scripts_at_copy, source_copy_of
from comm_ops.build.cann_toolkit import CMAKE_MODULES, Toolkit
from comm_ops.build.compiler import BuildError, find_compiler, lack_of_room
from comm_ops.build.digests import content_of
from comm_ops.build.installed_files import InstalledFiles
from comm_ops.build.reached_files import SOURCES, Reach, ReachedFile, contents, files_below
from comm_ops.build.settings import BuildSettings
from comm_ops.build.source_hash import (
    HEADER_SUFFIXES,
    SOURCE_SUFFIXES,
    include_dirs,
    includes_hash,
    source_files,
    source_hash,
)
from comm_ops.build.tree_copy import copy_tree
from comm_ops.declaration import Operator
from comm_ops.declaration.cann_versions import NO_ASCEND950
from comm_ops.errors import NO_ROOM, DiskFull, UsageError

log = logging.getLogger("comm_ops.build")

_PLAIN_PATH = re.compile(r"[\w./+-]+", re.ASCII)
_CMAKE_VARIABLES = ("CC", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_TOOLCHAIN_FILE")
_KERNEL_STEP_PACKAGES = "numpy decorator sympy scipy attrs psutil pyyaml protobuf"
_PROJECT = """\
cmake_minimum_required(VERSION 3.19)
project(opp)
find_package(ASC REQUIRED HINTS ${{ASCEND_CANN_PACKAGE_PATH}}/{modules})

set(host_sources {host_sources})
set(host_includes {host_includes})
include_directories(${{host_includes}})
list(TRANSFORM host_includes PREPEND -I OUTPUT_VARIABLE include_options)
set(host_options {host_options})
add_compile_options(${{host_options}})
set(link_options {link_options})
link_libraries(${{link_options}})

npu_op_package(${{vendor_name}} TYPE RUN CONFIG INSTALL_PATH ${{CMAKE_BINARY_DIR}}/installed)
npu_op_code_gen(SRC ${{host_sources}} PACKAGE ${{vendor_name}} OUT_DIR ${{ASCEND_AUTOGEN_PATH}}
                COMPILE_OPTIONS -std=c++17 ${{include_options}} ${{host_options}}
                LINK_OPTIONS ${{link_options}})
file(GLOB aclnn_sources ${{ASCEND_AUTOGEN_PATH}}/aclnn_*.cpp)
file(GLOB proto_sources ${{ASCEND_AUTOGEN_PATH}}/op_proto.cc)
file(GLOB fallback_sources ${{ASCEND_AUTOGEN_PATH}}/fallback_*.cpp)
npu_op_library(cust_opapi ACLNN ${{aclnn_sources}})
npu_op_library(cust_op_proto GRAPH ${{host_sources}} ${{proto_sources}})
npu_op_library(cust_optiling TILING ${{host_sources}} ${{fallback_sources}})

{kernels}
npu_op_kernel_library(kernels SRC_BASE ${{CMAKE_SOURCE_DIR}}/src TILING_LIBRARY cust_optiling)

npu_op_package_add(${{vendor_name}} LIBRARY cust_optiling cust_opapi cust_op_proto)
npu_op_package_add(${{vendor_name}} LIBRARY kernels)
"""


def why_cann_cannot_build(operator: Operator) -> str | None:
    """Operators that need more than the standalone CMake project offers."""
    if operator.builtin:
        return "CANN ships it"
    if not operator.has_ascendc:
        return "it has no Ascend C source"
    if not operator.source_dir.is_relative_to(operator.directory.resolve()):
        return f"its sources in {operator.source_dir} belong to another project's build"
    if any((operator.source_dir / name).is_dir() for name in ("op_api", "op_host/op_api")):
        return "its hand-written op_api needs the build of ops-transformer"
    if operator.shared_sources or operator.include_first or operator.macros:
        return "its shared_sources, include_first or macros need its own repository's build"
    if operator.repository or operator.host_macros or operator.skipped_sources or operator.per_soc:
        return "its repository, host_macros, skipped_sources or per_soc apply only to the simulator"
    return None


def build_with_cann(
    operators: Sequence[Operator], settings: BuildSettings, toolkit: Toolkit, package: str
) -> Path:
    """The vendor folder named `package`, holding these operators, in the cache."""
    toolkit.require_support(settings.soc)
    if not os.environ.get("ASCEND_HOME_PATH"):
        raise UsageError(
            f"the CANN toolkit in {toolkit.home} is not active: source its set_env.sh first"
        )

    def fill(folder: Path) -> None:
        with scratch_folder_in(_project_parent()) as project:
            made = project / "build/installed/packages/vendors" / package
            try:
                write_project(project, operators, settings, toolkit)
                if _key(operators, settings, toolkit, package) != key:
                    raise UsageError("the sources changed meanwhile: build them again")
                for command in cmake_commands(project, settings, toolkit, package):
                    _run(command, project)
                _complete_source_copy(made, project, operators, settings.soc)
            except OSError as error:
                if error.errno not in NO_ROOM:
                    raise
                raise _no_room(project, str(error.strerror)) from None
            if not (made / "op_api/lib/libcust_opapi.so").is_file():
                raise UsageError(f"CANN's build succeeded but made no libcust_opapi.so in {made}")
            copy_tree(made, folder / package)

    key = _key(operators, settings, toolkit, package)
    return cached_folder("cann", key, fill) / package


def _project_parent() -> Path:
    """CANN's scripts split paths at spaces, and the project's is also in a kernel option."""
    parent = tempfile.gettempdir()
    return Path(parent if _is_plain(parent) and not cann_options.why_misread(parent) else "/tmp")


def _key(
    operators: Sequence[Operator], settings: BuildSettings, toolkit: Toolkit, package: str
) -> str:
    sources = [
        (
            (each.name, each.op_type, source_hash(each, "npu"), includes_hash(each)),
            contents(Reach(each, "npu", settings.soc).files()),
        )
        for each in operators
    ]
    # The toolkit's headers and libraries are known by its version files.
    tools = [toolkit.compiler, *toolkit.home.glob("version.*"), *toolkit.home.glob("*/version.*")]
    tools += files_below(toolkit.home / CMAKE_MODULES, (".cmake", ".py", ".sh"))
    return digest(
        _PROJECT,
        sources,
        (toolkit.compiler.resolve(), InstalledFiles().state(sorted(map(str, tools)))),
        (find_compiler().linker_identity(()), [os.environ.get(name) for name in _CMAKE_VARIABLES]),
        (settings.soc, settings.debug, settings.sanitizer, package),
        cann_options.host_options(toolkit, settings.soc),
    )


def write_project(
    project: Path, operators: Sequence[Operator], settings: BuildSettings, toolkit: Toolkit
) -> None:
    """A standalone CMake project, with each operator's sources in src/<name>/."""
    host_sources: list[Path] = []
    host_includes: list[Path] = []
    kernel_lines: list[str] = []
    shared = _shared_folders(operators)
    for folder, copy in shared.items():
        _copy(source_files(folder, HEADER_SUFFIXES), folder, project / copy)
    for operator in operators:
        home = Path("src", operator.name)
        for name in ("op_host", "op_kernel"):
            files = files_below(operator.source_dir / name, SOURCE_SUFFIXES)
            _copy(files, operator.source_dir, project / home)
        compiled = source_files(project / home / "op_host", (".cpp", ".cc"))
        host_sources += [path.relative_to(project) for path in compiled]
        host_includes += [home / "op_host", home / "op_kernel"]
        includes = [shared[folder] for folder in include_dirs(operator)]
        kernel_lines += _kernel_lines(operator, includes, settings)
        reached = Reach(operator, "npu", settings.soc).files()
        _copy_included(reached, _places(operator, home, shared), project)
    text = _PROJECT.format(
        modules=CMAKE_MODULES,
        host_sources=_source_list(host_sources),
        host_includes=_source_list([*host_includes, *shared.values()]),
        host_options=" ".join(map(_quoted, cann_options.host_options(toolkit, settings.soc))),
        link_options=" ".join(cann_options.host_link_options(toolkit)),
        kernels="\n".join(kernel_lines),
    )
    (project / "CMakeLists.txt").write_text(text, encoding="utf-8")


def cmake_commands(
    project: Path, settings: BuildSettings, toolkit: Toolkit, package: str
) -> list[list[str]]:
    beside_python = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    cmake = shutil.which("cmake", path=beside_python)
    if cmake is None:
        raise UsageError("building for an NPU needs CMake 3.19 or newer: pip install cmake")
    binary_dir = str(project / "build")
    jobs = f"-j{settings.jobs or len(os.sched_getaffinity(0))}"
    configure = [
        *(cmake, "-S", str(project), "-B", binary_dir),
        *("-G", "Unix Makefiles"),  # CANN's rules call $(MAKE)
        f"-DCMAKE_BUILD_TYPE={'Debug' if settings.debug else 'Release'}",
        "-DCMAKE_CXX_STANDARD=17",
        f"-DASCEND_CANN_PACKAGE_PATH={toolkit.home}",
        f"-DASCEND_COMPUTE_UNIT={settings.soc}",
        f"-DASCEND_PYTHON_EXECUTABLE={sys.executable if _is_plain(sys.executable) else 'python3'}",
        f"-Dvendor_name={package}",
    ]
    steps = [[cmake, "--build", binary_dir, "--target", t, jobs] for t in ("binary", "install")]
    return [configure, *steps]


def _kernel_lines(
    operator: Operator, includes: Sequence[Path], settings: BuildSettings
) -> list[str]:
    files = sorted(path.name for path in (operator.source_dir / "op_kernel").glob("*.cpp"))
    entry = files[0] if len(files) == 1 else f"{operator.name}.cpp"
    entry = operator.kernel_file or entry
    if not (operator.source_dir / "op_kernel" / entry).is_file():
        raise UsageError(f"{operator.name}: CANN needs the kernel's entry in op_kernel/{entry}")
    lines = [
        f"npu_op_kernel_sources(kernels OP_TYPE {operator.op_type} "
        f"KERNEL_DIR {operator.name}/op_kernel KERNEL_FILE {_quoted(entry)})"
    ]
    options = [f"-I${{CMAKE_SOURCE_DIR}}/{folder}" for folder in includes]
    options += map(_quoted, cann_options.kernel_options(operator, settings))
    if options:
        listed = " ".join(options)
        lines.append(f"npu_op_kernel_options(kernels {operator.op_type} OPTIONS {listed})")
    return lines


def _shared_folders(operators: Sequence[Operator]) -> dict[Path, Path]:
    """One copy for all operators, since `#pragma once` takes two copies for two headers."""
    folders = dict.fromkeys(folder for operator in operators for folder in include_dirs(operator))
    return {folder: Path("include", str(number)) for number, folder in enumerate(folders)}


def _places(operator: Operator, home: Path, shared: Mapping[Path, Path]) -> dict[str, Path]:
    """Where the copies of its folders lie, by the labels that Reach gives them."""
    includes = enumerate(include_dirs(operator))
    return {SOURCES: home} | {f"include{number}": shared[folder] for number, folder in includes}


def _complete_source_copy(
    package: Path, project: Path, operators: Sequence[Operator], soc: str
) -> None:
    """CANN packs only op_kernel, not what it includes from elsewhere."""
    shared = _shared_folders(operators)
    for operator in operators:
        places = _places(operator, Path("dynamic", operator.name), shared)
        _copy_included(Reach(operator, "npu", soc).kernel_files(), places, source_copy_of(package))
    point_scripts_at_copy(package, project)


def _copy(files: Sequence[Path], origin: Path, destination: Path) -> None:
    for path in files:
        relative = path.relative_to(origin)
        if not _is_plain(str(relative)):
            raise UsageError(f"CANN's build cannot take a file named {relative}: rename {path}")
        (destination / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination / relative)


def _copy_included(
    files: Mapping[str, ReachedFile], places: Mapping[str, Path], project: Path
) -> None:
    """Adds those that have another suffix, or that "../" leads to."""
    for name, file in files.items():
        label, _, rest = name.partition("/")
        copy = Path(os.path.normpath(project / places.get(label, "/") / rest))
        if label not in places or not copy.is_relative_to(project) or not _is_plain(rest):
            continue
        if copy.exists() and content_of(copy) != file.content:
            raise UsageError(
                f"CANN's build would find two files at {copy.relative_to(project)}. One is "
                f"{file.path}: rename it, or build its operator alone"
            )
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.path, copy)


def _source_list(paths: Sequence[Path]) -> str:
    return "".join(f"\n    ${{CMAKE_SOURCE_DIR}}/{path}" for path in paths)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'


def _is_plain(path: str) -> bool:
    return _PLAIN_PATH.fullmatch(path) is not None


def _no_room(project: Path, reason: str) -> DiskFull:
    return DiskFull(f"cannot build in {project.parent}: {reason}. Make room, or set TMPDIR.")


def _run(command: list[str], project: Path) -> None:
    log.info("%s", shlex.join(command))
    (project / "tmp").mkdir(exist_ok=True)
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"TMPDIR": str(project / "tmp")},
    )
    if done.returncode != 0:
        output = done.stdout.decode(errors="replace")
        if reason := lack_of_room(output):
            raise _no_room(project, reason)
        raise BuildError(f"CANN's build failed in `{shlex.join(command)}`", output + _hint(output))


def _hint(output: str) -> str:
    if "ModuleNotFoundError" in output:
        python = shutil.which("python3") or "python3"
        return (
            f"\nCANN compiles kernels with the python3 on PATH, which is {python}. Source the "
            f"toolkit's set_env.sh, and run: {python} -m pip install {_KERNEL_STEP_PACKAGES}"
        )
    if re.search(r"(?i)invalid soc.*ascend950", output):
        return (
            "\nThis CANN does not know ascend950. Put the OpDef's lines that name it, or its CCU "
            f"server, under `#ifndef {NO_ASCEND950}`."
        )
    return ""
