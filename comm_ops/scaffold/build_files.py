"""What a repository's own build files say about compiling its operators."""

import functools
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.build.sim_layout import find_header
from comm_ops.build.sim_library import HOST_INCLUDES
from comm_ops.scaffold.cmake import Call, Reader, parse

_TOOLKIT = "/comm-ops-toolkit"
_TOOLKIT_VARIABLES = ("ASCEND_CANN_PACKAGE_PATH", "ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")
_KEYWORDS = (
    *("OP_NAME", "OP_TYPE", "OPTYPE", "ACLNNTYPE", "OPTIONS", "COMPUTE_UNIT", "COMPUTE_UNITS"),
    *("KERNEL_DIR", "KERNEL_FILE", "KERNEL_SRC", "AUTO_SYNC", "SIMPLIFIED_KEY", "IMPL_MODE"),
    *("DEPENDENCIES", "TILING_DIR", "DISABLE_IN_OPP", "DIR", "HOSTNAME", "MODE", "HOSTCPU"),
    *("SRC", "PACKAGE", "COMPILE_OPTIONS", "OUT_DIR", "PRIVATE", "PUBLIC", "INTERFACE"),
)
_AUTO_SYNC_OFF = "--cce-auto-sync=off"
_HOST_TARGET = re.compile(r"tiling|op_?api|op_host_aclnn")
_TEST_TARGET = re.compile(r"(^|_)(ut|utest|test|llt|cases|sink)(_|$)")
# These choose how a library fits into an installed CANN: its C++ ABI, its copy of protobuf, and
# whether it opens CANN's libraries by path. The simulator's are linked in.
_NOT_FOR_THE_SIMULATOR = re.compile(r"(_GLIBCXX\w*|_FORTIFY_SOURCE|google|BUILD_OPEN_PROJECT)\b")
_OPERATOR_TABLE = "ascendc_config.json"


@dataclass
class Settings:
    """The fields are those of op.py, with absolute paths."""

    include_dirs: list[Path] = field(default_factory=list)
    shared_sources: list[Path] = field(default_factory=list)
    skipped_sources: list[Path] = field(default_factory=list)
    host_macros: list[str] = field(default_factory=list)
    kernel_options: list[str] = field(default_factory=list)
    kernel_file: str = ""
    dependencies: list[str] = field(default_factory=list)
    """Other operators and shared folders: each is a name, or a path from the project."""


def cmake_project_of(folder: Path, root: Path) -> Path | None:
    """The nearest folder, up to `root`, whose CMakeLists.txt starts a project."""
    for each in (up for up in (folder, *folder.parents) if up.is_relative_to(root)):
        if (file := each / "CMakeLists.txt").is_file():
            commands = parse(file.read_text(encoding="utf-8-sig", errors="replace"))
            if any(command.name == "project" for command in commands):
                return each
    return None


