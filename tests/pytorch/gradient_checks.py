"""Run on two ranks, and on three: every operator's derivatives, against autograd in float64."""

import gc
import os
import tempfile
import warnings
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

import comm_ops
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import companion_file, load_module
from comm_ops.pytorch import collectives, derivative_rules, runtime_collectives
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.forms import options_of

cases = load_module(Path(__file__).with_name("gradient_cases.py"))
BACKEND = os.environ.get("COMPILE_BACKEND", "aot_eager")
IDENTITY = {"all_reduce_backward": "identity"}
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def cpu_cases():
    return [*cases.cpu_cases(dist.get_world_size())]


def only_first(rank, index):
    return index == 0


def one_each(usual, of_rank_1, rank, index):
    return index == (of_rank_1 if rank == 1 else usual)


def case_named(name):
    return next(each for each in cpu_cases() if each.name == name)


def with_identity(some):
    return [replace(e, options=IDENTITY) for e in some if options_of(find_operator(e.name))]


def everything(rank, index):
    return True


def call_of(case):
    function, keywords = getattr(comm_ops, case.name), case.attributes(dist.get_rank())
    keywords = keywords | case.options

    def call(*inputs):
        outputs = function(*inputs, **keywords)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    return call


def is_float(tensor):
    return tensor is not None and tensor.is_floating_point()


def widened(tensors):
    return [each.double() if is_float(each) else each for each in tensors]


def unsplit(case, by_rank):
    return case.reference(*zip(*by_rank, strict=True))


def assert_near(case, actual, expected):
    """The tolerance is relative to the largest element, since sums cancel."""
    assert len(actual) == len(expected)
    for found, wanted in zip(actual, expected, strict=True):
        scale = max([1, *wanted.detach().abs().flatten().tolist()])
        torch.testing.assert_close(
            found.double(),
            wanted,
            rtol=0,
            atol=TOLERANCES[case.dtype] * scale,
            msg=lambda text: f"{case.name} {case.options}: {text}",
        )


def loss_of(outputs, seed, used=lambda _: True, power=1):
    """Each output's gradient is a transposed view."""
    generator, total = torch.Generator().manual_seed(seed), 0
    for index, output in enumerate(outputs):
        if output is not None and used(index):
            weights = torch.randint(-2, 3, output.mT.shape, generator=generator) / 8
            total = total + (output.mT.double() ** power * weights).sum()
    return total


def gradients(loss, leaves, **how):
    return torch.autograd.grad(loss, leaves, materialize_grads=True, **how)


def assert_gradients_are_right(
    case, *, needs=everything, used=everything, second=False, wrap=lambda call: call
):
    ranks, me, declared = range(dist.get_world_size()), dist.get_rank(), find_operator(case.name)
    once, power = bool(case.options), 1 + second

    def leaves_in(inputs, rank):
        pairs = enumerate(inputs)
        return [each.requires_grad_() for at, each in pairs if is_float(each) and needs(rank, at)]

    inputs, by_rank = case.inputs(me), [widened(case.inputs(rank)) for rank in ranks]
    for at in (at for at, each in enumerate(declared.inputs) if each.replicated and once):
        for others in by_rank:
            others[at] = by_rank[0][at]
    leaves, wide = leaves_in(inputs, me), [leaves_in(by_rank[rank], rank) for rank in ranks]
    seed = 0 if once else me
    loss = loss_of(wrap(call_of(case))(*inputs), seed, partial(used, me), power)
    whole = sum(
        loss_of(outputs, rank, partial(used, rank), power)
        for rank, outputs in enumerate(unsplit(case, by_rank)[: 1 if once else None])
    )
    actual = gradients(loss, leaves, create_graph=second)
    assert_near(case, actual, gradients(whole, wide[me], retain_graph=True))
    if second:
        distinct = [*{id(leaf): leaf for each in wide for leaf in each}.values()]
        expected = gradients(whole, distinct, create_graph=True)
        size, whole_size = (sum(e.square().sum() for e in each) for each in (actual, expected))
        assert_near(case, gradients(size, leaves), gradients(whole_size, wide[me]))


def assert_tangents_are_right(case):
    def dual(rank, change=list):
        pairs = zip(change(case.inputs(rank)), change(case.inputs(rank, seed=1)), strict=True)
        return [forward_ad.make_dual(x, t) if is_float(x) else x for x, t in pairs]

    def tangents(outputs):
        return [forward_ad.unpack_dual(each).tangent for each in outputs if each is not None]

    with forward_ad.dual_level():
        expected = unsplit(case, [dual(rank, widened) for rank in range(dist.get_world_size())])
        actual = call_of(case)(*dual(dist.get_rank()))
        assert_near(case, tangents(actual), tangents(expected[dist.get_rank()]))


