"""Run on any number of ranks: as global tensors, results and gradients are the unsplit ones."""

import functools

import pytest
import torch
import torch.distributed as dist
from support.split_tensors import as_tuple, assert_equal, compiled, drawn, new_group
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import comm_ops
from comm_ops.pytorch import collectives

WHOLE = Replicate()
MATMUL = ((6, 2, 12), (12, 6), (6,))
ROWS = (Shard(2), Shard(0), WHOLE)


def linear(x, w, b):
    return (x @ w + b,)


def linear_and_input(x, w, b):
    return x @ w + b, x.clone()


def normed(x, w, b, residual, gamma):
    y = x @ w + b + residual
    return y, torch.nn.functional.rms_norm(y, gamma.shape, gamma, 1e-6)


# The unsplit computation, the global shapes, and the placements of the inputs and of the outputs.
OPERATORS = {
    "all_gather_matmul": (
        linear_and_input,
        MATMUL,
        (Shard(0), Shard(1), Shard(0)),
        (Shard(2), WHOLE),
    ),
    "matmul_reduce_scatter": (linear, MATMUL, ROWS, (Shard(0),)),
    "matmul_all_reduce": (linear, MATMUL, ROWS, (WHOLE,)),
    "matmul_all_reduce_add_rms_norm": (
        normed,
        (*MATMUL, (6, 2, 6), (6,)),
        (*ROWS, WHOLE, WHOLE),
        (WHOLE, WHOLE),
    ),
    "allto_all_matmul": (linear_and_input, MATMUL, (Shard(2), WHOLE, WHOLE), (Shard(0), Shard(0))),
    "matmul_allto_all": (linear, MATMUL, (Shard(0), WHOLE, WHOLE), (Shard(2),)),
    "all_gather_add": (
        lambda a, b: (a + b, a.clone()),
        ((6, 4), (6, 4)),
        (Shard(0), WHOLE),
        (WHOLE, WHOLE),
    ),
}


@functools.cache
def mesh():
    """Not the default group, so that a call which falls back on that one is noticed."""
    grid = init_device_mesh("cpu", (1, dist.get_world_size()), mesh_dim_names=("dp", "tp"))
    return grid, DeviceMesh.from_group(dist.new_group(), "cpu")


def split(tensor, placement, on=None):
    on = on or mesh()[1]
    local = (
        tensor.chunk(on.size(), placement.dim)[on.get_local_rank()]
        if placement.is_shard()
        else tensor
    )
    return DTensor.from_local(local.clone(), on, [placement]).requires_grad_(tensor.requires_grad)


def inputs_of(name):
    _, shapes, placements, _ = OPERATORS[name]
    whole = [each.requires_grad_() for each in drawn(*shapes)]
    return whole, [
        split(e.detach(), p).requires_grad_() for e, p in zip(whole, placements, strict=True)
    ]


def gradients(results, inputs, **keywords):
    pairs = zip(results, drawn(*(each.shape for each in results), seed=1), strict=True)
    weights = [split(w, y.placements[0]) if isinstance(y, DTensor) else w for y, w in pairs]
    return torch.autograd.grad(results, inputs, weights, **keywords)


def assert_is_unsplit(actual, expected, placements, exact=True):
    assert [each.placements for each in actual] == [(each,) for each in placements]
    # A replicated tensor is not gathered, so each rank's own copy is compared.
    bounds = {"rtol": 0, "atol": 0} if exact else {"rtol": 1e-5, "atol": 1e-4}
    torch.testing.assert_close([each.full_tensor() for each in actual], list(expected), **bounds)


def assert_operator_is_right(name, function):
    reference, _, placements, result_placements = OPERATORS[name]
    whole, inputs = inputs_of(name)
    expected, results, exact = (
        reference(*whole),
        as_tuple(function(*inputs)),
        reference is not normed,
    )
    assert_is_unsplit(results, expected, result_placements, exact)
    assert_is_unsplit(gradients(results, inputs), gradients(expected, whole), placements, exact)


def check_results_and_gradients_of_dtensors():
    for name, (reference, _, _, placements) in OPERATORS.items():
        more = {"epsilon": 1e-6} if reference is normed else {}
        for namespace in (comm_ops, torch.ops.comm_ops):
            function = functools.partial(getattr(namespace, name), **more)
            assert_operator_is_right(name, function)
            whole, inputs = inputs_of(name)
            with torch.inference_mode():
                results = as_tuple(function(*inputs))
            assert_is_unsplit(results, reference(*whole), placements, reference is not normed)