class BuildFiles:
    """Those of one CMake project. Paths outside `root` are not the checkout's, and are dropped."""

    def __init__(self, top: Path, root: Path) -> None:
        self.top, self.root = top, root
        self._tops: dict[str, Reader] = {}

    def of_project(self, soc: str) -> Settings:
        """What holds for every operator."""
        calls = self._top(soc).calls
        if (self.top / "op_host").is_dir():
            calls = [*calls, *self._read_down_to(self.top, soc).calls]
        settings, of_kernels = Settings(), Settings()
        for call in calls:
            self._add_host_settings(settings, call)
            if not call.in_function:
                self._add_kernel_options(of_kernels, call, "", soc)
        # A description's include folders serve only host code, so each operator lists its kernel's.
        settings.kernel_options = of_kernels.kernel_options
        return settings

    def of_operator(self, folder: Path, op_type: str, soc: str) -> Settings:
        """Without what the top CMakeLists.txt says of every operator."""
        reader, settings = self._read_down_to(folder, soc), Settings()
        own_top = [each for each in self._top(soc).calls if not each.in_function]
        for call in (*own_top, *reader.calls):
            self._add_kernel_options(settings, call, op_type, soc)
            settings.kernel_file = _kernel_file(call, folder, op_type, soc) or settings.kernel_file
        for call in reader.calls:
            self._add_host_settings(settings, call)
            settings.dependencies += call.after("DEPENDENCIES", _KEYWORDS)
            settings.skipped_sources += _other_tiling_dirs(call, folder, soc)
        listed = reader.variables.get(f"{folder.name}_depends", "")
        settings.dependencies += [name for name in listed.split(";") if name]
        settings.kernel_options += self._options_in_table(op_type, soc)
        return settings

    def _top(self, soc: str) -> Reader:
        if soc not in self._tops:
            variables = dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), str(self.top))
            for name in _TOOLKIT_VARIABLES:
                variables |= {name: _TOOLKIT, f"ENV{{{name}}}": _TOOLKIT}
            variables |= {"ASCEND_COMPUTE_UNIT": soc, "UNIX": "1", "BUILD_OPEN_PROJECT": "ON"}
            variables |= dict.fromkeys(("CMAKE_BINARY_DIR", "CMAKE_CURRENT_BINARY_DIR"), "/nowhere")
            reader = Reader(variables, _exists)
            reader.read_folder(self.top)
            # A preset or the command line would choose the SoC, whatever the file's default is.
            reader.variables["ASCEND_COMPUTE_UNIT"] = soc
            reader.read_functions()
            self._tops[soc] = reader
        return self._tops[soc]

    def _read_down_to(self, folder: Path, soc: str) -> Reader:
        reader = Reader(dict(self._top(soc).variables), _exists)
        between = [up for up in (folder, *folder.parents) if self.top in up.parents]
        for each in (*reversed(between), folder / "op_host", folder / "op_kernel"):
            reader.read_folder(each)
        return reader

    def _inside(self, call: Call, paths: Iterable[str]) -> list[Path]:
        found = (Path(os.path.realpath(call.folder / path)) for path in paths if path)
        return [path for path in found if path.is_relative_to(self.root) and os.path.isdir(path)]

    def _add_host_settings(self, settings: Settings, call: Call) -> None:
        name, arguments = call.name, call.arguments
        if name.startswith("target_"):
            if not _HOST_TARGET.search(arguments[0]) or _TEST_TARGET.search(arguments[0]):
                return
            name, arguments = name.removeprefix("target_"), arguments[1:]
        elif call.in_function:
            return
        arguments = [each for each in arguments if each not in _KEYWORDS]
        macros = []
        if name == "include_directories":
            # In a function, a relative path or the current folder would be the caller's.
            absolute = [each for each in arguments if os.path.isabs(each) or not call.in_function]
            settings.include_dirs += self._inside(call, absolute)
        elif name == "sources" and not call.in_function:
            folders = (
                os.path.dirname(each) for each in arguments if each.endswith((".cpp", ".cc"))
            )
            settings.shared_sources += self._inside(call, folders)
        elif name in ("compile_definitions", "add_compile_definitions"):
            macros = [each.removeprefix("-D") for each in arguments]
        elif name in ("compile_options", "add_compile_options", "add_definitions"):
            macros = [each[2:] for each in arguments if each.startswith("-D")]
        elif name == "npu_op_code_gen":
            options = call.after("COMPILE_OPTIONS", _KEYWORDS)
            macros = [each[2:] for each in options if each.startswith("-D")]
        usable = (each for each in macros if re.fullmatch(r"[A-Za-z_]\w*(=.+)?", each, re.ASCII))
        settings.host_macros += [m for m in usable if not _NOT_FOR_THE_SIMULATOR.match(m)]

    def _add_kernel_options(self, settings: Settings, call: Call, op_type: str, soc: str) -> None:
        if not _is_kernel_call(call) or not _is_for(call, op_type, soc):
            return
        options = [word for each in call.after("OPTIONS", _KEYWORDS) for word in each.split(";")]
        if [each.lower() for each in call.after("AUTO_SYNC", _KEYWORDS)] == ["false"]:
            options.append(_AUTO_SYNC_OFF)
        settings.include_dirs += self._inside(call, (o[2:] for o in options if o.startswith("-I")))
        settings.kernel_options += _that_matter(options)

    def _options_in_table(self, op_type: str, soc: str) -> list[str]:
        """Some repositories keep each operator's options in one JSON file."""
        entry = next((e for e in self._table.get(op_type, ()) if soc in e["compute_units"]), {})

        def for_soc(key: str) -> Any:
            value = entry.get(key)
            return value.get(soc) if isinstance(value, dict) else value

        options = for_soc("compile_options")
        options = [str(each) for each in options] if isinstance(options, list) else []
        return _that_matter(options + [_AUTO_SYNC_OFF] * (for_soc("auto_sync") is False))

    @functools.cached_property
    def _table(self) -> dict[str, list[dict[str, Any]]]:
        table: dict[str, list[dict[str, Any]]] = {}
        for path in sorted(self.top.glob(f"scripts/**/{_OPERATOR_TABLE}")):
            for entry in _json_entries(path):
                table.setdefault(str(entry.get("name")), []).append(entry)
        return table


