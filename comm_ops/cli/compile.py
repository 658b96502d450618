"""`comm-ops compile SOURCE ... -o PROGRAM`, which also takes the options of CANN's compiler."""

import argparse
import codecs
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.direct import DirectBuild, build_direct, install, libraries_folder
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS, canonical_soc, soc_of_model
from comm_ops.errors import EXIT_PASS, UsageError
from comm_ops.options import whole_number

_SOURCES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
_LINKED = re.compile(r".*\.(o|a|so(\.\d+)*)")
# The runtime and the simulator stand in for these.
_CANN_LIBRARIES = (
    *("ascendcl", "acl_rt", "runtime", "ascendc_runtime", "tiling_api", "platform", "register"),
    *("graph", "graph_base", "exe_graph", "metadef", "nnopbase", "opp_registry", "hccl", "shmem"),
    *("profapi", "msprofiler", "mmpa", "ascend_dump", "c_sec", "error_manager", "ascendalog"),
    *("unified_dlog", "ascend_hal"),
)
# They say how code for a card is made or linked, or ask for what is always so here.
_WITHOUT_EFFECT = re.compile(
    r"-fPI[CE]|-fpi[ce]|-pthread|-x(asc|cce|c\+\+)|--sanitizer|--cce-enable-(print|sanitizer)"
    r"|--run-mode=\w+|--cce-fatobj-link|--cce-disable-\w[\w-]*-reserved-ubuf|-mllvm=.*"
    r"|--cce-aicore-(lang|only)|-Xaicore-(start|end)"
)
_WITH_NEXT_WORD = {"-x": "-x{}", "-mllvm": "-mllvm={}", "-isystem": "-isystem{}"}
_FOR_ALL_PASSES = re.compile(
    r"-std=.*|-isystem.+|-include.+|-w|-f(no-)?(exceptions|(un)?signed-char)"
)
# The simulator's headers need C++17.
_OLDER_STANDARD = re.compile(r"^(-std=(?:c|gnu)\+\+)(?:98|03|0x|11|1y|14)$")
_FOR_THE_HOST = re.compile(r"-W(?!l,).*|-f(?!sanitize|lto|no-rtti).+|-m(arch|tune|cpu)=.*")
_FOR_THE_LINKER = re.compile(r"-Wl,.*|-rdynamic|-fopenmp")
_ONE_STEP = "give all the sources in one command: the build cache recompiles only what has changed"
_REFUSED = {
    "-c": f"-c is not supported; {_ONE_STEP}",
    "-lib": "static libraries are not supported; use --shared",
    "--cce-build-static-lib": "static libraries are not supported; use --shared",
    "--enable-simt": "the simulator does not support SIMT kernels",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Options such as -std, -isystem, -include, -W, -f and -Wl go to g++. CANN's own libraries "
        "need no -l. See docs/direct-launch.md."
    )
    add = parser.add_argument
    add("sources", nargs="+", type=Path, metavar="SOURCE", help=".asc or .cpp; also .o, .a or .so")
    add("-o", dest="output", type=Path, required=True, metavar="PROGRAM", help="the file to write")
    add(
        "-I",
        dest="include_dirs",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="search it for headers",
    )
    add(
        "-D",
        dest="macros",
        action="append",
        default=[],
        type="-D{}".format,
        metavar="NAME[=VALUE]",
        help="define a macro",
    )
    add(
        "-U",
        dest="macros",
        action="append",
        type="-U{}".format,
        metavar="NAME",
        help="undefine one",
    )
    add(
        "-L",
        dest="library_dirs",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="search it for libraries, also when the program starts",
    )
    add("-l", dest="libraries", action="append", default=[], metavar="NAME", help="link a library")
    add("-O", dest="level", choices=[*"0123sg"], help="optimise host code (default: 2, with -g 0)")
    add("-g", dest="debug", action="store_true", help="for `comm-ops debug`")
    add("--shared", "-shared", action="store_true", help="build a shared library")
    add(
        "-dc",
        dest="shares_device_code",
        action="store_true",
        help="let kernels call the functions of other sources",
    )
    add(
        "--soc", "--npu-soc", metavar="S", help=f"{', '.join(SOCS)}, or a model such as Ascend910B3"
    )
    add("--npu-arch", "--cce-aicore-arch", metavar="A", help="such as dav-2201, in place of --soc")
    add("--cores", type=whole_number, metavar="N", help="vector cores, which picks the SoC's model")
    add(
        "--auto-sync",
        "--cce-auto-sync",
        choices=("on", "off"),
        default="on",
        help="whether the compiler orders the scalar pipe with the others (default: on)",
    )
    add("-j", "--jobs", type=whole_number, metavar="N", help="compilers at a time")


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    own, flags, host_flags, link_flags = [], [], [], []
    rest = iter(words)
    for word in rest:
        if word in _REFUSED:
            raise UsageError(_REFUSED[word])
        if word in (*_WITH_NEXT_WORD, "-include"):
            word = _WITH_NEXT_WORD.get(word, "-include{}").format(next(rest, ""))
        word = {"--cce-auto-sync": "--cce-auto-sync=on", "-O": "-O1"}.get(word, word)
        word = "-g" if re.fullmatch(r"-g(gdb)?[1-3]?", word) else word
        word = _OLDER_STANDARD.sub(r"\g<1>17", word)
        if _FOR_THE_LINKER.fullmatch(word):
            link_flags.append(word)
        if _WITHOUT_EFFECT.fullmatch(word):
            continue
        if _FOR_ALL_PASSES.fullmatch(word):
            flags += _with_absolute_path(word)
        elif _FOR_THE_HOST.fullmatch(word):
            host_flags.append(word)
        elif word not in link_flags:
            own.append(word)
    arguments = parser.parse_intermixed_args(own)
    arguments.flags, arguments.host_flags, arguments.link_flags = flags, host_flags, link_flags
    return arguments


