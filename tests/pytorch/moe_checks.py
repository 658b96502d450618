"""Run on three ranks by test_moe.py: MoE dispatch and combine from PyTorch, and their gradients.

Every rank can make every rank's inputs, so the reference is plain torch with no communication. The
values are small, so that all sums are exact.
"""

import contextlib
import os
from dataclasses import dataclass
from functools import partial
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch._dynamo.testing import CompileCounterWithBackend

import comm_ops
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import companion_file, load_module, load_unfused
from comm_ops.pytorch import collectives, eager
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.moe_gradient import Pair
from comm_ops.pytorch.torch_ops import OPERATORS

NAMES = ("moe_distribute_dispatch_v2", "moe_distribute_combine_v2")
PAIR = dispatch, combine = tuple(getattr(comm_ops, name) for name in NAMES)
BACKEND = os.environ.get("COMPILE_BACKEND", "aot_eager")
EXPERTS, TOP_K, WIDTH = 6, 3, 37
NAN = float("nan")


def whole_numbers(generator, limit, *shape):
    return torch.randint(-limit, limit + 1, shape, generator=generator).double()


# Expert e multiplies by row e. The shared experts' rows come last.
FACTORS = whole_numbers(torch.Generator().manual_seed(0), 2, EXPERTS + 2, WIDTH)


@dataclass(frozen=True)
class Case:
    batches: tuple = (5, 5, 5)
    dtype: torch.dtype = torch.bfloat16
    mask_axes: int = 0
    shared_ranks: int = 0
    shared_x: bool = False
    chosen_from: int = EXPERTS
    room: int = 0

    @property
    def attributes(self):
        uneven = len(set(self.batches)) > 1 or self.room
        return {
            "moe_expert_num": EXPERTS,
            "shared_expert_num": self.shared_ranks or 1,
            "shared_expert_rank_num": self.shared_ranks,
            "global_bs": 3 * (max(self.batches) + self.room) if uneven else 0,
        }

    def routing(self, rank):
        generator, count = torch.Generator().manual_seed(rank), self.batches[rank]
        ids = torch.rand(count, self.chosen_from, generator=generator).argsort()[:, :TOP_K]
        ids, mask = ids.int().contiguous(), None
        if self.mask_axes == 1:
            mask = torch.arange(count) < 2 * rank
        if self.mask_axes == 2:
            mask = torch.rand(count, TOP_K, generator=generator) < 0.6
            mask[0], mask[1] = False, torch.tensor([False, True, True])
            # What is masked out may repeat an id that is not.
            ids[1, 0] = ids[1, 1]
        return ids, mask

    def values(self, rank, seed=0):
        """x, the weights, shared_expert_x and the gradient of the output."""
        generator, count = torch.Generator().manual_seed(10 * seed + rank), self.batches[rank]
        x, shared, d_out = (whole_numbers(generator, 2, count, WIDTH) for _ in range(3))
        weights = whole_numbers(generator, 3, count, TOP_K) / 2
        return x.to(self.dtype), weights.float(), shared.to(self.dtype), d_out.to(self.dtype)

    def reference(self, rank, x, weights, shared, factors=FACTORS):
        ids, mask = self.routing(rank)
        active = torch.ones_like(ids, dtype=torch.bool)
        if mask is not None:
            active = active & (mask if mask.dim() == 2 else mask[:, None])
        total = ((weights * active)[:, :, None] * factors[ids]).sum(1)
        total = total + active.any(1)[:, None] * factors[EXPERTS:][: self.shared_ranks].sum(0)
        return x * total + shared * self.shared_x

    def experts_here(self):
        rank, share = dist.get_rank() - self.shared_ranks, EXPERTS // (3 - self.shared_ranks)
        if rank < 0:
            return slice(EXPERTS + dist.get_rank(), EXPERTS + dist.get_rank() + 1)
        return slice(rank * share, (rank + 1) * share)


PLAIN, IDLE = Case(), Case((4, 0, 7), torch.float16, shared_x=True)
MASKED = Case(mask_axes=2, shared_ranks=1)
CASES = (
    *(PLAIN, IDLE, MASKED, Case(mask_axes=1, shared_x=True), Case(mask_axes=2, shared_x=True)),
    *(
        Case((0, 3, 2), shared_ranks=2),
        Case(chosen_from=4),
        Case((0, 0, 0)),
        Case((1, 2, 3), room=9),
    ),
)


def chain(pair, attributes, ids, mask, x, weights, shared, factors, probe=0):
    """The undefined rows are NaN, in the forward pass and in the backward pass."""
    keywords = {"x_active_mask": mask, "group": None, **attributes}
    rows, _, assist, ends, received, _, _ = pair[0](x, ids, expert_token_nums_type=0, **keywords)
    numbers = torch.arange(rows.size(0))[:, None]
    defined = numbers < ends[-1]
    experts = (numbers >= ends[:-1]).sum(1)
    poison = torch.where(defined, 0, NAN).to(x.dtype)
    results = torch.where(defined, rows, 0) * factors[experts].to(x.dtype) + poison + probe
    out = pair[1](results, ids, assist, received, weights, shared_expert_x=shared, **keywords)
    return out, (rows * poison).sum(), defined