def _json_entries(path: Path) -> Iterator[dict[str, Any]]:
    """The repositories' scripts read the file line by line, so it need not be valid as a whole."""
    text, decoder = path.read_text(errors="replace"), json.JSONDecoder()
    for start in re.finditer(r'\{\s*"name"', text):
        try:
            entry = decoder.raw_decode(text, start.start())[0]
        except ValueError:
            continue
        if isinstance(entry.get("compute_units"), list):
            yield entry


def _exists(path: str) -> bool:
    """A toolkit has the headers that the simulator has."""
    if path.startswith(f"{_TOOLKIT}/include/"):
        return find_header(path.removeprefix(f"{_TOOLKIT}/include/"), HOST_INCLUDES) is not None
    return os.path.exists(path)


def _that_matter(options: Iterable[str]) -> list[str]:
    words = (word for option in options for word in re.split(r"[ ,](?=-)", option))
    return [each for each in words if re.match(r"-[DU]\w|--cce-auto-sync=off$", each)]


def _is_kernel_call(call: Call) -> bool:
    return call.name in ("add_ops_compile_options", "npu_op_kernel_options", "add_kernel_sources")


def _is_for(call: Call, op_type: str, soc: str) -> bool:
    """Whether it applies to the operator on the SoC. An empty type asks about all operators."""
    socs = call.after("COMPUTE_UNIT", _KEYWORDS) + call.after("COMPUTE_UNITS", _KEYWORDS)
    socs = [each.lower().replace("ascend910_95", "ascend950") for each in socs]
    # Some write a model, such as Ascend910B1, for its family.
    if socs and not any(each.startswith(soc) for each in socs):
        return False
    if call.name == "add_kernel_sources":
        return bool(op_type)
    named = call.after("OP_NAME", _KEYWORDS) + call.after("OP_TYPE", _KEYWORDS)
    leading = list(itertools.takewhile(lambda each: each not in _KEYWORDS, call.arguments))
    if call.name == "npu_op_kernel_sources":
        leading = ["ALL"]
    return any(each == "ALL" or plain(each) == plain(op_type) for each in named or leading[-1:])


def _kernel_file(call: Call, folder: Path, op_type: str, soc: str) -> str:
    """From the operator's op_kernel/."""
    if call.name not in ("add_kernel_sources", "npu_op_kernel_sources"):
        return ""
    names = call.after("KERNEL_SRC", _KEYWORDS) + call.after("KERNEL_FILE", _KEYWORDS)
    if not names or not _is_for(call, op_type, soc):
        return ""
    name = Path(*call.after("KERNEL_DIR", _KEYWORDS)[:1], names[0].removesuffix(".cpp") + ".cpp")
    kernels = folder / "op_kernel"
    found = (base / name for base in (kernels, call.folder, folder) if (base / name).is_file())
    return os.path.relpath(next(found, kernels / name), kernels)


def _other_tiling_dirs(call: Call, folder: Path, soc: str) -> list[Path]:
    socs, folders = call.after("COMPUTE_UNIT", _KEYWORDS), call.after("TILING_DIR", _KEYWORDS)
    by_soc = dict(zip(socs, folders, strict=False))
    # Folders named like arch35 are told apart by every build, so they need no entry.
    others = [name for name in folders if name != by_soc.get(soc) and not name.startswith("arch")]
    return [
        folder / "op_host" / name
        for name in others
        if name and (folder / "op_host" / name).is_dir()
    ]
