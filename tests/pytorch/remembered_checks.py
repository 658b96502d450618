"""Run on two ranks: which calls the extension repeats, and which it must leave to Python."""

import contextlib
import ctypes
import gc
import os
import sys
import tempfile
import threading
import weakref
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.autograd import forward_ad
from torch.distributed.device_mesh import DeviceMesh
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import comm_ops
from comm_ops.pytorch import eager, plans, routing
from comm_ops.pytorch.connection import ALIASES, connection_of

add, product = comm_ops.all_gather_add, comm_ops.matmul_all_reduce


def sum_tensors(value=1.0):
    return torch.full((2, 4), value), torch.ones(4, 4), torch.zeros(4, 4), torch.zeros(4, 4)


def never(module, name):
    return mock.patch.object(module, name, side_effect=AssertionError(f"it reached {name}"))


def check_every_spelling_of_a_call_is_repeated():
    world = dist.group.WORLD
    mesh = DeviceMesh.from_group(world, "cpu")
    spellings = [
        lambda a, b, c, g: add(a, b),
        lambda a, b, c, g: add(b=b, a=a, out=None),
        lambda a, b, c, g: add(a, b, out=(c, g)),
        lambda a, b, c, g: add(a, b, world, [c, g]),
        lambda a, b, c, g: add(a, b, group=world.group_name),
        lambda a, b, c, g: add(a, b, group=mesh, out=(c, g)),
        lambda a, b, c, g: add(a, torch.nn.Parameter(b, requires_grad=False)),
    ]
    for call in spellings:
        call(*sum_tensors())
    with never(routing, "new_call"):
        for value, call in enumerate(spellings):
            total, gathered = result = call(*sum_tensors(float(value)))
            assert type(result) is tuple and total.eq(value + 1).all() and gathered.eq(value).all()


def check_the_layers_of_a_decoding_model_are_repeated():
    layers = [torch.nn.Linear(width, 3) for width in (4, 8) * 40]

    def run(layer):
        x = torch.randn(1, 1, layer.in_features)
        y = product(x, layer.weight.t(), layer.bias, all_reduce_backward="identity")
        dist.all_reduce(expected := layer(x))
        torch.testing.assert_close(y, expected)
        assert not y.requires_grad and y.is_inference() == torch.is_inference_mode_enabled()

    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            run(layers[0]), run(layers[1])
            with never(routing, "new_call"):
                for layer in layers:
                    run(layer)


def check_torch_ops_and_autograd_check_a_call_once():
    def run(value):
        x, weight = torch.full((2, 5), value), torch.ones(5, 3)
        assert torch.ops.comm_ops.matmul_all_reduce(x, weight, None).eq(10 * value).all()
        product(x, weight.requires_grad_()).sum().backward()
        assert weight.grad.eq(4 * value).all()

    run(1.0)
    with never(eager, "CheckedCall"):
        run(2.0)


def check_a_repeated_call_still_refuses_what_is_wrong():
    a, b, c, g = sum_tensors()
    both, shrunk = torch.zeros(31), torch.ones(4, 4)
    shrunk.untyped_storage().resize_(shrunk.nbytes - 1)
    add(a, b, out=(c, g))
    mistakes = {
        "b has dtype int32": (a, b.int(), (c, g)),
        "b has shape": (a, b.view(2, 8), (c, g)),
        "storage of b was freed or shrunk": (a, shrunk, (c, g)),
        r"out \(c\) must be contiguous": (a, b, (c.T, g)),
        r"overlaps out \(c\)": (a, b, (both[:16].view(4, 4), both[15:].view(4, 4))),
        r"out \(gather_out\) overlaps a": (g[2:], b, (c, g)),
        "b requires a gradient": (a, b.clone().requires_grad_(), (c, g)),
        "out requires a gradient": (a, b, (c, g.clone().requires_grad_())),
        "b is on device meta": (a, b.to("meta"), (c, g)),
        "out must hold 2": (a, b, (c, g, g)),
    }
    for message, (first, second, out) in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=message):
            add(first, second, out=out)
    product(b, b)
    for wrong in ("mean", None, ["sum"]):
        with pytest.raises(ValueError, match="all_reduce_backward must be"):
            product(b, b, all_reduce_backward=wrong)
    for arguments, keywords in (((a, b), {"a": a}), ((a, b, None, None, "sum"), {})):
        with pytest.raises(TypeError, match="argument"):
            add(*arguments, **keywords)


def check_attributes_tell_calls_apart():
    x, weight, gamma = torch.ones(1, 1, 2), torch.full((2, 2), 0.125), torch.ones(2)
    for epsilon in (0.25, 0.75, 0.25):
        _, normed = comm_ops.matmul_all_reduce_add_rms_norm(
            x, weight, None, 0 * x, gamma, epsilon=epsilon
        )
        torch.testing.assert_close(normed, x * 0.5 / (0.25 + epsilon) ** 0.5)


def kept_c_error():
    """Newer torch keeps the last error of its C functions, where older torch prints it."""
    what = getattr(ctypes.CDLL(torch._C.__file__), "torch_exception_get_what", None)
    return what and ctypes.cast(what, ctypes.CFUNCTYPE(ctypes.c_char_p))()


