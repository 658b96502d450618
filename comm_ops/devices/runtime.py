"""Loading our own runtime, which serves `cpu` and `sim`."""

import ctypes
import functools
from pathlib import Path

from comm_ops.abi.interrupts import CHECK
from comm_ops.abi.library import Acl
from comm_ops.build.runtime import runtime_library
from comm_ops.devices.cann import initialise
from comm_ops.devices.debugger_gate import under_debugger
from comm_ops.errors import UsageError


@functools.cache
def load_runtime() -> Acl:
    # Both export the same names, so an operator could bind half to each.
    if b"/libascendcl.so" in Path("/proc/self/maps").read_bytes():
        raise UsageError(
            "CANN's runtime is loaded in this process, so the cpu and sim devices cannot be. "
            "Set TORCH_DEVICE_BACKEND_AUTOLOAD=0 and do not import torch_npu"
        )
    acl = Acl([ctypes.CDLL(str(runtime_library()))])
    if acl.commOpsInstructionSet() is None or acl.commOpsForcePassVariant(None):
        raise UsageError(acl.recent_error())
    initialise(acl)
    acl.commOpsSetInterruptCheck(CHECK)
    if under_debugger():
        acl.call("commOpsSetTimeout", 0)
    return acl
