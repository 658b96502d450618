"""Which files are mutated, and which runs of `comm-ops run OP --level all` judge each."""

import functools
import hashlib
import platform
from dataclasses import dataclass
from pathlib import Path

from mutation.mutants import mutants_of

from comm_ops.build import address_sanitizer
from comm_ops.declaration import find_operator

ROOT = Path(__file__).resolve().parents[2]
SHARE = 0.16
DEVICES = ("sim", "cpu")
SIMD = "comm_ops/native/cpu/simd"


@dataclass(frozen=True)
class Setting:
    ranks: int = 2
    window_megabytes: int | None = None
    one_host: bool = True
    asan: bool = False
    variant: str | None = None


DEFAULT = "2 ranks"
SETTINGS = {
    DEFAULT: Setting(),
    "3 ranks": Setting(3),
    "3 ranks, HCCL_BUFFSIZE=1": Setting(3, 1),
    "3 hosts, HCCL_BUFFSIZE=1": Setting(3, 1, one_host=False),
    "2 ranks, --asan": Setting(asan=True),
    "3 ranks, HCCL_BUFFSIZE=1, --asan": Setting(3, 1, asan=True),
    "3 hosts, HCCL_BUFFSIZE=1, --asan": Setting(3, 1, one_host=False, asan=True),
}
# A process has AddressSanitizer from its start or never, so those runs get a judge of their own.
_ON_CPU = [name for name, each in SETTINGS.items() if each.asan == address_sanitizer.is_loaded()]
# Cases are too small for a pass to try its variants.
_VARIANTS = {
    f"2 ranks, {name} stores": Setting(variant=name)
    for name in ("prefetched", "streamed", "backward", "buffered")
    if DEFAULT in _ON_CPU
}
SETTINGS |= _VARIANTS
_SETTINGS_ON = {"sim": [DEFAULT, "3 ranks"], "cpu": _ON_CPU}

_SUMMING = ["matmul_all_reduce_add_rms_norm", "matmul_all_reduce", "matmul_reduce_scatter"]
_MULTIPLYING = ["matmul_all_reduce", "all_gather_matmul", "allto_allv_grouped_mat_mul"]
_PASSES = ["matmul_all_reduce_add_rms_norm", "all_gather_add"]
_TILED = ["tiled_matmul_all_reduce", "tiled_all_gather_matmul"]
_FUSED = ["add_all_reduce", "reduce_scatter_add"]
_WINDOW = ["window_dispatch", "window_combine"]
# The device, and the operators that use all of the file between them.
_SHARED = {
    "comm_ops/native/ascendc/fused_kernel.h": ("sim", _FUSED),
    "comm_ops/native/ascendc/fused_turns.h": ("sim", _FUSED),
    "experimental/mc2/tiled_matmul_common/tiled_matmul_kernel.h": ("sim", _TILED),
    "experimental/mc2/window_common/window_[!h]*.h": ("sim", _WINDOW),
    "comm_ops/native/cpu/matmul/product.*": ("cpu", _MULTIPLYING),
    "comm_ops/native/cpu/matmul/reduction.*": ("cpu", _SUMMING),
    "comm_ops/native/cpu/matmul/mailbox.*": ("cpu", [*_SUMMING[1:], "matmul_allto_all"]),
    **{f"{SIMD}/{name}": ("cpu", _PASSES) for name in ("passes.h", "portable.cpp", "avx2.cpp")},
    f"{SIMD}/store_loops.h": ("cpu", _PASSES),
    f"{SIMD}/loops.h": ("cpu", [*_PASSES, "all_gather_matmul"]),
}
_OWN = {
    "experimental/*/*/op_kernel/*": "sim",
    "experimental/*/*/op_cpu/*": "cpu",
    "comm_ops/operators/*/op_cpu/*": "cpu",
}


@dataclass(frozen=True)
class Run:
    op: str
    device: str
    setting: str = DEFAULT

    def __str__(self):
        return f"{self.op} on {self.device}, {self.setting}"


@functools.cache
def mutated_files():
    """The device and the operators of each, by its path from the root."""
    files = {path: users for pattern, users in _SHARED.items() for path in ROOT.glob(pattern)}
    for pattern, device in _OWN.items():
        files |= {path: (device, [path.parent.parent.name]) for path in ROOT.glob(pattern)}
    return {str(path.relative_to(ROOT)): files[path] for path in sorted(files)}


def runs_for(file):
    device, operators = mutated_files()[file]
    # Only combine reads what dispatch hands over.
    operators = _WINDOW if operators == _WINDOW[:1] else operators
    settings = (
        _SETTINGS_ON[device]
        if find_operator(operators[0]).communicates
        else _SETTINGS_ON[device][:1]
    )
    if file == f"{SIMD}/store_loops.h":
        settings = [*settings, *_VARIANTS]
    return [Run(op, device, setting) for setting in settings for op in operators]


def device_of(mutant):
    return mutated_files()[mutant.file][0]


@functools.cache
def all_mutants():
    found = (mutants_of(file, (ROOT / file).read_bytes()) for file in mutated_files())
    return {mutant.name: mutant for mutants in found for mutant in mutants}


def drawn(seed, share):
    """Each mutant draws its own lot, so that edits elsewhere do not change whether it is in."""
    lots = {name: hashlib.sha256(f"{seed}/{name}".encode()).digest()[:4] for name in all_mutants()}
    chosen = [name for name, lot in lots.items() if int.from_bytes(lot, "big") < share * 2**32]
    return [all_mutants()[name] for name in sorted(chosen, key=lots.get)]


@functools.cache
def has_avx2():
    return platform.machine() == "x86_64" and "avx2" in Path("/proc/cpuinfo").read_text().split()


def instruction_set_for(file):
    """A user's processor runs one, and so does each mutant."""
    return "avx2" if has_avx2() and file != f"{SIMD}/portable.cpp" else "portable"


def runs_here(mutant):
    return has_avx2() or mutant.file != f"{SIMD}/avx2.cpp"
