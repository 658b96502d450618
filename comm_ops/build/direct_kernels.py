"""Matches the stubs in a host object with the kernels in device objects, and finds task types."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from comm_ops.build.dialect.launches import DEVICE_MAIN, TAG_PREFIX, UNKNOWN_TASK_TYPE
from comm_ops.build.elf import ObjectFile, Symbol
from comm_ops.build.sim_units import CUBE, VECTOR

_TAG = re.compile(rf"_ZTS(Z(.+)E\d+{TAG_PREFIX}(\w+))")
_STATED_TYPE = re.compile(r"_Z(?:Z(.+)E)?.*?\d+comm_ops_task_type_\d+")
# In the order of KernelMetaType. Those after them are for older chips, and CANN passes over them.
_TASK_TYPES = ("AIV_ONLY", "AIC_ONLY", "MIX_AIV_1_0", "MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2")

# Kernels are not optimised, so each call of an API is a symbol.
_CUBE_WORK = re.compile(
    r"_ZN7AscendC\d+(Mmad|LoadData|Fixpipe)|_Z\d+(mad|load_cbuf_to|copy_matrix_cc)|\dMatmulEngine"
)
_SIMULATOR = r"_ZN8comm_ops3sim\d+"
_VECTOR_WORK = re.compile(
    rf"{_SIMULATOR}(elementwise|cast(?!_scalar)|compute_|reduce|select|compare|gather|scatter|sort_"
    r"|broadcast|transpose|apply_|quantize|dequantize|fill(?=E)|hccl_|\w+_cross_core_flag)"
)
# Either kind of core could do it.
_OTHER_WORK = re.compile(rf"{_SIMULATOR}(copy_|scalar_element|sync_all|print|dump_tensor|\w*shmem)")
_SYNCHRONISATION = re.compile(rf"{_SIMULATOR}(sync_all(?=E)|\w+_cross_core_flag)")


@dataclass(frozen=True)
class Stub:
    """A kernel that the host can launch."""

    tag: str
    encoding: str  # its mangled name, without "_Z"
    qualified_type: str | None

    def find_in(self, device: ObjectFile) -> Symbol | None:
        encoding = self.encoding.replace("Z4mainE", f"Z{len(DEVICE_MAIN)}{DEVICE_MAIN}E")
        in_c = re.fullmatch(r"\d+(\w+)", encoding)
        return device.defined.get(f"_Z{encoding}") or device.defined.get(in_c[1] if in_c else "")

    @property
    def readable(self) -> str:
        return demangled([f"_Z{self.encoding}"])[0]


def stubs_in(host: ObjectFile) -> list[Stub]:
    found = filter(None, map(_TAG.fullmatch, sorted(host.defined)))
    return [Stub(m[1], m[2], None if m[3] == UNKNOWN_TASK_TYPE else m[3]) for m in found]


def core_kinds(task_type: str) -> tuple[str, ...]:
    if "AIV" in task_type:
        return (VECTOR,)
    return (CUBE,) if task_type.endswith(("ONLY", "1_0")) else (VECTOR, CUBE)


def stated_task_type(stub: Stub, device: ObjectFile) -> str | None:
    """By a qualifier, or by KERNEL_TASK_TYPE_DEFAULT in the kernel's code or outside functions."""
    kernel = stub.find_in(device)
    if stub.qualified_type or kernel is None:
        return stub.qualified_type
    marks = [
        (found[1], _TASK_TYPES[symbol.size - 1])
        for name, symbol in device.defined.items()
        if "comm_ops_task_type_" in name and (found := _STATED_TYPE.fullmatch(name))
        if symbol.size <= len(_TASK_TYPES)
    ]
    reached = _names(device.reached_from([kernel])) if marks else set()
    reached |= {f"_Z{len(kernel.name)}{kernel.name}"}
    inside = [task_type for owner, task_type in marks if f"_Z{owner}" in reached]
    outside = [task_type for owner, task_type in marks if owner is None]
    return next(reversed(inside or outside), None)


def inferred_task_type(
    stub: Stub, devices: Mapping[str, ObjectFile], *, serves_matmul: bool
) -> str:
    """As in CANN, by what the kernel compiles to for each kind of core.

    With `serves_matmul`, a Matmul object is a client on the vector cores.
    """
    on_vector, on_cube = (_calls(stub, devices[kind]) for kind in (VECTOR, CUBE))
    differs = on_vector != on_cube
    has_cube = _any(_CUBE_WORK, on_cube) or _any(_SYNCHRONISATION, on_cube - on_vector)
    synchronises = _any(_SYNCHRONISATION, on_vector | on_cube)
    has_client = serves_matmul and any("MatmulEngine" in name for name in on_vector)
    if has_client:
        return "MIX_AIC_1_2"
    if not has_cube and (not differs or _does_work(on_vector) or not _does_work(on_cube)):
        return "MIX_AIV_1_0" if synchronises else "AIV_ONLY"
    # In code that both kinds would run, a copy may well be the Cube's.
    is_shared = _any(_CUBE_WORK, on_vector)
    if _any(_VECTOR_WORK, on_vector) if is_shared else _does_work(on_vector):
        return "MIX_AIC_1_2"
    return "MIX_AIC_1_0" if synchronises else "AIC_ONLY"


def demangled(names: Iterable[str]) -> list[str]:
    # c++filt comes in one package with the linker.
    done = subprocess.run(
        ["c++filt", *names], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    return done.stdout.splitlines()


def _calls(stub: Stub, device: ObjectFile) -> set[str]:
    kernel = stub.find_in(device)
    return _names(device.reached_from([kernel])) if kernel else set()


def _names(symbols: Iterable[Symbol]) -> set[str]:
    return {symbol.name for symbol in symbols}


def _any(pattern: re.Pattern[str], names: Iterable[str]) -> bool:
    return any(pattern.search(name) for name in names)


def _does_work(calls: set[str]) -> bool:
    return _any(_VECTOR_WORK, calls) or _any(_OTHER_WORK, calls)
