"""Reads an operator's OpDef as CANN does: by compiling its host code and running it."""

from __future__ import annotations

import dataclasses
import json
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.build.cache import cached_folder, digest, generated_folder
from comm_ops.build.cache_place import name_in_cache
from comm_ops.build.compiler import BuildError
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_errors import explained
from comm_ops.build.sim_host import HOST_LINK_FLAGS, HostFiles
from comm_ops.build.sim_library import HOST_INCLUDES, simulator_library
from comm_ops.build.sim_link import undefined_symbols
from comm_ops.build.sim_sources import OperatorSources
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.errors import UsageError
from comm_ops.records import from_json
from comm_ops.streams import unnamed_file

DESCRIPTION_FORMAT = 1
_READ_TIMEOUT_SECONDS = 120
_READER = """\
#include "comm_ops_host/registry.h"

int main(int, char** arguments) {
  return comm_ops::host::WriteRegistry(comm_ops::host::LibraryRegistry(), arguments[1]);
}
"""


@dataclass(frozen=True)
class GeType:
    dtype: str  # numpy's name
    in_kernel: str
    code: int


GE_TYPES = {
    "DT_FLOAT": GeType("float32", "float", 0),
    "DT_FLOAT16": GeType("float16", "half", 1),
    "DT_INT8": GeType("int8", "int8_t", 2),
    "DT_INT32": GeType("int32", "int32_t", 3),
    "DT_UINT8": GeType("uint8", "uint8_t", 4),
    "DT_INT16": GeType("int16", "int16_t", 6),
    "DT_UINT16": GeType("uint16", "uint16_t", 7),
    "DT_UINT32": GeType("uint32", "uint32_t", 8),
    "DT_INT64": GeType("int64", "int64_t", 9),
    "DT_UINT64": GeType("uint64", "uint64_t", 10),
    "DT_DOUBLE": GeType("float64", "double", 11),
    "DT_BOOL": GeType("bool", "bool", 12),
    "DT_BF16": GeType("bfloat16", "bfloat16_t", 27),
    "DT_INT4": GeType("int4", "int4b_t", 29),
    "DT_FLOAT8_E5M2": GeType("float8_e5m2", "fp8_e5m2_t", 35),
    "DT_FLOAT8_E4M3FN": GeType("float8_e4m3fn", "fp8_e4m3fn_t", 36),
    "DT_FLOAT8_E8M0": GeType("float8_e8m0fnu", "fp8_e8m0_t", 37),
    # Kernels build with these, but op.py has no such dtypes.
    "DT_COMPLEX32": GeType("complex32", "complex32", 33),
    "DT_COMPLEX64": GeType("complex64", "complex64", 16),
    "DT_HIFLOAT8": GeType("hifloat8", "hifloat8_t", 34),
    "DT_FLOAT4_E2M1": GeType("float4_e2m1", "fp4x2_e2m1_t", 40),
    "DT_FLOAT4_E1M2": GeType("float4_e1m2", "fp4x2_e1m2_t", 41),
}


@dataclass(frozen=True)
class TensorDef:
    name: str
    optional: bool
    types: tuple[str, ...]  # such as DT_FLOAT16; position i of every tensor is one combination
    formats: tuple[str, ...]
    unsupported: str  # a feature that it uses and the simulator lacks
    is_list: bool = False  # ParamType(DYNAMIC)
    passed_as: str = "tensor"  # or scalar, scalar_list, or array: an input with ValueDepend
    has_computed_shape: bool = False
    kernel_types: tuple[
        str, ...
    ] = ()  # if DataTypeForBinQuery gives the kernel others than `types`

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(GE_TYPES[name].dtype if name in GE_TYPES else name for name in self.types)


@dataclass(frozen=True)
class AttributeDef:
    name: str
    kind: str  # bool, int, float, str, listBool, listInt or listFloat
    optional: bool
    default: Any


@dataclass(frozen=True)
class SocConfig:
    soc: str
    inputs: tuple[TensorDef, ...]
    outputs: tuple[TensorDef, ...]
    kernel_file: str  # opFile.value, if given
    kernel_name: str  # opInterface.value, if given

    @property
    def tensors(self) -> tuple[TensorDef, ...]:
        return self.inputs + self.outputs

    @property
    def kernel_parameters(self) -> tuple[str, ...]:
        """Those before the workspace and the tiling data."""
        shapes = ("shape_out",) * any(each.has_computed_shape for each in self.outputs)
        return (*(each.name for each in self.tensors), *shapes)

    @property
    def combinations(self) -> int:
        """How many combinations of types it has. An operator with no tensors has one."""
        return len(self.tensors[0].types) if self.tensors else 1