def compiled(call):
    torch.compiler.reset()
    return torch.compile(call, fullgraph=True, backend=BACKEND)


def check_gradients_and_tangents():
    for case in (*cpu_cases(), *with_identity(cpu_cases())):
        assert_gradients_are_right(case)
        assert_tangents_are_right(case)


def check_second_derivatives():
    for case in (*cpu_cases(), *with_identity(cpu_cases())):
        if case.dtype == torch.float32:
            assert_gradients_are_right(case, second=True)


def check_16_bit_gradients():
    for case in cpu_cases():
        if case.dtype == torch.float32:
            assert_gradients_are_right(replace(case, dtype=torch.bfloat16))


def check_leading_axes():
    for case in cases.matmul_cases(dist.get_world_size(), 2):
        for used in (everything, only_first):
            assert_gradients_are_right(case, used=used, second=True)
        assert_tangents_are_right(case)


def check_empty_axes():
    R = dist.get_world_size()
    for case in cases.matmul_cases(R):
        wide = R if case.name == "allto_all_matmul" else 1
        for M, K, N in ((0, 2, R), (R, 0, R), (R, 2, 0)):
            shapes = ((M, K), (K * wide, N), (N,))
            empty = replace(case, shapes=lambda _, shapes=shapes: shapes)
            assert_gradients_are_right(empty, used=only_first)


def check_batches_of_gradients():
    for case in cases.matmul_cases(dist.get_world_size()):
        x, w, _ = case.inputs(dist.get_rank())
        output = call_of(case)(x.requires_grad_(), w)[0]
        batch = torch.stack([output.detach(), torch.ones_like(output)])
        expected = torch.stack([torch.autograd.grad(output, x, e, True)[0] for e in batch])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*batching rule")
            actual = torch.vmap(partial(torch.autograd.grad, output, x, retain_graph=True))(batch)
        assert actual[0].equal(expected), case.name


def check_outputs_that_some_ranks_do_not_use():
    for case in cpu_cases():
        outputs = unsplit(case, [case.inputs(rank) for rank in range(dist.get_world_size())])[1]
        last = max(at for at, each in enumerate(outputs) if each is not None)
        assert_gradients_are_right(case, used=partial(one_each, 0, last))
        assert_gradients_are_right(case, used=only_first)


def check_inputs_that_need_no_gradient_on_some_ranks():
    for case in cpu_cases():
        # Each rank must have one, or it would have no backward pass.
        everywhere = [
            at
            for at in range(len(case.inputs(0)))
            if all(is_float(case.inputs(rank)[at]) for rank in range(dist.get_world_size()))
        ]
        for one in everywhere:
            for others in {one, everywhere[0]}:
                assert_gradients_are_right(case, needs=partial(one_each, others, one))


def check_operators_of_the_simulator():
    some = [*cases.simulated_cases(dist.get_world_size())]
    for case in (*some, *with_identity(some)):
        assert_gradients_are_right(case, second=True)
        assert_tangents_are_right(case)
    assert_gradients_are_right(some[2], needs=lambda rank, index: index == 1 or rank == 1)
    # The simulator has no source for the counterpart.
    comm_ops.use_kernel("sim")
    try:
        assert_gradients_are_right(some[3], used=only_first)
    finally:
        comm_ops.use_kernel("auto")


def check_compiled_gradients():
    by_name = {each.name: each for each in reversed(cpu_cases())}
    # The tiled operators share the rules of those that they implement.
    some = [*by_name.values(), *[*cases.simulated_cases(dist.get_world_size())][:3]]
    for case in (*some, *with_identity(some)):
        # The other ranks are eager, and would take the fused way.
        wrap = compiled if dist.get_rank() == 0 else lambda call: call
        assert_gradients_are_right(case, wrap=wrap, used=everything if case.options else only_first)


def check_compiled_grouped_gradients_follow_their_counts():
    R, backend = dist.get_world_size(), CompileCounterWithBackend(BACKEND)
    torch.compiler.reset()
    run = torch.compile(
        lambda op, xs, kw: op(*xs, **kw), fullgraph=True, dynamic=True, backend=backend
    )
    for seed in range(2):
        counts = 5 + torch.randperm(2 * R * R, generator=torch.Generator().manual_seed(seed))
        for case in cases.grouped_cases(R, counts.view(R, R, 2), transposed=False, local=[]):
            call = partial(run, getattr(comm_ops, case.name), kw=case.attributes(dist.get_rank()))
            if dist.get_rank():
                assert_gradients_are_right(case)
            else:
                assert_gradients_are_right(case, wrap=lambda _, call=call: lambda *xs: call(xs))
    assert dist.get_rank() or backend.frame_count == 2


