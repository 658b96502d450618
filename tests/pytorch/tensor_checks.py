"""Run on two ranks: tensors that are not what their memory says, plans, forks and tracers."""

import os
import warnings
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import comm_ops

comm_ops.load_project(Path(__file__).parents[1] / "build/cpu_project")


def full(value, shape=(1, 1)):
    return torch.full(shape, float(value))


def negative_view(value, shape=(1, 1)):
    return full(-value, shape)._neg_view()


def check_lazy_inputs_give_their_values():
    for function in (comm_ops.matmul_all_reduce, torch.ops.comm_ops.matmul_all_reduce):
        # After a plain call of the same shapes, which is remembered.
        inputs = {
            2: full(1),
            6: negative_view(3),
            -8: torch.complex(full(0), full(4)).conj().imag,
            0: torch._efficientzerotensor(1, 1),
            10: torch._lazy_clone(full(5)),
            24: functional.all_reduce(full(6), "sum", dist.group.WORLD),
        }
        for wanted, x in inputs.items():
            assert function(x, full(1), None).item() == function(full(1), x, None).item() == wanted
        both = function(full(1), TwoTensor(full(2), full(3)), None)
        assert (both.a.item(), both.b.item()) == (4, 6)
        same = full(3)
        assert [function(same, same, None).item() for _ in range(2)] == [18, 18]
        assert function(same, negative_view(2), None).item() == 12


def check_a_lazy_out_gets_the_values():
    x = full(3)
    original = full(7)
    for out in (full(0), negative_view(0), torch._lazy_clone(original)):
        assert comm_ops.matmul_all_reduce(x, full(1), out=out) is out and out.item() == 6
    assert original.item() == 7
    pair = comm_ops.matmul_all_reduce(x, full(1), out=TwoTensor(full(0), full(0)))
    assert (pair.a.item(), pair.b.item()) == (6, 6)
    with pytest.raises(RuntimeError, match="ZeroTensors are immutable"):
        comm_ops.matmul_all_reduce(x, full(1), out=torch._efficientzerotensor(1, 1))


def check_other_forms_take_lazy_inputs_or_name_them():
    total = torch.zeros(4)
    (y,) = comm_ops.accumulate([negative_view(3, (1, 4))], total)
    assert y.tolist() == [[6] * 4] and total.tolist() == [3] * 4
    ones = torch.ones(1, 4)
    mistakes = {
        "total is a negative view": lambda: comm_ops.accumulate([ones], total._neg_view()),
        r"out \(ys\[0\]\) is a negative": lambda: comm_ops.accumulate(
            [ones], total, out=[negative_view(0, (1, 4))]
        ),
        "is a TwoTensor": lambda: comm_ops.accumulate([TwoTensor(ones, ones + 1)], total),
        "torch.func": lambda: torch.vmap(lambda x: comm_ops.accumulate([x], total))(ones[None]),
        "x1 is a negative view": lambda: comm_ops.plan(
            "matmul_all_reduce", negative_view(1), full(1)
        ),
        r"out \(output\) is a negative": lambda: comm_ops.plan(
            "matmul_all_reduce", full(1), full(1), out=negative_view(1)
        ),
    }
    for message, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()


def check_a_freed_storage_is_named():
    flat = torch.ones(2048)
    x, weight = torch.ones(1, 2), flat[-4:].view(2, 2)
    launch = comm_ops.plan("matmul_all_reduce", x, weight)
    assert launch().tolist() == comm_ops.matmul_all_reduce(x, weight).tolist() == [[4, 4]]
    flat.untyped_storage().resize_(0)
    for call in (launch, lambda: comm_ops.matmul_all_reduce(x, weight)):
        with pytest.raises(ValueError, match="storage of x2 was freed"):
            call()
    flat.untyped_storage().resize_(flat.nbytes)
    flat.fill_(2)
    assert launch().tolist() == [[8, 8]]


def check_a_plan_follows_its_tensors():
    changes = [
        lambda t: t.share_memory_(),
        lambda t: setattr(t, "data", t.clone()),
        lambda t: t.set_(t.clone()),
        lambda t: t.resize_(4096).resize_(2, 2),
        lambda t: torch.utils.swap_tensors(t, t.clone()),
        lambda t: t.set_(torch.zeros(8).untyped_storage(), 4, (2, 2)),
    ]
    values = torch.tensor([[1.0, 2], [3, 4]])
    for change in changes:
        x, weight, out = torch.eye(2), torch.ones(2, 2), torch.zeros(2, 2)
        launch = comm_ops.plan("matmul_all_reduce", x, weight, out=out)
        for factor, tensor in enumerate((weight, out), 1):
            launch(), launch()
            change(tensor)
            weight.copy_(values * factor)
            assert launch() is out and torch.equal(out, 2 * factor * values)
    # The address stays the same.
    weight.data = weight.data.T
    assert torch.equal(launch(), 4 * values.T)
    earlier = torch._lazy_clone(out)
    x *= 2
    assert torch.equal(launch(), 8 * values.T) and torch.equal(earlier, 4 * values.T)
    x.resize_(1, 2)
    with pytest.raises(ValueError, match=r"x1 changed since this plan was made: out \(output\)"):
        launch()


