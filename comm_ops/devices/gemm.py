"""Hands torch's matrix product to the CPU kernels, as the C functions of native gemm.h."""

import ctypes
import functools
import re
from pathlib import Path

from comm_ops.devices.libtorch import address_of, libtorch
from comm_ops.errors import UsageError

DECLINED = -1
# The processor features with which torch multiplies a 16-bit dtype faster than float32. Without
# them it is tens of times slower, so the kernels widen instead.
_FAST_WITH = {"float16": {"amx_fp16"}, "bfloat16": {"avx512_bf16", "amx_bf16", "bf16"}}


class TorchFunctions(ctypes.Structure):
    _fields_ = (
        ("from_blob", ctypes.c_void_p),
        ("delete_tensor", ctypes.c_void_p),
        ("data_pointer", ctypes.c_void_p),
        ("mm", ctypes.c_void_p),
        ("addmm", ctypes.c_void_p),
        ("linear", ctypes.c_void_p),
        ("cpu", ctypes.c_int32),
        ("float32", ctypes.c_int32),
        ("float16", ctypes.c_int32),
        ("bfloat16", ctypes.c_int32),
    )


@functools.cache
def register_gemm(runtime: ctypes.CDLL) -> None:
    """Imports torch."""
    runtime.commOpsUseTorchGemm(ctypes.byref(torch_functions(_cpuinfo())))


def torch_functions(cpuinfo: str) -> TorchFunctions:
    """The fastest of torch's products on the processor that this /proc/cpuinfo describes."""
    try:
        import torch
    except (ImportError, RuntimeError) as error:
        raise UsageError(
            f"the CPU matmul kernels use torch's GEMM, but torch does not import: {error}. "
            "Run `comm-ops doctor`."
        ) from None

    def address(name: str) -> int | None:
        return address_of(f"aoti_torch_{name}")

    words = set(re.findall(r"\w+", cpuinfo))
    has_onednn = torch.backends.mkldnn.is_available()
    fast = {name for name, features in _FAST_WITH.items() if has_onednn and words & features}
    # MKL, which is behind mm, leaves AMD's AVX-512 unused; oneDNN is twice as fast there.
    prefers_onednn = {"AuthenticAMD", "avx512f"} <= words
    return TorchFunctions(
        from_blob=address("create_tensor_from_blob"),
        delete_tensor=address("delete_tensor_object"),
        data_pointer=address("get_data_ptr"),
        mm=address("cpu_mm_out"),
        addmm=address("cpu_addmm_out"),
        linear=address("cpu__linear_pointwise") if prefers_onednn and has_onednn else None,
        cpu=libtorch().aoti_torch_device_type_cpu(),
        float32=libtorch().aoti_torch_dtype_float32(),
        float16=libtorch().aoti_torch_dtype_float16() if "float16" in fast else DECLINED,
        bfloat16=libtorch().aoti_torch_dtype_bfloat16() if "bfloat16" in fast else DECLINED,
    )


def _cpuinfo() -> str:
    try:
        with Path("/proc/cpuinfo").open(errors="replace") as file:
            return file.read(1 << 14)  # the first processor is enough
    except OSError:
        return ""