def check_a_graph_that_sends_no_gradient_tells_a_peer_that_needs_one():
    case = case_named("all_gather_matmul")
    wrap = compiled if dist.get_rank() == 0 else lambda call: call
    with pytest.raises(RuntimeError, match="disagree about the inputs that need a gradient"):
        assert_gradients_are_right(case, wrap=wrap, needs=lambda rank, at: at == 1 or rank == 1)


def check_planted_faults_are_noticed():
    norm = load_module(
        companion_file(find_operator("matmul_all_reduce_add_rms_norm"), "gradient.py")
    )
    for name, module, function, fault in (
        ("matmul_all_reduce_add_rms_norm", norm, "_through_norm", lambda d, _, factor: d * factor),
        ("matmul_all_reduce", runtime_collectives, "_sum", lambda parts: parts[0].clone()),
    ):
        with mock.patch.object(module, function, fault), pytest.raises(AssertionError):
            assert_gradients_are_right(case_named(name))


def leaves_of(*shapes):
    return [torch.ones(shape, requires_grad=True) for shape in shapes]


def calls_of_backward(loss):
    before = connection_of(None).calls_made
    loss.backward()
    return connection_of(None).calls_made - before


def check_an_identity_backward_makes_no_call():
    for case in with_identity(cpu_cases()):
        inputs = [each.requires_grad_() if is_float(each) else each for each in case.inputs(0)]
        assert calls_of_backward(call_of(case)(*inputs)[-1].sum()) == 0


def check_identity_in_every_form():
    x, w = torch.ones(1, 1), torch.full((1, 1), 3.0)
    through_ops = partial(torch.ops.comm_ops.matmul_all_reduce, x2=w, bias=None, **IDENTITY)

    class Layer(torch.nn.Module):
        def forward(self, x):
            return comm_ops.matmul_all_reduce(x, torch.full((1, 1), 3.0), **IDENTITY)

    exported = torch.export.export(Layer(), (x,)).module()
    for function in (through_ops, exported, torch.jit.trace(Layer(), x, check_trace=False)):
        (leaf,) = leaves_of((1, 1))
        assert gradients(function(leaf).sum(), leaf)[0].item() == 3
    size = dist.get_world_size()
    slope = torch.func.grad(lambda x: Layer()(x).square().sum())
    assert slope(x).item() == 18 * size
    assert torch.func.jvp(slope, (x,), (x,))[1].item() == 18 * size
    assert torch.func.grad(lambda x: slope(x).sum())(x).item() == 18 * size


def check_ranks_that_disagree_about_the_convention_are_told_at_once():
    mine = "identity" if dist.get_rank() == 1 else "sum"
    # The first is the group's first call, and the last is like a remembered one.
    group = dist.new_group()
    call = partial(comm_ops.matmul_all_reduce, group=group)
    for function in (call, compiled(call), call):
        with pytest.raises(RuntimeError, match=r"all_reduce_backward .* rank 1 has identity"):
            function(*leaves_of((1, 1), (1, 1)), all_reduce_backward=mine)
        with torch.no_grad():
            total = call(torch.ones(1, 1), torch.ones(1, 1), all_reduce_backward=mine)
        assert total.item() == dist.get_world_size()
    with pytest.raises(ValueError, match=r"all_reduce_backward .*identity.*mean"):
        call(*leaves_of((1, 1), (1, 1)), all_reduce_backward="mean")