def run(case, x, weights, shared, factors=FACTORS, probe=0, pair=PAIR, function=chain):
    routing, shared = case.routing(dist.get_rank()), shared if case.shared_x else None
    mine = factors[case.experts_here()]
    return function(pair, case.attributes, *routing, x, weights, shared, mine, probe)


def assert_same(actual, expected):
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=0)


def assert_output_is_right(case, **how):
    rank = dist.get_rank()
    values = case.values(rank)[:3]
    assert_same(run(case, *values, **how)[0], case.reference(rank, *values))


def leaves_of(*tensors):
    return [each.clone().requires_grad_() for each in tensors]


def gradients(case, **how):
    *values, d_out = case.values(dist.get_rank())
    room = len(run(case, *values)[2])
    leaves = leaves_of(*values, FACTORS, torch.zeros(room, WIDTH, dtype=case.dtype))
    out, poisoned, defined = run(case, *leaves, **how)
    loss = (out * d_out).sum() + poisoned
    *found, d_rows = torch.autograd.grad(loss, leaves, materialize_grads=True)
    return found, d_rows[~defined[:, 0]]


def assert_gradients_are_right(case, **how):
    found, of_undefined_rows = gradients(case, **how)
    (factors,) = leaves_of(FACTORS)
    for rank in range(3):
        *values, d_out = (each.double() for each in case.values(rank))
        leaves = leaves_of(*values)
        (case.reference(rank, *leaves, factors) * d_out).sum().backward()
        if rank == dist.get_rank():
            for actual, leaf in zip(found, leaves, strict=False):
                assert_same(actual, leaf.grad)
    assert_same(found[3][case.experts_here()], factors.grad[case.experts_here()])
    assert of_undefined_rows.eq(0).all()


def through_torch_ops(name):
    operator = find_operator(name)

    def function(*inputs, group, **keywords):
        tensors = [*inputs, *(keywords.get(each.name) for each in operator.inputs[len(inputs) :])]
        attributes = [keywords.get(each.name, each.default) for each in operator.attributes]
        return getattr(torch.ops.comm_ops, name)(*tensors, *attributes)

    return function


def into_out(function):
    def call(*inputs, **keywords):
        model = function(*inputs, **keywords)
        out = [torch.ones_like(each) for each in (model if type(model) is tuple else [model])]
        function(*inputs, **keywords, out=out)
        return out if len(out) > 1 else out[0]

    return call


def planned(name):
    return lambda *inputs, **keywords: comm_ops.plan(name, *inputs, **keywords)()


def check_every_form_of_the_pair():
    forms = [PAIR, [*map(into_out, PAIR)], [*map(through_torch_ops, NAMES)], [*map(planned, NAMES)]]
    for case in CASES:
        for pair in forms:
            assert_output_is_right(case, pair=pair)


def check_gradients_of_the_pair():
    for case in CASES:
        assert_gradients_are_right(case)


def check_gradients_are_the_slopes_of_the_unfused_form():
    """The loss is linear in each input, so a difference gives the slope exactly."""
    unfused = [load_unfused(find_operator(name)) for name in NAMES]
    for case in (IDLE, MASKED):
        *values, d_out = case.values(dist.get_rank())
        found, _ = gradients(case)
        start = run(case, *values, pair=unfused)[0].double()
        for index, step in enumerate(case.values(dist.get_rank(), seed=1)[:3]):
            moved = [each + step if at == index else each for at, each in enumerate(values)]
            change = (run(case, *moved, pair=unfused)[0] - start) * d_out
            sums = torch.stack([change.sum(), (found[index].double() * step).sum()])
            dist.all_reduce(sums)
            assert sums[0] == sums[1]


def check_planted_faults_in_the_gradient_are_noticed():
    rules = load_module(companion_file(find_operator(NAMES[1]), "gradient.py"))
    slots, labels = rules._slots, rules._labels
    for name, fault in (
        ("_slots", lambda *arguments: slots(*arguments).roll(1)),
        ("_labels", lambda ids, _, first: labels(ids, None, first)),
        ("pad", partial(torch.nn.functional.pad, value=1)),
    ):
        noticed = torch.zeros(())
        with mock.patch.object(rules, name, fault):
            try:
                assert_gradients_are_right(Case(mask_axes=2))
            except AssertionError:
                noticed += 1
        dist.all_reduce(noticed)
        assert noticed, name


