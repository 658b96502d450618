"""Calls a simulated operator through its two C functions, as a C++ program would."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from comm_ops.build.runtime import runtime_library
from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.devices.simulator import Simulator
from comm_ops.errors import CallRefused

Handle, Int = ctypes.c_void_p, ctypes.c_int64
_ACL_TYPES = {"float32": 0, "float16": 1, "int32": 3, "uint8": 4}


class Packed(NamedTuple):
    """A tensor of a type that numpy cannot hold. Strides count elements."""

    memory: np.ndarray
    acl_type: int
    shape: tuple
    strides: tuple


class Program:
    def __init__(self, operator, soc="ascend910b"):
        # A handle of its own, so that these result types do not reach other tests.
        self.acl = acl = ctypes.CDLL(str(runtime_library()))
        for function in (acl.aclCreateTensor, acl.aclCreateTensorList, acl.aclCreateIntArray):
            function.restype = Handle
        acl.aclGetRecentErrMsg.restype = ctypes.c_char_p
        acl.commOpsSetSoc(soc.encode(), 0)
        self.communicators = {}  # by name, a handle for each rank
        self.simulator = Simulator()
        self.simulator.configure(sanitize=True)
        self.built = build_sim_operator(operator, BuildSettings("sim", soc))
        self._library, self._name = ctypes.CDLL(str(self.built.library)), operator.aclnn_name

    def __call__(self, *arguments, device=0, variant=""):
        """Arrays are tensors, lists are tensor lists, and tuples are arrays of integers."""
        acl, stream, workspace = self.acl, Handle(), Handle()
        size, executor = ctypes.c_uint64(), Handle()
        self._check(acl.aclrtSetDevice(device))
        stage_one = self._library[f"{self._name}{variant}GetWorkspaceSize"]
        values = map(self.handle_of, arguments)
        self._check(stage_one(*values, ctypes.byref(size), ctypes.byref(executor)), "stage one")
        self._check(acl.aclrtCreateStream(ctypes.byref(stream)))
        self._check(acl.aclrtMalloc(ctypes.byref(workspace), Int(size.value + 1), 0))
        try:
            self._check(self._library[self._name](workspace, size, executor, stream), "stage two")
            self._check(acl.aclrtSynchronizeStream(stream))
        finally:
            acl.aclrtDestroyStream(stream)
            acl.aclrtFree(workspace)

    def on_devices(self, arguments_by_device):
        """One call, with a thread for each device. Gives each one's error message, or None."""

        def call(device):
            try:
                self(*arguments_by_device[device], device=device)
            except CallRefused as refusal:
                return str(refusal)
            return None

        with ThreadPoolExecutor(len(arguments_by_device)) as pool:
            return list(pool.map(call, range(len(arguments_by_device))))

    def new_group(self, stack, *devices):
        """The name of a communicator that lasts as long as the ExitStack."""
        count, name = len(devices), ctypes.create_string_buffer(128)
        handles = (Handle * count)()
        self._check(self.acl.HcclCommInitAll(count, (ctypes.c_int32 * count)(*devices), handles))
        for handle in handles:
            stack.callback(self.acl.HcclCommDestroy, Handle(handle))
        self._check(self.acl.HcclGetCommName(Handle(handles[0]), name))
        self.communicators[name.value.decode()] = [Handle(handle) for handle in handles]
        return name.value.decode()

    def _check(self, code, stage="a call"):
        if code:
            message = (self.acl.aclGetRecentErrMsg() or b"").decode()
            raise CallRefused(f"{stage} of {self._name}", code, message)

    def handle_of(self, value):
        if isinstance(value, Handle):
            return value
        if isinstance(value, np.ndarray):
            strides = tuple(stride // value.itemsize for stride in value.strides)
            value = Packed(value, _ACL_TYPES[value.dtype.name], value.shape, strides)
        if isinstance(value, Packed):
            shape, strides = _array(Int, value.shape), _array(Int, value.strides)
            data = None if value.memory is None else Handle(value.memory.ctypes.data)
            view = (*shape, value.acl_type, strides[0], Int(0))
            return Handle(self.acl.aclCreateTensor(*view, 2, *shape, data))
        if isinstance(value, list):
            tensors = [self.handle_of(each) for each in value]
            return Handle(self.acl.aclCreateTensorList(*_array(Handle, tensors)))
        if isinstance(value, tuple):
            return Handle(self.acl.aclCreateIntArray(*_array(Int, value)))
        if isinstance(value, str):
            return value.encode()
        return None if value is None else Int(value)


def _array(kind, values):
    return (kind * len(values))(*values), Int(len(values))
