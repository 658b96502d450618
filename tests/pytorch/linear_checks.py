"""Run by test_parallel_linear.py: the column- and row-parallel layers against nn.Linear."""

import copy
import itertools
import os
import pickle
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import distribute_module, distribute_tensor
from torch.nn import Linear, Sequential, Tanh
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from comm_ops.nn import ColumnParallelLinear, RowParallelLinear, fusing, products
from comm_ops.nn.split import Split

# Two, three and four ranks divide EVEN. None divides ODD, and of four the last gets nothing.
WIDTH, EVEN, ODD = 7, 12, 5
FUSED = ("all_gather_matmul", "matmul_all_reduce", "matmul_reduce_scatter")


def own(tensor, axis):
    """As torch.chunk shares it."""
    if axis is None:
        return tensor
    parts, rank = tensor.chunk(dist.get_world_size(), axis), dist.get_rank()
    return parts[rank] if rank < len(parts) else tensor.narrow(axis, 0, 0)


def assert_same_layer(layer, whole, shape, input_axis, output_axis, run=None, **tolerances):
    """The output and all gradients. An axis is the one along which the ranks share a tensor."""
    whole.zero_grad()
    layer.zero_grad()
    x = torch.randn(shape, dtype=next(whole.parameters()).dtype, requires_grad=True)
    expected = whole(x)
    d_y = torch.randn_like(expected)
    expected.backward(d_y)
    part = own(x.detach(), input_axis).clone().requires_grad_()
    y = (run or layer)(part)
    y.backward(own(d_y, output_axis))
    assert y.is_contiguous()
    assert_close(y, own(expected, output_axis), **tolerances)
    assert_close(part.grad, own(x.grad, input_axis), **tolerances)
    for mine, theirs in zip(layer.modules(), whole.modules(), strict=True):
        is_column = isinstance(mine, ColumnParallelLinear)
        for name, parameter in mine.named_parameters(recurse=False):
            axis = 0 if is_column else 1 if name == "weight" else None
            assert_close(parameter.grad, own(getattr(theirs, name).grad, axis), **tolerances)
    with torch.no_grad():
        assert_close((run or layer)(part), y)


def mlp(inner=EVEN, dtype=None, **options):
    torch.manual_seed(0)
    whole = Sequential(Linear(WIDTH, inner), Tanh(), Linear(inner, WIDTH)).to(dtype)
    up = ColumnParallelLinear.from_linear(whole[0], **options)
    return Sequential(up, Tanh(), RowParallelLinear.from_linear(whole[2], **options)), whole


def sequence(axis):
    return {} if axis is None else {"sequence_parallel": True, "sequence_dim": axis}


def fused_calls(work):
    """The names of the operators that it calls."""
    spies = {f"_{name}": mock.Mock(wraps=getattr(products, f"_{name}")) for name in FUSED}
    with mock.patch.multiple(products, **spies):
        work()
    return {name for name in FUSED if spies[f"_{name}"].called}


def check_each_layer_gives_the_output_and_gradients_of_the_whole():
    torch.manual_seed(0)
    forms = ((), None), ((3,), None), ((2, 1, 3), None), ((0, 2), None), ((EVEN,), 0)
    forms += ((EVEN, 2), 0), ((2, EVEN), 1), ((2, EVEN, 3), -3), ((0, EVEN), 1)
    for (leading, axis), features, is_whole, bias in itertools.product(
        forms, (EVEN, ODD), (False, True), (True, False)
    ):
        whole = Linear(WIDTH, features, bias)
        layer = ColumnParallelLinear.from_linear(whole, gather_output=is_whole, **sequence(axis))
        assert_same_layer(layer, whole, (*leading, WIDTH), axis, None if is_whole else -1)
        whole = Linear(features, WIDTH, bias)
        layer = RowParallelLinear.from_linear(
            whole, input_is_parallel=not is_whole, **sequence(axis)
        )
        assert_same_layer(layer, whole, (*leading, features), None if is_whole else -1, axis)