def check_tensors_without_strides_are_refused_quietly():
    a, b, _, _ = sum_tensors()
    add(a, b)
    odd = b.to_sparse(), torch.nested.nested_tensor([*b]), b.to_mkldnn()
    kept, earlier = os.dup(2), kept_c_error()
    with tempfile.TemporaryFile() as printed, contextlib.ExitStack() as stack:
        stack.callback(os.close, kept)
        stack.callback(os.dup2, kept, 2)
        os.dup2(printed.fileno(), 2)
        for tensor in odd:
            with pytest.raises(TypeError, match="b must be a dense tensor"):
                add(a, tensor)
        assert printed.tell() == 0 and kept_c_error() == earlier


def check_a_repeated_call_counts_as_a_write():
    a, b, c, g = sum_tensors()
    add(a, b, out=(c, g))
    before = [each._version for each in (a, b, c, g)]
    add(a, b, out=(c, g))
    assert [each._version - n for each, n in zip((a, b, c, g), before, strict=True)] == [0, 0, 1, 1]


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.names.append(str(function))
        return function(*arguments, **keywords or {})


class Marked(torch.Tensor):
    pass


def check_torch_still_sees_a_known_call_when_it_must():
    x, weight = torch.ones(1, 6), torch.ones(6, 6)
    product(x, weight)
    with Recording() as mode:
        product(x, weight)
    assert "comm_ops.matmul_all_reduce.default" in mode.names
    assert type(product(x.as_subclass(Marked), weight)) is Marked
    assert product(x, weight.clone().requires_grad_()).grad_fn is not None
    with forward_ad.dual_level():
        dual = product(forward_ad.make_dual(x, 2 * x), weight)
        assert forward_ad.unpack_dual(dual).tangent.eq(24).all()
    with torch.device("meta"):
        assert product(x, weight).eq(12).all()


def check_a_plan_that_ran_under_a_mode_is_not_traced():
    x = torch.ones(1, 6)
    launch = comm_ops.plan("matmul_all_reduce", x, torch.ones(6, 6))
    with Recording():
        launch(), launch()
    with pytest.raises(NotImplementedError, match="cannot be traced"):
        make_fx(lambda x: launch())(x)


def check_autocast_and_its_dtype_tell_calls_apart():
    for given in (torch.float32, torch.bfloat16, torch.float16):
        x, weight = torch.ones(1, 7, dtype=given), torch.ones(7, 2, dtype=given)
        for wanted in (None, torch.bfloat16, torch.float16) * 2:
            with torch.autocast("cpu", wanted, enabled=wanted is not None):
                y = product(x, weight)
            assert y.dtype == (wanted or given) and y.eq(14).all()


def check_a_frame_that_torch_compile_gives_up_on_can_call():
    def given_up(a, b):
        for _ in range(2):
            torch._dynamo.graph_break()
            total = add(a, b)[0] + launch()[0]
        return total

    a, b, _, _ = sum_tensors(3.0)
    launch = comm_ops.plan("all_gather_add", a, b)
    given_up(a, b)
    assert torch.compile(given_up, backend="eager")(a, b).eq(8).all()
    torch.compiler.reset()


def check_a_plan_holds_the_lock_while_it_waits():
    launch = comm_ops.plan("all_gather_add", *sum_tensors()[:2])
    launch()
    lock, gate = connection_of(None).lock, dist.new_group()

    def let_the_peer_come():
        # It runs at all only because the launch has released the GIL.
        while "unlocked" in repr(lock):
            threading.Event().wait(0.01)
        dist.barrier(gate)

    with never(plans._Plan, "launch"):
        if dist.get_rank() == 0:
            (thread := threading.Thread(target=let_the_peer_come)).start()
            launch()
            thread.join()
        else:
            dist.barrier(gate)
            launch()
    dist.destroy_process_group(gate)


def check_a_mesh_or_a_name_keeps_no_group_alive():
    group, (a, b, _, _) = dist.new_group(), sum_tensors()
    mesh, name, before = DeviceMesh.from_group(group, "cpu"), group.group_name, {*ALIASES}
    for meant in (mesh, name) * 2:
        add(a, b, meant)
    assert {*ALIASES} - before == {id(mesh), name}
    dist.destroy_process_group(group)
    assert {*ALIASES} <= before
    for meant in (mesh, name, group):
        with pytest.raises(ValueError, match=r"destroyed|no process group"):
            add(a, b, meant)
    references = weakref.ref(group), weakref.ref(mesh)
    del group, mesh, meant
    gc.collect()
    assert [each() for each in references] == [None, None]


def check_repeated_calls_leak_nothing():
    a, b, c, g = sum_tensors()
    x, ids = torch.ones(2, 8).half(), torch.tensor([[0, 3]] * 2).int()
    launch = comm_ops.plan("all_gather_add", a, b)
    parameter = torch.nn.Parameter(b)

    def run(count):
        for _ in range(count):
            add(a, b), add(a, b=b, group=dist.group.WORLD, out=[c, g]), launch()
            comm_ops.moe_distribute_dispatch_v2(x, ids, moe_expert_num=4, global_bs=1000)
            with torch.no_grad():
                product(b, parameter, out=c)
        gc.collect()
        held = a, b, c, g, x, parameter, dist.group.WORLD, connection_of(None), None, True, False
        return [sys.getallocatedblocks(), *map(sys.getrefcount, held)]

    before, after = run(3), run(300)
    assert all(abs(late - early) < 100 for early, late in zip(before, after, strict=True)), after
    output = weakref.ref(add(a, b)[0])
    assert output() is None
