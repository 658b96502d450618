"""Run on any number of ranks: under autocast, a product is the same call on inputs cast by hand."""

import gc
import weakref

import pytest
import torch
import torch.distributed as dist
from support.split_tensors import as_tuple, assert_equal, compiled
from torch.utils.checkpoint import checkpoint

import comm_ops


def random(*shapes):
    """Values that bfloat16 and float16 must round."""
    generator = torch.Generator().manual_seed(dist.get_rank())
    return [torch.randn(each, generator=generator) for each in shapes]


def products():
    ranks = dist.get_world_size()
    matmul = ((ranks, 2, 5), (5, 6), (6,))
    for name in ("all_gather_matmul", "matmul_reduce_scatter", "matmul_all_reduce"):
        yield name, random(*matmul), ()
    yield "matmul_allto_all", random(*matmul), ()
    yield "allto_all_matmul", random((ranks, 5), (5 * ranks, 6), (6,)), ()
    yield "matmul_all_reduce_add_rms_norm", random(*matmul, (ranks, 2, 6), (6,)), (1e-6,)
    grouped, counts = random((ranks, 4), (1, 4, 3), (2, 4), (4, 5)), [1] * ranks
    yield "allto_allv_grouped_mat_mul", grouped, (counts, counts, False, False, False)
    yield "grouped_mat_mul_allto_allv", grouped, (counts, counts, False, False)


def results_and_gradients(function, inputs):
    leaves = [each.clone().requires_grad_() for each in inputs]
    results = [each for each in as_tuple(function(*leaves)) if each is not None]
    return results, torch.autograd.grad(sum(e.float().sum() for e in results), leaves)


def check_products_are_cast():
    for name, inputs, attributes in products():
        ours = getattr(comm_ops, name)
        for function, dtype in (
            (ours, torch.bfloat16),
            (ours, torch.float16),
            (getattr(torch.ops.comm_ops, name), torch.bfloat16),
        ):

            def plain(*tensors, function=function, attributes=attributes):
                return function(*tensors, *attributes)

            def by_hand(*tensors, dtype=dtype):
                return plain(*(each.to(dtype) for each in tensors))

            automatic = torch.autocast("cpu", dtype)(plain)
            # Calls that are remembered on one side must not serve the other.
            for _ in range(2):
                assert as_tuple(plain(*inputs))[0].dtype == torch.float32
                assert_equal(automatic(*inputs), by_hand(*inputs))
            assert_equal(
                automatic(inputs[0].half(), *inputs[1:]), by_hand(inputs[0].half(), *inputs[1:])
            )
            assert_equal(*(results_and_gradients(each, inputs) for each in (automatic, by_hand)))


def check_one_rank_alone_gives_what_torch_gives():
    groups = [dist.new_group([rank]) for rank in range(dist.get_world_size())]
    x, w = (each.round() for each in random((3, 5), (5, 4)))

    def ours(x, w):
        return comm_ops.matmul_all_reduce(x, w, group=groups[dist.get_rank()])

    autocast = torch.autocast("cpu", torch.bfloat16)
    assert_equal(*(results_and_gradients(autocast(each), (x, w)) for each in (ours, torch.mm)))


def check_what_autocast_leaves_alone():
    x, w = random((2, 3), (3, 4))
    others = torch.ones(2 * dist.get_world_size(), 3)
    quantised = x.to(torch.int8), w.to(torch.int8), torch.ones(4), None, None, torch.ones(2)

    def calls():
        return (
            comm_ops.all_gather_add(x, others),
            comm_ops.quant_matmul_all_reduce(*quantised),
            comm_ops.matmul_all_reduce(x, w, out=torch.empty(2, 4)),
            comm_ops.matmul_all_reduce(torch._neg_view(x), w, out=torch.empty(2, 4)),
            comm_ops.plan("matmul_all_reduce", x, w)(),
        )

    expected = calls()
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.mm(x, w, out=torch.empty(2, 4)).dtype == torch.float32
        assert_equal(calls(), expected)
        with pytest.raises(TypeError, match=r"out .* must have torch.float32"):
            comm_ops.matmul_all_reduce(x, w, out=torch.empty(2, 4, dtype=torch.bfloat16))
        for dtype in ("float64", "int32"):
            with pytest.raises(TypeError, match=f"x1 has dtype {dtype}"):
                comm_ops.matmul_all_reduce(x.to(getattr(torch, dtype)), w)
        with torch.autocast("cpu", enabled=False):
            assert_equal(comm_ops.matmul_all_reduce(x, w), expected[2])


def check_a_weight_is_cast_once_in_a_region():
    x, w = random((2, 3), (3, 4))
    x, w = x.bfloat16().requires_grad_(), w.requires_grad_()

    def cast_weight(function=comm_ops.matmul_all_reduce):
        """The node of the cast, which stands for its result."""
        result = function(x, w, None)
        nodes = (node for node, _ in result.grad_fn.next_functions)
        return next(node for node in nodes if "ToCopy" in type(node).__name__)

    with torch.autocast("cpu", torch.bfloat16):
        with torch.no_grad():
            comm_ops.matmul_all_reduce(x, w)
        first = cast_weight()
        gc.collect()
        assert cast_weight() is first and cast_weight(torch.ops.comm_ops.matmul_all_reduce) is first
        with torch.no_grad():
            w.neg_()
        assert cast_weight() is not first
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        assert cast_weight() is not cast_weight()
    for mode in 2 * (torch.enable_grad, torch.no_grad, torch.inference_mode):
        # Optimizers that write to .data leave the version as it is.
        w.data.neg_()
        with mode(), torch.autocast("cpu", torch.bfloat16):
            assert_equal(*(comm_ops.matmul_all_reduce(x, each) for each in (w, w.bfloat16())))
    weight = torch.ones(3, 4, requires_grad=True)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        comm_ops.matmul_all_reduce(x, weight)
    left = weakref.ref(weight)
    del weight
    assert left() is None


def check_autocast_with_checkpointing_and_the_compiler():
    inputs = random((2, 2, 5), (5, 6))

    def block(x, w):
        hidden, _ = comm_ops.all_gather_matmul(x, w)
        return torch.ops.comm_ops.matmul_reduce_scatter(hidden.float(), w.T, None)

    def checkpointed(x, w):
        return checkpoint(block, x, w, use_reentrant=False)

    autocast = torch.autocast("cpu", torch.bfloat16)
    expected = results_and_gradients(autocast(block), inputs)
    assert expected[0][0].dtype == torch.bfloat16
    for function in (checkpointed, compiled(block, backend="aot_eager")):
        assert_equal(results_and_gradients(autocast(function), inputs), expected)

    def inside(x, w, out):
        with torch.autocast("cpu", torch.bfloat16):
            comm_ops.matmul_all_reduce(x, w, out=out)
            return comm_ops.matmul_all_reduce(x, w)

    result = compiled(inside)(*inputs, out := torch.empty(2, 2, 6))
    assert_equal(result, comm_ops.matmul_all_reduce(*(each.bfloat16() for each in inputs)))
    assert_equal(out, comm_ops.matmul_all_reduce(*inputs))