def check_the_fused_operators_run_where_they_can():
    x = torch.randn(EVEN, 2, WIDTH)
    assert fused_calls(lambda: mlp()[0](x)) == {"matmul_all_reduce"}
    assert fused_calls(lambda: mlp(**sequence(0))[0](x)) == {FUSED[0], FUSED[2]}
    for axis in (None, 0):
        layer, whole = mlp(dtype=torch.float64, **sequence(axis))
        assert_same_layer(layer, whole, x.shape, axis, axis, rtol=1e-12, atol=1e-12)


def check_what_a_card_does_not_take_runs_unfused():
    def fused_on(soc, dtype=torch.float16, depth=256, hosts=1):
        fusing._is_within_limits.cache_clear()
        weight = mock.Mock(device=mock.Mock(type="npu"), dtype=dtype, shape=(8, depth))
        split = mock.Mock(ranks=2, group="", is_even=True)
        with (
            mock.patch.object(fusing, "kernel_and_soc", return_value=("npu", soc)),
            mock.patch.object(fusing, "host_count", return_value=hosts),
        ):
            return [fusing.can_fuse(name, weight, split) for name in FUSED]

    assert fused_on("ascend910b") == [True, True, True]
    assert fused_on("ascend910b", torch.float32) == [False, False, False]
    assert fused_on("ascend910b", depth=255) == [False, True, False]
    assert fused_on("ascend910b", hosts=2) == [False, False, False]
    assert fused_on("ascend910_93", hosts=2) == [True, False, True]
    with mock.patch.object(products, "can_fuse", return_value=False):
        for axis in (None, 1):
            assert_same_layer(*mlp(**sequence(axis)), (2, EVEN, WIDTH), axis, axis)


def check_an_operator_gets_no_bias_and_no_copy_of_the_weight():
    for name, axis, index in zip(FUSED, (0, None, 0), (0, 2, 2), strict=True):
        layers, _ = mlp(**sequence(axis))
        with mock.patch.object(products, f"_{name}", wraps=getattr(products, f"_{name}")) as spy:
            layers(torch.randn(EVEN, WIDTH))
        _, x2 = spy.call_args.args
        assert (
            x2.data_ptr() == layers[index].weight.data_ptr() and "bias" not in spy.call_args.kwargs
        )


def check_a_seed_gives_a_part_of_the_whole_layer():
    for kind, axes in ((ColumnParallelLinear, (0, 0)), (RowParallelLinear, (1, None))):
        torch.manual_seed(1)
        whole, next_draw = Linear(ODD, WIDTH), torch.rand(1)
        torch.manual_seed(1)
        made = kind(ODD, WIDTH)
        copied = kind.from_linear(whole)
        with torch.device("meta"):
            late = kind(ODD, WIDTH)
        assert late.weight.is_meta and torch.rand(1) == next_draw
        torch.manual_seed(1)
        late.to_empty(device="cpu").reset_parameters()
        for layer in (made, copied, late):
            assert list(layer.state_dict()) == ["weight", "bias"]
            assert torch.equal(layer.weight, own(whole.weight, axes[0]))
            assert torch.equal(layer.bias, own(whole.bias, axes[1]))
        assert copied.weight.untyped_storage().nbytes() == copied.weight.nbytes
    whole.weight.requires_grad_(False)
    frozen = RowParallelLinear.from_linear(whole, dtype=torch.bfloat16)
    assert [each.requires_grad for each in frozen.parameters()] == [False, True]
    assert frozen.weight.dtype == frozen.bias.dtype == torch.bfloat16


def check_ranks_with_different_seeds_still_share_one_bias():
    torch.manual_seed(0)
    expected = Linear(EVEN, WIDTH).bias
    torch.manual_seed(dist.get_rank())
    assert torch.equal(RowParallelLinear(EVEN, WIDTH).bias, expected)


