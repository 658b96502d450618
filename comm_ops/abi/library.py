"""Typed C functions, looked up in CANN's libraries or in our runtime."""

import ctypes
from collections.abc import Sequence
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from comm_ops.abi.interrupts import InterruptCheck, interruption_behind
from comm_ops.errors import DeviceError, UsageError

CANN_LIBRARIES = ("libascendcl.so", "libnnopbase.so", "libhccl.so")

REPEATED_INITIALIZE = 100002
PARAM_INVALID = 161002
SYNC_TIMEOUT = 507046
ENGINE_FAILURE = 507056
PEER_FAILURE = 507057

FORMAT_ND = 2
HBM_MEMORY = 1
HOST_TO_DEVICE = 1
DEVICE_TO_HOST = 2
ROOT_INFO_BYTES = 4108
COMM_NAME_BYTES = 128

EngineCollective = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p, c_uint64, c_double)
StoringCollective = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint64, POINTER(c_int32))
UnevenCollective = ctypes.CFUNCTYPE(
    None, c_void_p, POINTER(c_uint64), c_void_p, POINTER(c_uint64), POINTER(c_int32)
)
PostNotice = ctypes.CFUNCTYPE(None, c_char_p)


class EngineFunctions(ctypes.Structure):
    """CommOpsEngine."""

    _fields_ = (
        ("all_gather", StoringCollective),
        ("all_to_all", StoringCollective),
        ("post_notice", PostNotice),
        ("allow_shared_memory", c_int32),
        ("timeout_seconds", c_double),
        ("timeout_setting", c_char_p),
    )


class CallNotes(ctypes.Structure):
    """CommOpsCallNotes."""

    _fields_ = (("call_number", c_uint64), ("place", c_uint64), ("thread", c_uint64))


_HANDLE = POINTER(c_void_p)
_DIMS = POINTER(c_int64)

