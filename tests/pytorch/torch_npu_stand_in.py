"""Drives the NPU glue against a stand-in for torch_npu, and prints the order of its calls.

The stand-in has torch_npu's task queue: torch's work stays pending until the stream handle is read.
Tensors are host memory, and CANN is our runtime under CANN's names. No card is involved.
"""

import contextlib
import ctypes
import functools
import gc
import json
import sys
import weakref
from types import SimpleNamespace
from unittest import mock

import torch
import torch.distributed as dist

import comm_ops
from comm_ops.build.compiler import NoCompiler
from comm_ops.control.network import host_identity
from comm_ops.declaration import find_operator
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import CallRefused
from comm_ops.pytorch import checks, eager, extension, kernels
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.npu import NpuLauncher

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
    handles = (acl.new_handle("aclrtCreateStream"), acl.new_handle("aclrtCreateStream"))
    current = 0

    @property
    def npu_stream(self):
        calls.append("read the stream")
        while task_queue:
            task_queue.pop(0)()
        return self.handles[self.current]


def get_hccl_comm_name(rank):
    calls.append(f"name the communicator of rank {rank}")
    return communicator_name()


@functools.cache
def communicator_name():
    root, name = ctypes.create_string_buffer(4108), ctypes.create_string_buffer(128)
    acl.call("HcclGetRootInfo", root)
    acl.call("HcclGetCommName", acl.new_handle("HcclCommInitRootInfo", 1, root, 0), name)
    return name.value.decode()


def stage_one(*arguments, real=library.first):
    calls.append("stage one")
    names.extend(each.decode() for each in arguments if isinstance(each, bytes))
    return real(*arguments)


def stage_two(*arguments, real=library.second):
    calls.append("stage two")
    streams.append(Stream.handles.index(arguments[-1]))
    return real(*arguments)


def workspace(*shape, real=torch.empty, **keywords):
    calls.extend(["allocate the workspace"] * (keywords.get("dtype") == torch.uint8))
    return real(*shape, **keywords)


dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
group, hccl = dist.new_group(), SimpleNamespace(get_hccl_comm_name=get_hccl_comm_name)
names, streams, formats = [], [], {}
torch.npu.device = recorded("select the device", contextlib.nullcontext)
torch.npu.current_stream = Stream
sys.modules["torch_npu"] = SimpleNamespace(get_npu_format=lambda tensor: formats.get(tensor, 2))
torch.empty, library.first, library.second = workspace, stage_one, stage_two
checks.kernel_and_soc = lambda operator, device: ("npu", "ascend910b")
eager.CheckedCall = recorded("check the call", eager.CheckedCall)


def new_tensors(offset=1):
    return {name: torch.zeros(offset + 2, 4)[offset:] for name in ("a", "b", "c", "gather_out")}


def on_the_card(work):
    """What ran, and the sum of `c`, or else the error."""
    calls.clear()
    try:
        with mock.patch.object(dist.ProcessGroup, "_get_backend", return_value=hccl):
            c, _ = work() or (torch.zeros(1), None)
    except (ValueError, RuntimeError, CallRefused) as error:
        return {"ran": list(calls), "error": str(error)}
    acl.call("aclrtSynchronizeStreamWithTimeout", Stream.handles[Stream.current], -1)
    return {"ran": list(calls), "sum": float(c.sum()), "stream": streams[-1]}


def call(tensors, value=0.0, function=comm_ops.all_gather_add):
    a, b, *out = tensors.values()
    task_queue.append(lambda: a.fill_(value))
    return on_the_card(lambda: function(a, b, group=group, out=out or None))


