"""Run on two ranks whose graphs differ: compilers must keep every call, in its order."""

import os
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from functorch.compile import min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch.utils.checkpoint import checkpoint

import comm_ops

comm_ops.load_project(Path(__file__).parents[1] / "build/cpu_project")

# It partitions as inductor does, merging like calls, but builds no C++.
MIN_CUT = aot_autograd(
    fw_compiler=lambda graph, _: graph, partition_fn=min_cut_rematerialization_partition
)


def full(value):
    return torch.full((1, 1), float(value))


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def step(x, z, w):
    """Only rank 1 could merge its first two calls, and only rank 0 could drop its third."""
    rank = dist.get_rank()
    first = comm_ops.matmul_all_reduce(x, w)
    second = torch.ops.comm_ops.matmul_all_reduce(x if rank else z, w, None)
    third = comm_ops.matmul_all_reduce(w, w)
    last = comm_ops.matmul_all_reduce(z, w)
    return (last, third, second, first) if rank else (first, second, last)


def assert_step_is_right(function, grad=False):
    for _ in range(2):
        outputs = function(full(2).requires_grad_(grad), full(100), full(1))
        wanted = [200, 2, 102, 4] if dist.get_rank() else [4, 102, 200]
        assert [each.item() for each in outputs] == wanted


def check_no_backend_moves_merges_or_drops_a_call():
    for backend in ("eager", "aot_eager", MIN_CUT):
        assert_step_is_right(compiled(step, backend), grad=backend is MIN_CUT)
    with torch.inference_mode():
        assert_step_is_right(compiled(step))


def check_inductor_keeps_the_order():
    options = {"reorder_for_locality": True, "reorder_for_peak_memory": True}
    assert_step_is_right(compiled(step, "inductor", options=options))


def check_one_rank_may_be_compiled_and_the_other_not():
    assert_step_is_right(compiled(step) if dist.get_rank() else step)


def check_out_forms_and_project_operators_are_ordered():
    def function(x, z, out):
        comm_ops.matmul_all_reduce(x, x, out=out)
        unused = comm_ops.spread(x.expand(1, 4) + 1, capacity=1, factors=[1.0])[0]
        y = comm_ops.spread(z.expand(1, 4) + 1, capacity=1, factors=[1.0])[0]
        return (y, unused) if dist.get_rank() else (y,)

    out = full(0)
    assert compiled(function)(full(2), full(5), out)[0].eq(6).all() and out.item() == 8


def check_a_call_on_constants_is_not_made_while_tracing():
    def function(x):
        return x + comm_ops.matmul_all_reduce(torch.tensor([[3.0]]), torch.tensor([[1.0]]))

    assert (compiled(function) if dist.get_rank() else function)(full(1)).item() == 7
    assert comm_ops.matmul_all_reduce(full(10), full(1)).item() == 20


def check_export_and_torchscript_keep_the_calls():
    class Step(torch.nn.Module):
        def forward(self, x, z, w):
            return step(x, z, w)

    example = full(1), full(1), full(1)
    program = torch.export.export(Step(), example, strict=False)
    for each in (program, program.run_decompositions()):
        module = each.module()
        module.graph.eliminate_dead_code()
        module.recompile()
        assert_step_is_right(module)
    assert_step_is_right(torch.jit.trace(step, example))

    @torch.jit.script
    def scripted(x, z, w):
        torch.ops.comm_ops.matmul_all_reduce(x, w, None)
        return torch.ops.comm_ops.matmul_all_reduce(z, w, None)

    for _ in range(3):
        if dist.get_rank():
            comm_ops.matmul_all_reduce(full(1), full(1))
        y = scripted(full(1), full(9), full(1)) if dist.get_rank() == 0 else None
        assert (comm_ops.matmul_all_reduce(full(9), full(1)) if y is None else y).item() == 18


def two_calls(x, z, w):
    y, m = comm_ops.matmul_all_reduce(x, w), comm_ops.matmul_all_reduce(z, w)
    # Only rank 1 needs an output again in its backward pass.
    return 3 * m + y * y if dist.get_rank() else y + 10 * m


def assert_gradients_are_right(function):
    leaves = [full(value).requires_grad_() for value in (1, 100, 1)]
    # Both forward passes come before a backward pass.
    for loss in [function(*leaves), function(*leaves)]:
        assert [each.item() for each in torch.autograd.grad(loss, leaves)] == [5, 13, 1305]


def checkpointed(*inputs):
    return checkpoint(two_calls, *inputs, use_reentrant=False)


def check_backward_graphs_keep_the_order():
    assert_gradients_are_right(two_calls)
    assert_gradients_are_right(compiled(two_calls, os.environ.get("COMPILE_BACKEND", MIN_CUT)))
    assert_gradients_are_right(compiled(two_calls) if dist.get_rank() else two_calls)


def check_checkpointing_repeats_the_same_calls_on_all_ranks():
    for function in (checkpointed, compiled(checkpointed, MIN_CUT)):
        assert_gradients_are_right(function)
    assert_gradients_are_right(compiled(checkpointed))


def check_a_call_in_a_backward_pass_raises_no_alarm():
    class Reduced(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return comm_ops.matmul_all_reduce(x, torch.ones(1, 1))

        @staticmethod
        def backward(ctx, gradient):
            return comm_ops.matmul_all_reduce(gradient, torch.ones(1, 1))

    def function(x):
        return Reduced.apply(Reduced.apply(x))

    x = full(1).requires_grad_()
    function = compiled(function) if dist.get_rank() else function
    for loss in [function(x), function(x)]:
        assert torch.autograd.grad(loss, x)[0].item() == 4


def check_ranks_notice_a_graph_that_was_reordered_anyway():
    def swap_the_calls(graph, _):
        first, second = (node for node in graph.graph.nodes if "with_effects" in str(node.target))
        (_, *one), (_, *other) = first.args, second.args
        first.args, second.args = (first.args[0], *other), (second.args[0], *one)
        graph.recompile()
        return graph

    def function(x, z):
        return comm_ops.matmul_all_reduce(x, z), comm_ops.matmul_all_reduce(z, z)

    backend = aot_autograd(fw_compiler=swap_the_calls)
    for mode in (torch.enable_grad, torch.inference_mode):
        mine = compiled(function, backend) if dist.get_rank() else function
        for _ in range(2):
            with mode(), pytest.raises(RuntimeError, match="ranks disagree about the place"):
                mine(full(1), full(2))
        assert comm_ops.matmul_all_reduce(full(10), full(1)).item() == 20


def check_calls_work_in_the_branches_of_a_graph():
    def function(x):
        def reduced(x):
            return comm_ops.matmul_all_reduce(x, x)

        return torch.cond(x.sum() > 0, reduced, torch.neg, (x,))

    for backend in ("eager", "aot_eager"):
        assert [compiled(function, backend)(full(v)).item() for v in (3, -3)] == [18, 3]
