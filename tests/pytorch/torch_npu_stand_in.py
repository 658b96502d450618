"""Drives the NPU glue against a stand-in for torch_npu, and prints the order of its calls.

The stand-in has torch_npu's task queue: torch's work stays pending until the stream handle is read.
Tensors are host memory, and CANN is our runtime under CANN's names. No card is involved.
"""

import contextlib
import ctypes
import functools
import json
import sys
from types import SimpleNamespace
from unittest import mock

import torch
import torch.distributed as dist

from comm_ops.control.network import host_identity
from comm_ops.declaration import find_operator
from comm_ops.errors import CallRefused
from comm_ops.pytorch import kernels
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.npu import launch_on_npu

calls, task_queue = [], []
torch.npu = SimpleNamespace(get_device_name=lambda: "Ascend910_9391")
with (
    mock.patch.object(kernels, "find_provider", side_effect=LookupError) as finder,
    contextlib.suppress(LookupError),
):
    library_for(find_operator("abs"), "npu", choice())
torch.npu = SimpleNamespace(get_device_name=lambda: "Ascend910B3")
library = library_for(find_operator("all_gather_add"), "npu", choice())
acl = library.acl
acl.call("aclrtSetDevice", 0)


def recorded(name, function):
    def call(*arguments, **keywords):
        calls.append(name)
        return function(*arguments, **keywords)

    return call


class Stream:
    handle = acl.new_handle("aclrtCreateStream")

    @property
    def npu_stream(self):
        calls.append("read the stream")
        while task_queue:
            task_queue.pop(0)()
        return self.handle


def get_hccl_comm_name(rank):
    calls.append(f"name the communicator of rank {rank}")
    return communicator_name()


@functools.cache
def communicator_name():
    root, name = ctypes.create_string_buffer(4108), ctypes.create_string_buffer(128)
    acl.call("HcclGetRootInfo", root)
    acl.call("HcclGetCommName", acl.new_handle("HcclCommInitRootInfo", 1, root, 0), name)
    return name.value.decode()


dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
hccl = SimpleNamespace(get_hccl_comm_name=get_hccl_comm_name)
group = SimpleNamespace(size=lambda: 1, _get_backend=lambda device: hccl)
tensors = {name: torch.zeros(3, 4)[1:] for name in ("a", "b", "c", "gather_out")}

torch.npu = SimpleNamespace(
    device=recorded("select the device", contextlib.nullcontext), current_stream=Stream
)
formats = {}
sys.modules["torch_npu"] = SimpleNamespace(get_npu_format=lambda tensor: formats.get(tensor, 2))
torch.empty = recorded("allocate the workspace", torch.empty)
library.first = recorded("stage one", library.first)
library.second = recorded("stage two", library.second)

sums = []
for value in (1.0, 2.0):
    task_queue.append(lambda value=value: tensors["a"].fill_(value))
    launch_on_npu(library, group, tensors, {})
    acl.call("aclrtSynchronizeStreamWithTimeout", Stream.handle, -1)
    sums.append(float(tensors["c"].sum()))
seen = {"calls": list(calls), "sums": sums, "built for": finder.call_args.kwargs["soc"]}


def refusal(group):
    """Why the call is refused, or None if it reaches stage one."""
    calls.clear()
    try:
        launch_on_npu(library, group, tensors, {})
    except (ValueError, CallRefused) as error:
        return None if "stage one" in calls else str(error)
    acl.call("aclrtSynchronizeStreamWithTimeout", Stream.handle, -1)
    return None


seen["formats"] = {}
for name, number in (("b", 29), ("c", 29), ("a", 3), ("a", 50), ("a", 0), ("a", 30)):
    formats = {tensors[name]: number}
    seen["formats"][f"{name} {number}"] = refusal(group)
formats = {}


def pair_with(host):
    """Rank 0 of two. Its peer has left its host in the group's store."""
    store = dist.HashStore()
    store.set("comm_ops/host/1", host)
    pair = Pair(0, 2)
    dist.distributed_c10d._world.pg_map[pair] = ("hccl", store)
    return pair


class Pair(dist.ProcessGroup):
    def _get_backend(self, device):
        return hccl


seen["hosts"] = [refusal(pair_with(host)) for host in (host_identity(), "elsewhere")]
print(json.dumps(seen))
