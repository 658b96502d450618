"""Run on two ranks: forward mode, second derivatives and torch.func.

Every rank knows every rank's inputs, so the reference is plain torch with no communication.
"""

import warnings
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.autograd import forward_ad

import comm_ops

comm_ops.load_project(Path(__file__).parents[1] / "build/cpu_project")

MATMUL = ((2, 3), (3, 2), (2,))
# The shapes of a rank's inputs, and all ranks' first outputs from all ranks' inputs.
OPERATORS = {
    "all_gather_add": (((2, 3), (4, 3)), lambda a, b: a.flatten(0, 1) + b),
    "all_gather_matmul": (MATMUL, lambda x, w, b: x.flatten(0, 1) @ w + b[:, None]),
    "matmul_all_reduce": (MATMUL, lambda x, w, b: (x @ w + b[:, None]).sum(0).expand(2, 2, 2)),
    "matmul_reduce_scatter": (MATMUL, lambda x, w, b: (x @ w + b[:, None]).sum(0)[:, None]),
}


def of_all_ranks(shapes, seed):
    generator = torch.Generator().manual_seed(seed)
    return tuple(torch.randint(-2, 3, (2, *each), generator=generator).float() for each in shapes)


def mine(tensors):
    return tuple(each[dist.get_rank()] for each in tensors)


def first_output(function):
    return lambda *inputs: (lambda y: y[0] if isinstance(y, tuple) else y)(function(*inputs))


def assert_transform_is_right(transform):
    """`transform(function, inputs, directions)` gives a tuple of tensors."""
    for name, (shapes, reference) in OPERATORS.items():
        inputs, directions = of_all_ranks(shapes, 0), of_all_ranks(shapes, 1)
        expected = mine(transform(reference, inputs, directions))
        for function in map(
            first_output, (getattr(comm_ops, name), getattr(torch.ops.comm_ops, name))
        ):
            function(*mine(inputs))
            actual = transform(function, mine(inputs), mine(directions))
            torch.testing.assert_close(actual, expected, rtol=0, atol=0, msg=name)


def check_dual_tensors_keep_their_tangents():
    def transform(function, inputs, directions):
        with forward_ad.dual_level():
            duals = [*map(forward_ad.make_dual, map(torch.clone, inputs), directions)]
            return tuple(
                forward_ad.unpack_dual(function(*each)).tangent
                for each in (duals, (inputs[0], duals[1], *inputs[2:]))
            )

    assert_transform_is_right(transform)


def check_a_compiled_graph_keeps_its_tangents():
    def function(x):
        with forward_ad.dual_level():
            y = comm_ops.matmul_all_reduce(forward_ad.make_dual(x, 3 * x), torch.ones(1, 1))
            return forward_ad.unpack_dual(y).tangent

    compiled = torch.compile(function, backend="eager", fullgraph=True)
    assert compiled(torch.ones(1, 1)).item() == 6


def check_out_gets_the_tangent_and_loses_its_old_one():
    one = torch.ones(1, 1)
    with forward_ad.dual_level():
        out = torch.zeros(1, 1)
        comm_ops.matmul_all_reduce(forward_ad.make_dual(one.clone(), 3 * one), one, out=out)
        assert forward_ad.unpack_dual(out).tangent.item() == 6
        comm_ops.matmul_all_reduce(one.clone(), one, out=out)
        assert forward_ad.unpack_dual(out).tangent.item() == 0


def check_torch_func_differentiates_twice():
    def transform(function, inputs, directions):
        def tangent(*xs):
            return torch.func.jvp(function, xs, directions)[1]

        def gradient(*xs):
            return torch.func.grad(lambda *ys: function(*ys).square().sum(), (0, 1))(*xs)

        first, second = torch.func.jvp(tangent, inputs, directions)
        gradients, hessian_products = torch.func.jvp(gradient, inputs, directions)
        backward = torch.func.grad(lambda *xs: tangent(*xs).square().sum())(*inputs)
        return first, second, *gradients, *hessian_products, backward

    assert_transform_is_right(transform)


def check_double_backward():
    def transform(function, inputs, _):
        leaves = [each.clone().requires_grad_() for each in inputs]
        first = torch.autograd.grad(function(*leaves).square().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), leaves)

    assert_transform_is_right(transform)


def check_vmap_and_functionalize():
    def transform(function, inputs, directions):
        def in_place(first, *others):
            first = first.clone()
            first.view(-1).mul_(2)
            return function(first, *others)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*batching rule")
            batch = torch.vmap(function)(*map(torch.stack, zip(inputs, directions, strict=True)))
        return *batch, torch.func.functionalize(in_place)(*inputs)

    assert_transform_is_right(transform)


def check_an_operator_without_a_tangent_says_so():
    x = torch.ones(1, 4)
    for function in (
        lambda x: comm_ops.moe_distribute_dispatch_v2(
            x.half(), torch.zeros(1, 1).int(), moe_expert_num=2, group=dist.new_group()
        )[0],
        lambda x: comm_ops.accumulate([x], torch.zeros(4))[0],
        lambda x: torch.ops.comm_ops.accumulate([x], torch.zeros(4), [1])[0],
    ):
        with pytest.raises(NotImplementedError, match="has no tangent"):
            torch.func.jvp(function, (x,), (x,))
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="has no tangent"):
            function(forward_ad.make_dual(x.clone(), x))


def check_ranks_that_differentiate_different_calls_are_told():
    x = torch.ones(1, 1, requires_grad=True)

    def step(x):
        outputs = [comm_ops.matmul_all_reduce(x, torch.ones(1, 1)) for _ in range(2)]
        return outputs[dist.get_rank()]

    for function in (step, torch.compile(step, backend="aot_eager", fullgraph=True)):
        with pytest.raises(RuntimeError, match="disagree about the call that they differentiate"):
            function(x).backward()


def check_a_tangent_on_one_rank_does_not_pair_with_the_next_call():
    one, group = torch.ones(1, 1), dist.new_group()
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="ranks disagree"):
        x = forward_ad.make_dual(one.clone(), one) if dist.get_rank() else one.clone()
        for _ in range(2):
            comm_ops.matmul_all_reduce(x, one, group=group)