def main(arguments: argparse.Namespace) -> int:
    output = Path(os.path.abspath(arguments.output))
    sources, linked = _sorted_inputs(arguments.sources, output)
    soc, cores = _chip(arguments)
    if arguments.shared != output.name.endswith(".so"):
        advice = "end its name with .so" if arguments.shared else "add --shared, or drop the .so"
        raise UsageError(f"-o {arguments.output}: {advice}")
    folders = [os.path.abspath(folder) for folder in arguments.library_dirs]
    run_path = [str(libraries_folder(output)), *folders]
    run_path += [os.path.dirname(path) for path in linked if ".so" in os.path.basename(path)]
    link_flags = [*linked, *(f"-L{folder}" for folder in folders)]
    link_flags += [f"-l{name}" for name in arguments.libraries if name not in _CANN_LIBRARIES]
    link_flags += [word for folder in run_path for word in ("-Xlinker", f"-rpath={folder}")]
    asked = DirectBuild(
        output.name,
        sources,
        include_dirs=arguments.include_dirs,
        flags=[*arguments.macros, *arguments.flags],
        host_flags=[*arguments.host_flags, *([f"-O{arguments.level}"] if arguments.level else [])],
        link_flags=[*link_flags, *arguments.link_flags, "-ldl"],
        soc=soc,
        cores=cores,
        auto_sync=arguments.auto_sync == "on",
        debug=arguments.debug,
        shares_device_code=arguments.shares_device_code,
    )
    wants_warnings = any(re.match("-W(?!no-)", flag) for flag in arguments.host_flags)
    built = build_direct(asked, arguments.jobs, sys.stderr.write if wants_warnings else None)
    try:
        install(built, output)
    except OSError as error:
        raise UsageError(f"cannot write {arguments.output}: {error}") from None
    return EXIT_PASS


def _with_absolute_path(word: str) -> list[str]:
    """A relative path would name other files in the cache's key from another folder."""
    found = re.fullmatch("(-isystem|-include)(.+)", word)
    if found is None:
        return [word]
    return [found[1], os.path.abspath(found[2]) if os.path.exists(found[2]) else found[2]]


def _sorted_inputs(paths: Sequence[Path], output: Path) -> tuple[list[Path], list[str]]:
    """The sources, and the files for the linker."""
    for path in paths:
        if not path.is_file():
            raise UsageError(f"{path} is not a file")
        if path.suffix not in _SOURCES and not _LINKED.fullmatch(path.name):
            raise UsageError(f"{path}: a source's name ends with {', '.join(_SOURCES)}")
        if path.suffix in _SOURCES and _is_in_utf16(path):
            raise UsageError(f"{path} is in UTF-16, which compilers do not read. Save it as UTF-8")
        if output.exists() and output.samefile(path):
            raise UsageError(f"-o {path} would overwrite an input")
    if output.suffix in _SOURCES:
        raise UsageError(f"-o {output.name} is the name of a source; -o names the file to write")
    if output.is_dir() or not output.parent.is_dir():
        fault = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise UsageError(f"-o {output} {fault}")
    sources = [path for path in paths if path.suffix in _SOURCES]
    return sources, [os.path.abspath(path) for path in paths if path not in sources]


def _is_in_utf16(path: Path) -> bool:
    try:
        return path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _chip(arguments: argparse.Namespace) -> tuple[str, int]:
    name, cores, architecture = None, arguments.cores, arguments.npu_arch
    if text := arguments.soc:
        name = soc_of_model(text) or canonical_soc(text)
        if name not in SOCS:
            raise UsageError(f"--soc {text}: a kernel needs one of {', '.join(SOCS)}")
        models = {model.lower(): count for count, model in SOCS[name].models.items()}
        # These two differ from a model of the table only in their clock or their memory.
        models |= {"ascend910b2": 48, "ascend910b2c": 48, "ascend910b4": 40, "ascend910b4-1": 40}
        if text.lower() not in (name, "ascend910_95", *models) and cores is None:
            counts = " or ".join(map(str, SOCS[name].models))
            raise UsageError(
                f"--soc {text}: the simulator lacks that model. Use --soc {name} --cores {counts}"
            )
        cores = models.get(text.lower()) if cores is None else cores
    if architecture:
        spellings = {
            soc.name: rf"dav-({soc.npu_arch}|c{soc.core_version}(-vec|-cube)?)"
            for soc in SOCS.values()
        }
        fitting = [soc for soc, form in spellings.items() if re.fullmatch(form, architecture)]
        if not fitting:
            known = ", ".join(dict.fromkeys(f"dav-{soc.npu_arch}" for soc in SOCS.values()))
            raise UsageError(f"--npu-arch={architecture}: the simulator has {known}")
        if name and name not in fitting:
            raise UsageError(f"--npu-arch={architecture} is not the architecture of {name}")
        name = name or fitting[0]
    name = name or DEFAULT_SOC
    return name, SOCS[name].vector_cores(cores)
