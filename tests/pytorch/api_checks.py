"""What PyTorch programs rely on. Every rank of a three-rank job runs each check."""

import gc
import inspect
import os
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.nn.functional as differentiable

import comm_ops
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused

MATMULS = ["all_gather_matmul", "matmul_reduce_scatter", "matmul_all_reduce"]
BASIC = ["all_gather_add", *MATMULS]
OTHERS = ["matmul_all_reduce_add_rms_norm", "matmul_allto_all", "allto_all_matmul"]


def inputs_of(name, dtype=torch.float32, group=None, seed=0, rows=6):
    """Small whole numbers, so that every order of summation gives the same bits."""
    operator = find_operator(name)
    shape = (rows, 4, 12)[: len(operator.shape_rule.dims)]
    sizes = operator.sizes_of(shape, dist.get_world_size(group))
    tensors = []
    for index, tensor in enumerate(operator.inputs):
        rank = 0 if tensor.replicated else dist.get_rank()
        generator = torch.Generator().manual_seed(1000 * seed + 10 * rank + index)
        tensors.append(
            torch.randint(-3, 4, tensor.rule.shape(sizes), generator=generator).to(dtype)
        )
    return tensors


def attributes_of(name):
    return {each.name: each.default for each in find_operator(name).attributes}


def unfused(name, inputs, group=None):
    return load_unfused(find_operator(name))(*inputs, group=group, **attributes_of(name))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def check_every_operator_matches_its_unfused_form():
    for name in BASIC + OTHERS:
        for seed in range(2):
            inputs = inputs_of(name, seed=seed)
            expected = unfused(name, inputs)
            torch.testing.assert_close(getattr(comm_ops, name)(*inputs), expected)
            arguments = (*inputs, *attributes_of(name).values(), dist.group.WORLD.group_name)
            torch.testing.assert_close(getattr(torch.ops.comm_ops, name)(*arguments), expected)


def check_signatures_are_typed():
    signature = inspect.signature(comm_ops.matmul_all_reduce)
    names = ["x1", "x2", "bias", "group", "out", "all_reduce_backward"]
    assert list(signature.parameters) == names
    assert signature.parameters["bias"].annotation == torch.Tensor | None
    assert signature.return_annotation is torch.Tensor


def check_views_and_empty_tensors():
    a, b = inputs_of("all_gather_add", torch.float16)
    for view in (a.T.contiguous().T, torch.cat([a, a], 1)[:, :4], torch.cat([a[:1], a])[1:]):
        assert_same(comm_ops.all_gather_add(view, b), unfused("all_gather_add", (a, b)))
    unaligned = torch.frombuffer(bytearray(a.nbytes + 1), dtype=a.dtype, offset=1).view(a.shape)
    assert_same(comm_ops.all_gather_add(unaligned.copy_(a), b), unfused("all_gather_add", (a, b)))
    assert comm_ops.all_gather_add(a[:0], b[:0])[0].shape == (0, 4)
    x1, x2, _ = inputs_of("matmul_all_reduce", torch.bfloat16)
    expected = unfused("matmul_all_reduce", (x1, x2, None))
    assert_same(comm_ops.matmul_all_reduce(x1, x2.T.contiguous().T), expected)
    assert_same(comm_ops.matmul_all_reduce(x1.view(2, 3, 4), x2), expected.view(2, 3, 12))


def check_a_plan_sees_new_values_and_keeps_its_tensors():
    first, b = inputs_of("all_gather_add", torch.float16)
    a = comm_ops.empty(first.shape, dtype=torch.float16)
    out = (torch.empty_like(b), torch.empty_like(b))
    launch = comm_ops.plan("all_gather_add", a, b.clone(), out=out)
    gc.collect()
    for seed in range(3):
        a.copy_(inputs_of("all_gather_add", seed=seed)[0])
        assert launch()[0] is out[0]
        assert_same(out, unfused("all_gather_add", (a, b)))
    with pytest.raises(ValueError, match="a must be contiguous"):
        comm_ops.plan("all_gather_add", a.T.contiguous().T, b)


def check_mistakes_are_named_and_leave_the_group_usable():
    a, b = inputs_of("all_gather_add")
    c, gathered = torch.empty_like(b), torch.empty_like(b)
    comm_ops.all_gather_add(a, b, out=(c, gathered))
    mistakes = [
        ((a, b[1:]), {}, r"b has shape \(17, 4\), but must be \(R\*M, N\)"),
        ((a, b.half()), {}, "b has dtype float16, but must have float32"),
        ((a.int(), b.int()), {}, "a has dtype int32"),
        ((a, b.to("meta")), {}, "b is on device meta"),
        ((a.numpy(), b), {}, "a must be a torch.Tensor"),
        ((None, b), {}, "a must be a torch.Tensor"),
        ((a, b), {"group": 3}, "group must be a ProcessGroup"),
        ((a, b), {"out": c}, "out must hold 2"),
        ((a, b), {"out": ()}, "out must hold 2"),
        ((a, b), {"out": (c, gathered[1:])}, r"out \(gather_out\) has shape"),
        ((a, b), {"out": (b, gathered)}, r"out \(c\) overlaps b"),
        ((a, b), {"out": (c, c)}, r"out \(gather_out\) overlaps out \(c\)"),
        ((gathered[6:12], b), {"out": (c, gathered)}, r"out \(gather_out\) overlaps a"),
        ((a.clone().requires_grad_(), b), {"out": (c, gathered)}, "a requires a gradient"),
        ((a, b), {"out": (c.clone().requires_grad_() * 2, gathered)}, "out requires a gradient"),
    ]
    for arguments, keywords, message in mistakes:
        with pytest.raises((TypeError, ValueError), match=message):
            comm_ops.all_gather_add(*arguments, **keywords)
    with pytest.raises(ValueError, match="epsilon is 2"):
        name = "matmul_all_reduce_add_rms_norm"
        getattr(comm_ops, name)(*inputs_of(name), epsilon=2.0)
    assert_same(comm_ops.all_gather_add(a, b), unfused("all_gather_add", (a, b)))