@dataclass(frozen=True)
class OpDef:
    op_type: str
    attributes: tuple[AttributeDef, ...]
    groups: tuple[str, ...]  # the attributes that name communicators
    has_tiling: bool
    configs: tuple[SocConfig, ...]

    @property
    def snake_name(self) -> str:
        """The default name of its kernel and files."""
        return snake_name_of(self.op_type)


def snake_name_of(op_type: str) -> str:
    """A run of capitals is one word."""
    return re.sub(r"(?<=[^A-Z_])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", op_type).lower()


@dataclass(frozen=True)
class TilingField:
    name: str
    type: str
    count: int  # 0 unless an array
    structure: TilingLayout | None


@dataclass(frozen=True)
class TilingLayout:
    name: str
    fields: tuple[TilingField, ...]


@dataclass(frozen=True)
class TilingClass:
    name: str  # an operator type, which may be followed by _ and a tiling key
    layout: TilingLayout


@dataclass(frozen=True)
class HostCode:
    """What an op_host folder registers."""

    operators: tuple[OpDef, ...]
    tiling_classes: tuple[TilingClass, ...]


def read_host_code(
    sources: Sequence[Source],
    *,
    debug: bool = False,
    warnings: bool = False,
    jobs: int | None = None,
    link: Callable[[Target, int | None], Path] = build,
) -> HostCode:
    main = Source(generated_folder({"reader.cpp": _READER}) / "reader.cpp", (), HOST_INCLUDES)
    libraries = [simulator_library(), runtime_library()]
    target = Target(
        "read_opdef",
        [*sources, main],
        libraries=libraries,
        link_flags=HOST_LINK_FLAGS,
        debug=debug,
        warnings=warnings,
    )
    with explained():
        reader = link(target, jobs)

    def run_reader(folder: Path) -> None:
        summary = f"the OpDef in {sources[0].path.parent} cannot be read"
        try:
            # It writes to memory, since it would not notice a full disk.
            with open(unnamed_file(), "rb") as description:
                done = subprocess.run(
                    [reader, f"/proc/self/fd/{description.fileno()}"],
                    capture_output=True,
                    timeout=_READ_TIMEOUT_SECONDS,
                    pass_fds=[description.fileno()],
                )
                (folder / "opdef.json").write_bytes(description.read())
        except subprocess.TimeoutExpired:
            raise BuildError(summary, "its constructor does not return") from None
        if done.returncode != 0:
            crash = f"its constructor ended with status {done.returncode}"
            raise BuildError(summary, done.stderr.decode(errors="replace") or crash)

    folder = cached_folder("opdef", digest(DESCRIPTION_FORMAT, name_in_cache(reader)), run_reader)
    return from_json(HostCode, json.loads((folder / "opdef.json").read_text(errors="replace")))


def read_opdef(source_dir: Path, include_dirs: Sequence[Path] = ()) -> OpDef:
    """The one OpDef under source_dir/op_host, even if the simulator cannot compile its tiling."""
    return read_opdef_alone(HostFiles(OperatorSources(source_dir, include_dirs)))


def read_opdef_alone(files: HostFiles, jobs: int | None = None) -> OpDef:
    """Compiles no tiling file, so `has_tiling` says nothing."""
    folder, wanted = files.sources.folder / "op_host", files.sources.op_type
    defining = [files.source(path) for path in files.opdef_files()]
    if not defining:
        raise UsageError(f"no file in {folder} registers an OpDef with OP_ADD({wanted})")
    try:
        operators = read_host_code(defining, jobs=jobs).operators
    except BuildError as error:
        if not undefined_symbols(error.output):
            raise
        operators = read_host_code(defining, jobs=jobs, link=_link_in_part).operators
    fitting = [each for each in operators if wanted in ("", each.op_type)]
    if len(fitting) != 1:
        names = ", ".join(each.op_type for each in operators) or "none"
        raise UsageError(f"{folder} must define {wanted or 'one operator'}, but has: {names}")
    return fitting[0]


def _link_in_part(target: Target, jobs: int | None) -> Path:
    """An OpDef may name functions of other files, which reading it does not call."""
    flags = [*target.link_flags, "-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
    return build(dataclasses.replace(target, link_flags=flags), jobs)