def check_second_derivatives_of_the_pair():
    def second(function, x, weights, shared, d_out):
        leaves = leaves_of(x, weights)
        loss = (function(*leaves, shared) * d_out).sum()
        d_x, d_weights = torch.autograd.grad(loss, leaves, create_graph=True)
        return torch.autograd.grad((d_x * x).sum() + d_weights[:, 0].sum(), leaves)

    rank = dist.get_rank()
    actual = second(lambda *xs: run(IDLE, *xs)[0], *IDLE.values(rank))
    expected = second(lambda *xs: IDLE.reference(rank, *xs), *IDLE.values(rank))
    for pair in zip(actual, expected, strict=True):
        assert_same(*pair)


def check_compiled_gradients_of_the_pair():
    for case in (IDLE, MASKED):
        torch.compiler.reset()
        compiled = torch.compile(chain, fullgraph=True, backend=BACKEND)
        assert_gradients_are_right(case, function=compiled)


def check_changing_batches_need_no_new_graph():
    torch.compiler.reset()
    counter = CompileCounterWithBackend(BACKEND)
    compiled = torch.compile(chain, fullgraph=True, backend=counter)
    for batches in ((2, 3, 4), (5, 4, 7), (9, 2, 3), (4, 11, 5), (6, 7, 8)):
        assert_output_is_right(Case(batches), function=compiled)
    assert counter.frame_count == 2


def check_opcheck_passes_for_the_pair():
    x, weights, shared, _ = IDLE.values(dist.get_rank())
    x, weights, shared = leaves_of(x, weights, shared)
    ids, bound = IDLE.routing(dist.get_rank())[0], IDLE.attributes["global_bs"]
    first, second = (getattr(torch.ops.comm_ops, name).default for name in NAMES)
    arguments = (x, ids, None, None, None, EXPERTS, 0, 1, 0, 0, bound, 1, "")
    quantised = (x.detach(), *arguments[1:9], 2, *arguments[10:])
    rows, _, assist, _, received, _, _ = first(*arguments)
    back = (*leaves_of(rows.detach()), ids, assist, received, weights, None, None, None, shared)
    for overload, given in (
        (first, arguments),
        (first, quantised),
        (second, (*back, EXPERTS, 0, 1, 0, bound, 0, "")),
    ):
        assert set(torch.library.opcheck(overload, given).values()) == {"SUCCESS"}


def check_torch_ops_leave_no_row_undefined():
    x, ids = PLAIN.values(dist.get_rank())[0], PLAIN.routing(dist.get_rank())[0]
    # The larger buffer gets its zeros in another way.
    for bound in (0, 0, 30, 30_000):
        rows, _, _, counts, *_ = through_torch_ops(NAMES[0])(
            x, ids, group=None, moe_expert_num=EXPERTS, global_bs=bound
        )
        assert rows[counts.sum() :].eq(0).all()
        rows.fill_(NAN)


def check_quantised_calls_have_no_gradient():
    ids = PLAIN.routing(dist.get_rank())[0]
    x, weights = leaves_of(*PLAIN.values(dist.get_rank())[:2])
    # A failure in the backward pass ends its group.
    keywords = {"moe_expert_num": EXPERTS, "group": dist.new_group()}
    rows, scales, *_ = dispatch(x, ids, quant_mode=2, **keywords)
    with pytest.raises(NotImplementedError, match="no gradient with quant_mode = 2"):
        (rows * scales[:, None]).sum().backward()
    keywords["group"] = dist.new_group()
    rows, _, assist, _, received, _, _ = dispatch(x, ids, **keywords)
    out = combine(rows, ids, assist, received, weights, comm_quant_mode=2, **keywords)
    with pytest.raises(NotImplementedError, match="no gradient with comm_quant_mode = 2"):
        out.sum().backward()


@contextlib.contextmanager
def as_another_kernel():
    """Each dispatch of the backward pass gives an expert's rows in a new order. Lists its calls."""
    start, there, back = Pair.__init__, Pair.dispatch, Pair.combine
    generator, calls = torch.Generator().manual_seed(0), []

    def foreign(pair, *arguments):
        start(pair, *arguments)
        pair.is_ours = False

    def shuffled(pair, x):
        calls.append("dispatch")
        rows, ends = there(pair, x)
        experts = torch.searchsorted(ends, torch.arange(len(rows)), right=True)
        rows = rows[(experts + torch.rand(len(rows), generator=generator) / 2).argsort()]
        return torch.where(experts[:, None] < len(ends), rows, NAN), ends

    def listed(pair, rows):
        calls.append("combine")
        return back(pair, rows)

    with (
        mock.patch.multiple(Pair, __init__=foreign, dispatch=shuffled, combine=listed),
        mock.patch.object(collectives, "real", side_effect=AssertionError("not through the pair")),
    ):
        yield calls