# Each is the result type, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_int32, c_char_p),
    "aclFinalize": (c_int32,),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclrtGetSocName": (c_char_p,),
    "aclrtGetDeviceCount": (c_int32, POINTER(c_uint32)),
    "aclrtSetDevice": (c_int32, c_int32),
    "aclrtResetDevice": (c_int32, c_int32),
    "aclrtCreateStream": (c_int32, _HANDLE),
    "aclrtDestroyStream": (c_int32, c_void_p),
    "aclrtSynchronizeStreamWithTimeout": (c_int32, c_void_p, c_int32),
    "aclrtSynchronizeDevice": (c_int32,),
    "aclrtMalloc": (c_int32, _HANDLE, c_size_t, c_int32),
    "aclrtFree": (c_int32, c_void_p),
    "aclrtGetMemInfo": (c_int32, c_int32, POINTER(c_size_t), POINTER(c_size_t)),
    "aclrtMemcpy": (c_int32, c_void_p, c_size_t, c_void_p, c_size_t, c_int32),
    "aclrtMemset": (c_int32, c_void_p, c_size_t, c_int32, c_size_t),
    "aclCreateTensor": (
        *(c_void_p, _DIMS, c_uint64, c_int32, _DIMS, c_int64),
        *(c_int32, _DIMS, c_uint64, c_void_p),
    ),
    "aclDestroyTensor": (c_int32, c_void_p),
    "aclGetViewShape": (c_int32, c_void_p, POINTER(_DIMS), POINTER(c_uint64)),
    # C++'s delete[], with which the caller frees what aclGetViewShape gives.
    "_ZdaPv": (None, c_void_p),
    "aclCreateScalar": (c_void_p, c_char_p, c_int32),
    "aclDestroyScalar": (c_int32, c_void_p),
    "aclCreateScalarList": (c_void_p, _HANDLE, c_uint64),
    "aclDestroyScalarList": (c_int32, c_void_p),
    "aclCreateIntArray": (c_void_p, _DIMS, c_uint64),
    "aclDestroyIntArray": (c_int32, c_void_p),
    "aclCreateFloatArray": (c_void_p, POINTER(ctypes.c_float), c_uint64),
    "aclDestroyFloatArray": (c_int32, c_void_p),
    "aclCreateBoolArray": (c_void_p, POINTER(ctypes.c_bool), c_uint64),
    "aclDestroyBoolArray": (c_int32, c_void_p),
    "aclCreateTensorList": (c_void_p, _HANDLE, c_uint64),
    "aclDestroyTensorList": (c_int32, c_void_p),
    "aclSetAclOpExecutorRepeatable": (c_int32, c_void_p),
    "aclDestroyAclOpExecutor": (c_int32, c_void_p),
    "HcclGetRootInfo": (c_int32, c_void_p),
    "HcclCommInitRootInfo": (c_int32, c_uint32, c_void_p, c_uint32, _HANDLE),
    "HcclGetCommName": (c_int32, c_void_p, c_char_p),
    "HcclCommDestroy": (c_int32, c_void_p),
    "HcclAllGather": (c_int32, c_void_p, c_void_p, c_uint64, c_int32, c_void_p, c_void_p),
    "HcclAlltoAll": (c_int32, *(c_void_p, c_uint64, c_int32) * 2, c_void_p, c_void_p),
    # Only our runtime has the rest: comm_ops/extensions.h.
    "commOpsSetSimulation": (None, c_int32),
    "commOpsSetSoc": (c_int32, c_char_p, c_uint32),
    "commOpsSetTimeout": (c_int32, c_double),
    "commOpsCommInitEngine": (
        *(c_int32, c_uint32, c_uint32),
        *(EngineCollective, EngineCollective, c_int32, _HANDLE),
    ),
    "commOpsCommSharesMemory": (c_int32, c_void_p),
    "commOpsCommSetCallNumber": (c_int32, c_void_p, c_uint64),
    "commOpsRecordError": (None, c_char_p),
    "commOpsProgress": (c_uint64,),
    "commOpsStatus": (c_char_p,),
    "commOpsPrepareCall": (
        *(c_int32, c_void_p, c_void_p, POINTER(c_uint64), c_uint32, POINTER(c_double), c_uint32),
        *(_HANDLE, c_uint32, c_void_p, _HANDLE),
    ),
    "commOpsRunCall": (c_int32, c_void_p, c_void_p),
    "commOpsDestroyCall": (None, c_void_p),
    # comm_ops/pass_settings.h
    "commOpsInstructionSets": (c_char_p,),
    "commOpsInstructionSet": (c_char_p,),
    "commOpsSetInstructionSet": (c_int32, c_char_p),
    "commOpsPassVariants": (c_char_p,),
    "commOpsForcePassVariant": (c_int32, c_char_p),
    "commOpsPassChoices": (c_char_p,),
    "commOpsForgetPassChoices": (None,),
    "commOpsUseThreadPool": (None, c_void_p),
    "commOpsPassThreads": (c_uint32,),
    # comm_ops/group_control.h
    "commOpsCommRefuse": (c_int32, c_void_p, c_char_p),
    "commOpsCommReject": (c_int32, c_void_p, c_char_p, c_char_p),
    "commOpsCommCountRefusals": (c_int32, c_void_p, c_int32),
    "commOpsCommAbort": (c_int32, c_void_p, c_char_p),
    "commOpsCommGetNotes": (c_int32, c_void_p, _HANDLE),
    "commOpsCommSetTimeout": (c_int32, c_void_p, c_double, c_char_p),
    "commOpsSetInterruptCheck": (None, InterruptCheck),
    "commOpsCommJoin": (c_int32, c_uint32, c_uint32, POINTER(EngineFunctions), _HANDLE),
    "commOpsCommSetUnevenAllToAll": (c_int32, c_void_p, UnevenCollective),
    "commOpsEnginePoll": (c_int32, c_char_p),
}


class Acl:
    """`acl.aclrtFree(p)` returns the status; `acl.call("aclrtFree", p)` raises on it."""

    def __init__(self, libraries: Sequence[ctypes.CDLL]) -> None:
        self.libraries = libraries

    def __getattr__(self, name: str) -> Any:
        if name not in _PROTOTYPES:
            raise AttributeError(name)
        library = next((each for each in self.libraries if hasattr(each, name)), None)
        if library is None:
            paths = ", ".join(str(each._name) for each in self.libraries)
            raise UsageError(f"none of {paths} has {name} (try `comm-ops doctor`)")
        function = library[name]
        function.restype, *parameters = _PROTOTYPES[name]
        function.argtypes = parameters
        setattr(self, name, function)
        return function

    @property
    def is_ours(self) -> bool:
        return hasattr(self.libraries[0], "commOpsStatus")

    def call(self, name: str, *arguments: Any) -> None:
        code = getattr(self, name)(*arguments)
        if code:
            error = DeviceError(name, code, self.recent_error())
            raise interruption_behind(error) or error

    def new_handle(self, name: str, *arguments: Any) -> int:
        """Call a function whose last parameter receives a handle."""
        handle = c_void_p()
        self.call(name, *arguments, ctypes.byref(handle))
        return handle.value or 0

    def recent_error(self) -> str:
        return (self.aclGetRecentErrMsg() or b"").decode(errors="replace").strip()