tensors = new_tensors()
seen = {"built for": finder.call_args.kwargs["soc"]}
seen["first"], seen["second"] = call(tensors, 1.0), call(tensors, 2.0)
seen["other addresses"] = call(new_tensors(offset=3), 3.0)
inputs = {name: tensors[name] for name in "ab"}
seen["first without out"], seen["without out"] = call(inputs, 4.0), call(inputs, 5.0)
Stream.current = 1
seen["other stream"] = call(tensors, 6.0)
with mock.patch.object(hccl, "get_hccl_comm_name", return_value="made again"):
    call(tensors)
seen["names"] = list(names)
seen["other shape"] = call({name: torch.zeros(1, 4) for name in tensors}, 8.0)
seen["overlap"] = call(tensors | {"c": tensors["b"].view(2, 4)})

seen["formats"] = {}
for name, number in (("b", 29), ("c", 29), ("a", 3), ("a", 50), ("a", 0), ("a", 30)):
    formats = {tensors[name]: number}
    seen["formats"][f"{name} {number}"] = call(tensors)
formats = {}


def create_tensor(view, axes, *others, real=acl.aclCreateTensor):
    storage, storage_axes = others[4:6]
    shapes.append([view[:axes], storage[:storage_axes]])
    return real(view, axes, *others)


shapes, x1, x2 = [], torch.ones(2, 3, 256).half(), torch.ones(256, 4).half()
# The stand-in has no built-in operators, so our CPU kernel serves as CANN's.
operator = find_operator("all_gather_matmul")
built_in = OperatorLibrary(acl, operator, kernels.find_provider(operator, "cpu"))
with (
    mock.patch.object(eager, "library_for", return_value=built_in),
    mock.patch.object(acl, "aclCreateTensor", create_tensor),
):
    seen["leading axes"] = on_the_card(lambda: comm_ops.all_gather_matmul(x1, x2, group=group))
seen["leading axes"]["views and storages"] = shapes


def grouped(*counts):
    """Each row gives 16 times its expert's number."""
    x, weight = torch.ones(sum(counts), 4), torch.ones(2, 4, 4) * torch.tensor([[[1.0]], [[2.0]]])
    # torch_npu reuses memory in the stream's order, but the host's allocator does so at once.
    grouped.inputs = x.half(), weight.half()
    return comm_ops.allto_allv_grouped_mat_mul(
        *grouped.inputs, send_counts=counts, recv_counts=list(counts), group=group
    )[:2]


operator = find_operator("allto_allv_grouped_mat_mul")
built_in = OperatorLibrary(acl, operator, kernels.find_provider(operator, "cpu"))
with mock.patch.object(eager, "library_for", return_value=built_in):
    all_counts = [(1, 2), (2, 1), (5, 3), (-1, 4)]
    seen["counts"] = [on_the_card(functools.partial(grouped, *each)) for each in all_counts]

launch = comm_ops.plan("all_gather_add", *inputs.values(), group=group)
seen["plan"] = [on_the_card(launch) for _ in range(2)]
dist.destroy_process_group(group)
seen["destroyed"] = [call(tensors), on_the_card(launch)]
reference, group, launch = weakref.ref(group), None, None
gc.collect()
seen["group is freed"] = reference() is None


def launch_with_peer_on(host):
    """As rank 0 of two. Its peer has left its host in the group's store."""
    store, pair = dist.HashStore(), dist.ProcessGroup(0, 2)
    store.set("comm_ops/host/1", host)
    dist.distributed_c10d._world.pg_map[pair] = ("hccl", store)
    launcher = NpuLauncher(library, [pair], torch.device("cpu"), tensors, {})
    launcher.launch(tuple(tensors.values()))


with (
    mock.patch.object(extension, "extension_library", side_effect=NoCompiler("none")),
    mock.patch.object(extension, "extension", extension.extension.__wrapped__),
):
    group = dist.new_group()
    seen["no compiler"] = [call(tensors, value) for value in (1.0, 2.0)]

hosts = (host_identity(), "elsewhere")
seen["hosts"] = [on_the_card(functools.partial(launch_with_peer_on, host)) for host in hosts]
print(json.dumps(seen))