def check_groups_meshes_and_copies():
    ranks = dist.get_world_size()
    for group in (dist.new_group(), init_device_mesh("cpu", (ranks,))):
        layer, whole = mlp(group=group)
        for each in (layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
            assert_same_layer(each, whole, (3, WIDTH), None, None)
    grid = init_device_mesh("cpu", (ranks, 1), mesh_dim_names=("dp", "tp"))
    layer, whole = mlp(group=grid["tp"], **sequence(0))
    x = torch.randn(3, WIDTH) + dist.get_rank()
    assert_close(layer(x), whole(x))
    with pytest.raises(ValueError, match=r"mesh\["):
        mlp(group=grid)


def check_autocast_gives_the_dtypes_of_the_whole():
    for inner, axis in itertools.product((EVEN, ODD), (None, 1)):
        layer, whole = mlp(inner, **sequence(axis))
        for each in (layer, whole):
            each.forward = torch.autocast("cpu", torch.bfloat16)(each.forward)
        # A few roundings to 8 bits, of sums of up to about 8.
        assert_same_layer(layer, whole, (2, EVEN, WIDTH), axis, axis, rtol=2**-6, atol=2**-4)
        assert layer(torch.randn(2, EVEN, WIDTH)).dtype == torch.bfloat16


def check_compiled_and_checkpointed_layers():
    backend = os.environ.get("COMPILE_BACKEND", "aot_eager")
    for inner, axis in ((EVEN, None), (EVEN, 1), (ODD, 0)):
        torch.compiler.reset()
        layer, whole = mlp(inner, **sequence(axis))
        if inner == ODD:
            layer[0].gather_output, layer[2].input_is_parallel = True, False
        # Symbolic sizes are slow to trace, so only the long tests have them.
        dynamic = axis == 1 and "COMPILE_BACKEND" in os.environ
        compiled = torch.compile(layer, fullgraph=True, dynamic=dynamic, backend=backend)
        assert_same_layer(layer, whole, (EVEN, EVEN, WIDTH), axis, axis, compiled)
        again = lambda x, layer=layer: checkpoint(layer, x, use_reentrant=False)  # noqa: E731
        assert_same_layer(layer, whole, (EVEN, EVEN, WIDTH), axis, axis, again)


def check_second_derivatives():
    layer, whole = mlp()
    x, results = torch.randn(3, WIDTH, requires_grad=True), []
    for each in (layer, whole):
        (slope,) = torch.autograd.grad(each(x).square().sum(), x, create_graph=True)
        results.append(torch.autograd.grad(slope.square().sum(), (x, each[0].weight)))
    assert_close(results[0], (results[1][0], own(results[1][1], 0)))


def check_errors_say_what_to_pass():
    column, row = ColumnParallelLinear, RowParallelLinear
    width = Split(EVEN, None).width
    for layer, shape, message in (
        (column(WIDTH, EVEN), (3, WIDTH + 1), "takes all 7 features"),
        (column(WIDTH, EVEN, **sequence(1)), (3, WIDTH), "sequence_dim cannot be 1"),
        (row(EVEN, WIDTH), (3, EVEN), "pass input_is_parallel=False"),
        (row(EVEN, WIDTH, input_is_parallel=False), (3, width), "pass input_is_parallel=True"),
        (row(EVEN, WIDTH, **sequence(0)), (ODD, width), "sequence of 5 .* pad it"),
    ):
        with pytest.raises(ValueError, match=message):
            layer(torch.randn(shape))
    with pytest.raises(ValueError, match="sequence_dim must be an axis before the last"):
        column(WIDTH, EVEN, **sequence(-1))
    with pytest.raises(TypeError, match="group="):
        column(WIDTH, EVEN, dist.group.WORLD)
    with pytest.raises(TypeError, match="Conv1d computes something else"):
        row.from_linear(torch.nn.Conv1d(1, 1, 1))
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for layer in (column(EVEN, EVEN), row(EVEN, EVEN)):
        with pytest.raises(ValueError, match=r"is a DTensor.*to_local"):
            layer(distribute_tensor(torch.ones(3, EVEN), mesh))
    with pytest.raises(TypeError, match="holds DTensors"):
        column.from_linear(distribute_module(Linear(WIDTH, EVEN), mesh))
    assert_same_layer(*mlp(), (3, WIDTH), None, None)


def check_peers_hear_of_one_ranks_wrong_input():
    layer = RowParallelLinear(EVEN, WIDTH, group=dist.new_group())
    is_odd = dist.get_rank() == 1
    with pytest.raises(ValueError if is_odd else RuntimeError, match="input_is_parallel=False"):
        layer(torch.randn(3, EVEN if is_odd else layer.weight.size(1)))