def check_plans_of_many_axes_and_other_forms_follow_too():
    x = -torch.ones(2, 1, 1, 1, 1, 2)
    launch = comm_ops.plan("abs", x)
    launch()
    x.data = x * 3
    assert launch().eq(3).all()
    xs, total = [torch.ones(1, 4)], torch.zeros(4)
    launch = comm_ops.plan("accumulate", xs, total)
    xs[0].data = xs[0] * 2
    assert launch()[0].eq(4).all() and total.eq(2).all()


def check_a_plan_refuses_an_output_that_has_joined_a_graph():
    launch = comm_ops.plan("matmul_all_reduce", full(1), full(1))
    weight = full(1).requires_grad_()
    launch()
    launch().add_(weight)
    with pytest.raises(ValueError, match="out requires a gradient"):
        launch()


def check_jit_traces_the_call():
    def into(a, b):
        return comm_ops.all_gather_add(a, b, out=(torch.empty_like(b), torch.empty_like(b)))[0]

    for function in (lambda a, b: comm_ops.all_gather_add(a, b)[0], into):
        for rows, columns in ((1, 8), (1, 1), (4, 8)):
            a, b = torch.ones(rows, columns), torch.ones(2 * rows, columns)
            function(a, b)
            with warnings.catch_warnings():
                warnings.simplefilter("error", torch.jit.TracerWarning)
                traced = torch.jit.trace(function, (a, b))
            assert traced(5 * a, b).eq(6).all()
        assert make_fx(function, pre_dispatch=True)(a, b)(7 * a, b).eq(8).all()


def check_what_cannot_be_traced_says_so():
    x = torch.ones(1, 4)
    launch = comm_ops.plan("matmul_all_reduce", x, torch.ones(4, 4))
    launch()
    for function in (lambda x: launch(), lambda x: comm_ops.accumulate([x], torch.zeros(4))[0]):
        with pytest.raises(NotImplementedError, match=r"cannot be traced, as by torch\.jit"):
            torch.jit.trace(function, x)
        for pre_dispatch in (False, True):
            with pytest.raises(NotImplementedError, match="cannot be traced"):
                make_fx(function, pre_dispatch=pre_dispatch)(x)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x.clone())
        with pytest.raises(NotImplementedError, match="x1 has a tangent"):
            comm_ops.plan("matmul_all_reduce", dual, torch.ones(4, 4))()
    compiled = torch.compile(lambda: launch() + 1, backend="eager")
    for value in (1, 2):
        x.fill_(value)
        assert compiled().eq(8 * value + 1).all()


def in_a_child(work):
    if (child := os.fork()) == 0:
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def check_a_forked_child_leaves_its_parent_alone():
    kept, dropped = comm_ops.empty((1, 1)).fill_(1), [comm_ops.empty(4).fill_(2)]
    launch = comm_ops.plan("matmul_all_reduce", kept, full(1))
    launch()
    unconnected = dist.new_group()
    assert comm_ops.abs(full(-2)).item() == 2

    def work():
        assert kept.item() == 1
        kept.fill_(5)
        dropped.clear()
        comm_ops.empty(4).fill_(9)
        assert comm_ops.abs(-kept).item() == 5
        for call in (
            launch,
            lambda: comm_ops.matmul_all_reduce(kept, full(1)),
            lambda: comm_ops.matmul_all_reduce(kept, full(1), group=unconnected),
        ):
            with pytest.raises(RuntimeError, match="forked child"):
                call()

    in_a_child(work)
    assert launch().item() == 2 and dropped[0].tolist() == [2] * 4
    assert comm_ops.matmul_all_reduce(kept, full(1), group=unconnected).item() == 2


def check_data_loader_workers_have_their_own_copy():
    scratch = comm_ops.empty(1).fill_(-1)

    def collate(batch):
        return comm_ops.abs(scratch.mul_(batch[0]))

    loader = torch.utils.data.DataLoader(
        [2, 3], num_workers=1, collate_fn=collate, multiprocessing_context="fork"
    )
    assert [each.item() for each in loader] == [2, 6] and scratch.item() == -1