def check_a_partial_bias_and_a_negative_axis():
    x, w, b = drawn(*MATMUL)
    bias = DTensor.from_local(b, mesh()[1], [Partial()]).requires_grad_()
    y = comm_ops.matmul_all_reduce(split(x, Shard(-1)), split(w, Shard(0)), bias)
    assert_is_unsplit([y], linear(x, w, b * dist.get_world_size()), [WHOLE])
    assert_is_unsplit(torch.autograd.grad(y.sum(), bias), [torch.full((6,), 12.0)], [WHOLE])
    # A bias that masks a column must not turn into NaN where it does not count.
    b[0] = -torch.inf
    y = comm_ops.matmul_all_reduce(*map(split, (x, w, b), ROWS))
    assert_is_unsplit([y], linear(x, w, b), [WHOLE])


def check_the_quantised_matmul_counts_its_addends_once():
    x, w = drawn((4, 6), (6, 3), dtype=torch.int8)
    (bias,), (x3,) = drawn((3,), dtype=torch.int32), drawn((4, 3), dtype=torch.bfloat16)
    scale, by_token = torch.full((3,), 0.5).bfloat16(), torch.full((4,), 2.0)
    floats = [each.requires_grad_() for each in (scale, x3, by_token)]
    ours = [split(each.detach(), WHOLE).requires_grad_() for each in floats]
    y = comm_ops.quant_matmul_all_reduce(
        split(x, Shard(1)), split(w, Shard(0)), ours[0], split(bias, WHOLE), *ours[1:]
    )
    expected = ((x.float() @ w.float() + bias) * scale * by_token[:, None] + x3).bfloat16()
    assert_is_unsplit([y], [expected], [WHOLE])
    actual = torch.autograd.grad(y.sum(), ours)
    assert_is_unsplit(actual, torch.autograd.grad(expected.sum(), floats), [WHOLE] * 3)


def check_second_derivatives_of_dtensors():
    if torch.__version__ < "2.13":
        return  # torch's own to_local and from_local cannot be differentiated twice.

    def second(function, inputs):
        loss = sum((y * y).sum() for y in as_tuple(function(*inputs)))
        first = torch.autograd.grad(loss, inputs, create_graph=True)
        whole = (e.full_tensor() if isinstance(e, DTensor) else e for e in first)
        return torch.autograd.grad(sum(each.sum() for each in whole), inputs)

    for name in ("all_gather_matmul", "matmul_all_reduce", "matmul_reduce_scatter"):
        (reference, _, placements, _), (whole, inputs) = OPERATORS[name], inputs_of(name)
        actual = second(getattr(comm_ops, name), inputs)
        assert_is_unsplit(actual, second(reference, whole), placements)


def check_dtensors_under_autocast():
    whole, inputs = inputs_of("matmul_all_reduce")
    with torch.autocast("cpu", torch.bfloat16):
        y = comm_ops.matmul_all_reduce(*inputs)
        expected = torch.nn.functional.linear(whole[0], whole[1].T, whole[2])
    assert_is_unsplit([y], [expected], [WHOLE])
    actual = torch.autograd.grad(y.sum(), inputs)
    assert_is_unsplit(actual, torch.autograd.grad(expected.sum(), whole), ROWS)


def check_dtensors_compile():
    names = ("all_gather_matmul", "matmul_all_reduce", "matmul_allto_all", "matmul_reduce_scatter")
    pairs = [inputs_of(name) for name in names]

    def function(a, b, c, d):
        ours = comm_ops.matmul_all_reduce(*b), comm_ops.matmul_allto_all(*c, group=c[0].device_mesh)
        return *comm_ops.all_gather_matmul(*a), *ours, torch.ops.comm_ops.matmul_reduce_scatter(*d)

    results = compiled(function)(*(inputs for _, inputs in pairs))
    expected = [
        y for n, (whole, _) in zip(names, pairs, strict=True) for y in OPERATORS[n][0](*whole)
    ]
    assert_is_unsplit(results, expected, [each for n in names for each in OPERATORS[n][3]])
    whole, inputs = ([each for pair in pairs for each in pair[side]] for side in (0, 1))
    placements = [each for name in names for each in OPERATORS[name][2]]
    assert_is_unsplit(gradients(results, inputs), gradients(expected, whole), placements)