def check_gradients_need_no_row_order():
    with as_another_kernel() as calls:
        for case in (*CASES, Case((300, 2, 0))):
            assert_gradients_are_right(case)
    assert calls and calls == ["dispatch", "combine"] * (len(calls) // 2)


def check_narrow_rows_and_many_experts_need_no_row_order():
    """Labels and experts then take several calls."""
    generator = torch.Generator().manual_seed(dist.get_rank())
    ids = torch.rand(4, 24, generator=generator).argsort()[:, :5].int().contiguous()
    x, d_out = (whole_numbers(generator, 2, 4, 1).half() for _ in range(2))
    x, weights = leaves_of(x, whole_numbers(generator, 3, 4, 5).float())
    rows, _, assist, _, received, _, _ = dispatch(x, ids, moe_expert_num=24)
    out = combine(rows, ids, assist, received, weights, moe_expert_num=24)
    with as_another_kernel() as calls:
        d_x, d_weights = torch.autograd.grad(out, (x, weights), d_out, create_graph=True)
    assert calls == ["dispatch", "combine"] * (len(calls) // 2)
    assert_same(d_x, d_out * weights.sum(1, keepdim=True))
    assert_same(d_weights, (d_out * x).expand(4, 5))
    with pytest.raises(NotImplementedError, match="second derivatives only on the CPU kernels"):
        d_weights.sum().backward()


def check_gradients_of_the_window_pair():
    pair = (comm_ops.window_dispatch, comm_ops.window_combine)
    for case in (Case((4, 1, 3), shared_x=True), MASKED):
        assert_gradients_are_right(case, pair=pair)
    torch.compiler.reset()
    compiled = torch.compile(chain, fullgraph=True, backend=BACKEND)
    assert_gradients_are_right(MASKED, pair=pair, function=compiled)


def check_half_a_pair_has_no_gradient():
    x, ids = PLAIN.values(0)[0].requires_grad_(), PLAIN.routing(0)[0]
    rows = dispatch(x, ids, moe_expert_num=EXPERTS, group=dist.new_group())[0]
    with (
        mock.patch.dict(OPERATORS),
        pytest.raises(NotImplementedError, match="adopt and load both"),
    ):
        del OPERATORS[NAMES[1]]
        rows.sum().backward()


def check_ranks_that_differentiate_different_dispatches_are_told():
    (x,), ids = leaves_of(PLAIN.values(0)[0]), PLAIN.routing(0)[0]
    results = [dispatch(x, ids, moe_expert_num=EXPERTS)[0] for _ in range(2)]
    with pytest.raises(RuntimeError, match="disagree about the call that they differentiate"):
        results[dist.get_rank() % 2].sum().backward()


def check_new_batches_are_neither_resolved_nor_kept():
    assert_output_is_right(Case((1, 2, 3)))
    calls = connection_of(None).calls
    kept = sum(map(len, calls.values()))
    with mock.patch.object(eager, "CheckedCall", side_effect=AssertionError("resolved again")):
        for step in range(12):
            assert_output_is_right(Case((step, 2 * step % 7, 13)))
    assert sum(map(len, calls.values())) == kept


def check_a_call_of_new_sizes_is_checked_all_the_same():
    def call(count, ids_count=None, bound=30, **changes):
        x, ids = torch.ones(count, 8).half(), torch.tensor([[0, 3]] * (ids_count or count)).int()
        out = dict(enumerate(torch.empty_like(each) for each in model))
        out |= {int(name[1:]): make(x) for name, make in changes.items()}
        return dispatch(x, ids, moe_expert_num=EXPERTS, global_bs=bound, out=[*out.values()])

    model = dispatch(
        torch.ones(1, 8).half(),
        torch.tensor([[0, 3]]).int(),
        None,
        None,
        None,
        EXPERTS,
        global_bs=30,
    )
    assert call(2)[3].tolist() == ([6, 0], [0, 6], [0, 0])[dist.get_rank()]
    freed = torch.empty_like(model[0])
    freed.untyped_storage().resize_(0)
    for message, mistake in {
        "expert_ids has shape": lambda: call(3, ids_count=4),
        "global_bs": lambda: call(11),
        "global_bs must be int|global_bs must be a int": lambda: call(3, bound=torch.tensor(30)),
        r"out \(expand_x\) has shape \(60, 8\)": lambda: call(3, bound=33),
        r"out \(expert_token_nums\) has shape": lambda: call(3, _3=lambda _: torch.empty(3).long()),
        "must be contiguous": lambda: call(3, _0=lambda _: torch.empty(8, 60).half().T),
        "storage of expand_x was freed": lambda: call(3, _0=lambda _: freed),
        r"overlaps x": lambda: call(4, _3=lambda x: x[1:3].view(torch.int64)[0]),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()
    assert call(3)[3].sum() == (9, 9, 0)[dist.get_rank()]