def check_the_backward_pass_is_lean():
    R = dist.get_world_size()
    for case in cases.matmul_cases(R):
        x, w, _ = case.inputs(0)
        weight = w.T.contiguous().requires_grad_()
        output = call_of(case)(x, weight.T)[0]
        with FlopCounterMode(display=False) as counter:
            (d_weight,) = gradients(output.sum(), weight)
        assert d_weight.is_contiguous(), case.name
        rows = {"all_gather_matmul": R * len(x), "allto_all_matmul": len(x) // R}
        assert counter.get_total_flops() == 2 * rows.get(case.name, len(x)) * w.numel(), case.name

        # With a frozen weight, only that is saved.
        hidden, saved = x.requires_grad_() * 1, []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            output = call_of(case)(hidden, w)[0]
        assert [id(each) for each in saved] == [id(w)], case.name
        alive, hidden = weakref.ref(hidden), None
        gc.collect(0)
        assert alive() is None, case.name

    # One call compares the ranks' needs. The fused counterpart is the only other.
    x, w = leaves_of((2, 4), (4, 3))
    assert calls_of_backward(comm_ops.all_gather_matmul(x.detach(), w)[0].sum()) == 1
    with mock.patch.object(collectives, "real", side_effect=AssertionError("not fused")):
        assert calls_of_backward(comm_ops.all_gather_matmul(x, w)[0].sum()) == 2


def check_autocast_does_not_reach_the_backward_pass():
    x, w = leaves_of((dist.get_world_size(), 1), (1, 1))
    fine = 1 + 2**-20
    for function in (comm_ops.matmul_all_reduce, comm_ops.matmul_reduce_scatter):
        loss = function(x, w * fine).sum()
        with torch.autocast("cpu", enabled=dist.get_rank() == 0):
            (d_x,) = gradients(loss, x)
        assert d_x[0].item() in (fine, fine * dist.get_world_size())


def check_gradients_of_calls_under_autocast():
    for case in cases.matmul_cases(dist.get_world_size()):
        for backward_too in (False, True):
            half = replace(case, dtype=torch.bfloat16)
            narrow, wide = (
                [x if x is None else x.requires_grad_() for x in e.inputs(1)] for e in (half, case)
            )
            expected = gradients(call_of(half)(*narrow)[0].sum(), narrow)
            with torch.autocast("cpu"):
                output = call_of(case)(*wide)[0]
            assert output.dtype == torch.bfloat16
            with torch.autocast("cpu", enabled=backward_too):
                actual = gradients(output.sum(), wide)
            torch.testing.assert_close(actual, [e.float() for e in expected], rtol=0, atol=0)


def plain_collectives():
    """By name, each rank's result from all ranks' tensors."""
    R = dist.get_world_size()
    return {
        "all_gather": lambda xs, rank: torch.cat(xs),
        "all_reduce": lambda xs, rank: sum(xs),
        "reduce_scatter": lambda xs, rank: sum(xs).chunk(R)[rank],
        "all_to_all": lambda xs, rank: torch.cat([each.chunk(R)[rank] for each in xs]),
        "reduce_from_group": lambda xs, rank: sum(xs),
        "gather_from_group": lambda xs, rank: torch.cat(xs),
        "copy_to_group": lambda xs, rank: xs[0] * 1,
        "scatter_to_group": lambda xs, rank: xs[0].chunk(R)[rank],
    }


def assert_collectives_are_right(shape, dtype, wrap=lambda call: call):
    ranks, me = range(dist.get_world_size()), dist.get_rank()
    for name, reference in plain_collectives().items():
        replicated, once = name.endswith("_to_group"), name.endswith("_from_group")
        generators = [torch.Generator().manual_seed(0 if replicated else rank) for rank in ranks]
        xs = [
            torch.randint(-4, 5, shape, generator=e).to(dtype).requires_grad_() for e in generators
        ]
        x = xs[me].detach().mT.contiguous().mT.requires_grad_()
        result = wrap(partial(getattr(collectives, name), group_name=dist.group.WORLD))(x)
        torch.testing.assert_close(result, reference(xs, me), rtol=0, atol=0, msg=name)
        whole = sum(loss_of([reference(xs, rank)], rank) for rank in ([0] if once else ranks))
        actual = gradients(loss_of([result], 0 if once else me), x)
        expected = gradients(whole, xs[0 if replicated else me])
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, msg=name)


def check_plain_collectives():
    R = dist.get_world_size()
    for dtype in (torch.float32, torch.bfloat16, torch.float64):
        assert_collectives_are_right((2 * R, 3, 2), dtype)
    assert_collectives_are_right((R, 0), torch.float32)
    assert_collectives_are_right((R, 2), torch.float32, compiled)
    with mock.patch.object(runtime_collectives, "shares_memory", return_value=False):
        assert_collectives_are_right((R, 2), torch.float32)
    # From three ranks on, a large sum is shared out, whether or not the ranks divide it.
    long = torch.arange(20_011 * 5).view(-1, 5)
    assert collectives.all_reduce(long, "").equal(R * long)
    with pytest.raises(ValueError, match=f"length {R + 1}, but must be a multiple of the {R}"):
        collectives.reduce_scatter(torch.ones(R + 1), dist.new_group())


def check_a_released_gradient_file_still_works():
    """It gets zeros for an unused output, whatever its defaults say."""
    released = """
from comm_ops.pytorch.collectives import reduce_scatter
from comm_ops.pytorch.linear_gradient import linear_gradient

def gradient(x2, bias, gather_out, d_output, group_name, d_gather_out=None):
    d_gathered, d_x2, d_bias = linear_gradient(gather_out, x2, bias, d_output)
    return reduce_scatter(d_gathered + d_gather_out, group_name), d_x2, d_bias
"""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "gradient.py")).write_text(released)
        derivative_rules.rules_of.cache_clear()
        try:
            with mock.patch.object(derivative_rules, "companion_file", return_value=path):
                case = case_named("all_gather_matmul")
                assert_gradients_are_right(case, used=only_first, second=True)
        finally:
            derivative_rules.rules_of.cache_clear()