def check_what_dtensors_cannot_do_is_explained():
    (grid, line), ranks = mesh(), dist.get_world_size()
    x, w, b = drawn(*MATMUL)
    rows, columns = split(x, Shard(0)), split(w, Shard(1))
    partial = DTensor.from_local(x, line, [Partial()])
    uneven = distribute_tensor(torch.ones(ranks + 1, 12), line, [Shard(0)])
    on_grid = [distribute_tensor(each, grid, [WHOLE, Shard(0)]) for each in (x, w)]
    gather, through_torch = comm_ops.all_gather_matmul, torch.ops.comm_ops.all_gather_matmul
    mistakes = {
        r"x1.redistribute\(placements=\[Shard\(0\)\]\)": lambda: gather(partial, columns),
        r"x2.redistribute\(placements=\[Shard\(1\)\]\)": lambda: through_torch(
            rows, split(w, WHOLE), None
        ),
        r"x1.transpose\(0, 1\)": lambda: gather(rows.transpose(0, 1), columns),
        r"from_local\(bias, x1.device_mesh, \[Shard\(0\)\]\)": lambda: gather(rows, columns, b),
        "uneven: pad that axis": lambda: gather(uneven, columns),
        r'2 dimensions.*mesh\["tp"\]': lambda: gather(*on_grid),
        "x2 is on DeviceMesh.*distribute_tensor": lambda: gather(
            rows, split(w, Shard(1), grid["dp"])
        ),
        "leave group out": lambda: gather(rows, columns, group=grid["dp"]),
        "out cannot go with DTensors": lambda: gather(rows, columns, out=(rows, rows)),
        r"out \(output\) is a DTensor": lambda: gather(x, w, out=(rows, rows)),
        "x1 is a DTensor.*to_local": lambda: comm_ops.plan("all_gather_matmul", rows, columns),
        "takes no DTensors.*to_local": lambda: comm_ops.grouped_mat_mul_allto_allv(rows, columns),
        "x2 has shape.*local tensors": lambda: gather(rows, split(w.T, Shard(1))),
        "x2 must be a torch.Tensor": lambda: gather(rows, None),
        'must be "sum" or "identity"': lambda: comm_ops.matmul_all_reduce(
            *map(split, (x, w), ROWS), all_reduce_backward="mean"
        ),
        "x1 has the placement Partial": lambda: compiled(gather)(partial, columns),
    }
    for message, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            mistake()
    for group in (None, line, dist.group.WORLD):
        assert_equal(gather(rows, columns, group=group)[0].full_tensor(), x @ w)


def check_autograd_notices_a_saved_tensor_that_changed():
    name = "all_gather_matmul"
    _, shapes, placements, _ = OPERATORS[name]

    def weight_gradient(function, changed):
        x, w, b = (each.requires_grad_() for each in map(split, drawn(*shapes), placements))
        y, gathered = function(x, w, b)
        with torch.no_grad():
            {"x": x, "w": w, "y": y, "gathered": gathered}[changed].mul_(2)
        return torch.autograd.grad(y.sum(), w)[0].full_tensor()

    for function in (getattr(comm_ops, name), getattr(torch.ops.comm_ops, name)):
        assert_equal(weight_gradient(function, "x"), weight_gradient(function, "y"))
        for changed in ("w", "gathered"):
            with pytest.raises(RuntimeError, match=r"modified (by an )?inplace"):
                weight_gradient(function, changed)


def check_a_plain_collective_says_what_to_pass():
    (x,) = drawn((6, 2))
    with new_group() as group:
        on = DeviceMesh.from_group(group, "cpu")
        for function in (collectives.all_gather, collectives.reduce_from_group):
            with pytest.raises(TypeError, match=r"takes no DTensors: pass .*\.to_local\(\)"):
                function(split(x, Shard(0), on), group)


def check_peers_hear_of_a_wrong_placement():
    x, w, _ = drawn(*MATMUL)
    for function in (comm_ops.matmul_all_reduce, torch.ops.comm_ops.matmul_all_reduce):
        with new_group() as group:
            on = DeviceMesh.from_group(group, "cpu")
            weight = split(w, Shard(0) if dist.get_rank() else WHOLE, on)
            with pytest.raises((ValueError, RuntimeError), match="x2 has the placement Replicate"):
                function(split(x, Shard(2), on), weight, None)
        assert_equal(comm_ops.matmul_all_reduce(x, w), x @ w * dist.get_world_size())