def check_ranks_that_disagree_are_told():
    odd = inputs_of("all_gather_add", rows=5 if dist.get_rank() == 1 else 6)
    with pytest.raises(RuntimeError, match="rank 1") as raised:
        comm_ops.all_gather_add(*odd)
    assert raised.value.culprits == [1]
    inputs = inputs_of("all_gather_add")
    assert_same(comm_ops.all_gather_add(*inputs), unfused("all_gather_add", inputs))


def shared_resources():
    links = [path.resolve().name for path in Path("/proc/self/fd").iterdir() if path.is_symlink()]
    return "".join(links).count("memfd:") + Path("/proc/self/maps").read_text().count("memfd:")


def check_a_subgroup_works_and_its_resources_go_with_it():
    before = shared_resources()
    group = dist.new_group([1, 2])
    if dist.get_rank() == 0:
        with pytest.raises(ValueError, match="rank 0 is not a member"):
            comm_ops.all_gather_add(torch.ones(1, 1), torch.ones(2, 1), group)
        return
    inputs = inputs_of("all_gather_add", group=group)
    launch = comm_ops.plan("all_gather_add", *inputs, group=group)
    assert_same(launch(), unfused("all_gather_add", inputs, group))
    assert shared_resources() > before
    dist.destroy_process_group(group)
    with pytest.raises(RuntimeError, match="destroyed"):
        launch()
    with pytest.raises(ValueError, match="destroyed"):
        comm_ops.all_gather_add(*inputs, group)
    del launch
    gc.collect()
    assert shared_resources() == before


def differentiable_unfused(name, first, second, bias=None):
    def gathered():
        return torch.cat(differentiable.all_gather(first))

    if name == "all_gather_add":
        return (rows := gathered()) + second, rows
    if name == "all_gather_matmul":
        return (rows := gathered()) @ second + bias, rows
    total = differentiable.all_reduce(first @ second + bias)
    return total.chunk(3)[dist.get_rank()] if name == "matmul_reduce_scatter" else total


def gradients(function, inputs):
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    outputs = function(*leaves)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    generator = torch.Generator().manual_seed(dist.get_rank())
    weights = [torch.randint(-2, 3, output.shape, generator=generator) for output in outputs]
    loss = sum((output * weight).sum() for output, weight in zip(outputs, weights, strict=True))
    return torch.autograd.grad(loss, leaves)


def check_gradients_match_the_unfused_form():
    for name in BASIC:
        inputs = inputs_of(name)
        expected = gradients(lambda *xs, name=name: differentiable_unfused(name, *xs), inputs)
        assert_same(gradients(getattr(comm_ops, name), inputs), expected)


def check_opcheck_passes():
    for name in BASIC + OTHERS:
        inputs = [tensor.requires_grad_() for tensor in inputs_of(name)]
        arguments = (*inputs, *attributes_of(name).values(), dist.group.WORLD.group_name)
        results = torch.library.opcheck(getattr(torch.ops.comm_ops, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def check_a_whole_graph_compiles():
    def layer(x1, x2, bias):
        hidden, _ = comm_ops.all_gather_matmul(x1, x2, bias, group=dist.group.WORLD)
        return comm_ops.matmul_reduce_scatter(hidden.relu(), x2.T)

    backend = os.environ.get("COMPILE_BACKEND", "aot_eager")
    compiled = torch.compile(layer, fullgraph=True, backend=backend)
    for rows in (6, 9):
        inputs = inputs_of("all_gather_matmul", rows=rows)
        assert_same(compiled(*inputs), layer(*inputs))
    assert_same(gradients(compiled, inputs), gradients(layer, inputs))


def check_a_compiled_call_checks_out():
    x1, x2, _ = inputs_of("matmul_all_reduce")
    expected = comm_ops.matmul_all_reduce(x1, x2)

    def into(out):
        return comm_ops.matmul_all_reduce(x1, x2, out=out)

    whole = torch.compile(into, fullgraph=True, backend="aot_eager")
    assert_same(whole(torch.empty_like(expected)), expected)
    for wrong in (expected.half(), torch.empty(2, *expected.shape)):
        torch.compiler.reset()
        with pytest.raises(ValueError, match=r"out \(output\) has"):
            torch.compile(into, backend="aot_eager")(wrong)
    torch.compiler.reset()


def check_the_simulated_kernel_can_be_chosen():
    x = torch.arange(-40.0, 41.0).view(9, 9)
    assert_same(comm_ops.abs(x), x.abs())
    inputs = inputs_of("all_gather_add", torch.float16)
    comm_ops.use_kernel("sim")
    try:
        assert_same(comm_ops.all_gather_add(*inputs), unfused("all_gather_add", inputs))
        assert "sim_all_gather_add" in Path("/proc/self/maps").read_text()
    finally:
        comm_ops.use_kernel("auto")
    assert_same(comm_ops.all_gather_add(*inputs), unfused("all_gather_add", inputs))
