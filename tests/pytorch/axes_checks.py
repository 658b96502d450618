"""Run on any number of ranks: tensors such as (S, B, H), and a DeviceMesh as the group.

Every rank knows every rank's inputs, so the reference is plain torch with no communication.
"""

import pytest
import torch
import torch.distributed as dist
from support.split_tensors import as_tuple, assert_equal, compiled, drawn, new_group
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

import comm_ops

K, N = 5, 6


def gathering(x, w, b, rank):
    whole = torch.cat(list(x))
    return whole @ w[rank] + b[rank], whole


def scattering(x, w, b, rank):
    total = sum(x[r] @ w[r] + b[r] for r in range(len(x)))
    return (total.tensor_split(len(x))[rank],)


def exchanging_first(x, w, b, rank):
    joined = torch.cat([each.tensor_split(len(x))[rank] for each in x], -1)
    return joined @ w[rank] + b[rank], joined


def exchanging_last(x, w, b, rank):
    products = (x[r] @ w[r] + b[r] for r in range(len(x)))
    return (torch.cat([each.tensor_split(len(x), -1)[rank] for each in products]),)


REFERENCES = {
    "all_gather_matmul": gathering,
    "matmul_reduce_scatter": scattering,
    "allto_all_matmul": exchanging_first,
    "matmul_allto_all": exchanging_last,
}


def inputs_of_all(name, inner, rows=2, seed=0):
    ranks = dist.get_world_size()
    depth = K * ranks if name == "allto_all_matmul" else K
    shapes = (rows * ranks, *inner, K), (depth, N), (N,)
    return drawn(*((ranks, *each) for each in shapes), seed=seed)


def mine(tensors):
    return [each[dist.get_rank()] for each in tensors]


def expected_of(name, everyones):
    return REFERENCES[name](*everyones, dist.get_rank())


def check_leading_axes_in_every_form_of_call():
    for name in REFERENCES:
        function = getattr(comm_ops, name)
        # The first two fold to the same matrix, and must not be taken for each other.
        for inner, rows in [((3,), 2), ((2,), 3), ((2, 1, 3), 1), ((0,), 2), ((3,), 0), ((3,), 2)]:
            everyones = inputs_of_all(name, inner, rows)
            inputs, expected = mine(everyones), expected_of(name, everyones)
            assert_equal(as_tuple(function(*inputs)), expected)
            assert_equal(as_tuple(getattr(torch.ops.comm_ops, name)(*inputs)), expected)
            function(*inputs, out=(out := tuple(torch.ones(e.shape) for e in expected)))
            assert_equal(out, expected)
            launch = comm_ops.plan(name, *inputs)
            launch()
            everyones[0].neg_()
            assert_equal(as_tuple(launch()), expected_of(name, everyones))
            with FakeTensorMode() as mode:
                fakes = as_tuple(function(*map(mode.from_tensor, inputs)))
            assert [each.shape for each in fakes] == [each.shape for each in expected]


def check_a_batch_first_view_is_gathered_along_axis_0():
    for name in 2 * list(REFERENCES):
        everyones = inputs_of_all(name, (3,))
        x, w, b = mine(everyones)
        x = x.transpose(0, 1).contiguous().transpose(0, 1)
        assert_equal(as_tuple(getattr(comm_ops, name)(x, w, b)), expected_of(name, everyones))


def check_derivatives_keep_the_leading_axes():
    for name, reference in REFERENCES.items():
        for inner in ((3, 2), (0,)):
            everyones, directions = (inputs_of_all(name, inner, seed=seed) for seed in (0, 1))

            def ours(*inputs, name=name):
                return as_tuple(getattr(comm_ops, name)(*inputs))

            def loss_of_all(*inputs, reference=reference):
                outputs = (reference(*inputs, rank) for rank in range(dist.get_world_size()))
                return sum(each.square().sum() for results in outputs for each in results)

            leaves = [each.clone().requires_grad_() for each in mine(everyones)]
            actual = torch.autograd.grad(sum(e.square().sum() for e in ours(*leaves)), leaves)
            assert_equal(actual, mine(torch.func.grad(loss_of_all, (0, 1, 2))(*everyones)))
            _, tangents = torch.func.jvp(ours, (*mine(everyones),), (*mine(directions),))
            _, expected = torch.func.jvp(
                lambda *inputs, name=name: expected_of(name, inputs), (*everyones,), (*directions,)
            )
            assert_equal(tangents, expected)


def check_one_graph_serves_any_sequence_and_batch():
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))

    def block(x, w, b):
        hidden, _ = comm_ops.all_gather_matmul(x, w, b, group=mesh)
        return comm_ops.matmul_reduce_scatter(hidden, w.T, group=mesh)

    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(block, backend=counter, dynamic=True)
    for rows, batch in ((4, 7), (5, 3), (7, 4)):
        inputs = mine(inputs_of_all("all_gather_matmul", (batch,), rows))
        leaves = [each.clone().requires_grad_() for each in inputs]
        results = [each(*leaves) for each in (function, block)]
        assert_equal(*results)
        assert_equal(*(torch.autograd.grad(each.sum(), leaves) for each in results))
    assert counter.frame_count == 1


def check_mistakes_with_leading_axes():
    ranks, w = dist.get_world_size(), torch.ones(K, N)
    # The ranks divide the product, but not axis 0.
    for name, depth in (("matmul_reduce_scatter", K), ("allto_all_matmul", ranks * K)):
        with pytest.raises(ValueError, match=f"M = 1 must be a multiple of R = {ranks}.*axis 0"):
            getattr(comm_ops, name)(torch.ones(1, ranks, K), torch.ones(depth, N))
    x = torch.ones(ranks, 2, K)
    with pytest.raises(ValueError, match=rf"has shape \(2, {N}\), but must be \(1, 2, {N}\)"):
        comm_ops.matmul_reduce_scatter(x, w, out=torch.ones(2, N))
    with pytest.raises(ValueError, match=r"x2 has shape \(6, 5\)"):
        comm_ops.matmul_reduce_scatter(x, w.T)
    with pytest.raises(ValueError, match=r"x1 has shape .* up to 8 dimensions"):
        comm_ops.all_gather_matmul(torch.ones(*[1] * 8, K), w)
    with pytest.raises(ValueError, match=r"x1 has shape .* must have 2 dimensions"):
        comm_ops.all_gather_matmul(torch.ones(K), w)


def check_ranks_must_agree_on_each_leading_axis():
    w = torch.ones(K, N)
    for ours, theirs in [((2, 3), (3, 2)), ((6,), (2, 3)), ((1, 2, 3), (1, 3, 2))]:
        for shape in (ours, theirs):
            comm_ops.all_gather_matmul(torch.ones(*shape, K), w)
        shown = "x".join(map(str, (*theirs, K)))
        with pytest.raises(RuntimeError, match=f"shape of x1.*{shown}"):
            comm_ops.all_gather_matmul(torch.ones(*(theirs if dist.get_rank() else ours), K), w)


def check_a_mesh_is_a_group():
    ranks, one = dist.get_world_size(), torch.ones(1, 1)
    grid = init_device_mesh("cpu", (1, ranks), mesh_dim_names=("dp", "tp"))
    for mesh, size in 2 * [(grid["tp"], ranks), (grid["dp"], 1)]:
        x = comm_ops.empty((1, 1), group=mesh).fill_(1)
        assert comm_ops.matmul_all_reduce(x, one, group=mesh).item() == size
        assert comm_ops.plan("matmul_all_reduce", x, one, group=mesh)().item() == size
        leaf = one.clone().requires_grad_()
        comm_ops.matmul_all_reduce(leaf, one, None, mesh).backward()
        assert leaf.grad.item() == size
        assert len(comm_ops.nn.local_experts(ranks, mesh)) == ranks // size

    def total(mesh):
        return comm_ops.matmul_all_reduce(one, one, group=mesh)

    function = compiled(total, backend="eager")
    assert [function(grid[each]).item() for each in ("tp", "dp")] == [ranks, 1]
    for call in (total, compiled(total), lambda mesh: comm_ops.empty(1, group=mesh)):
        with pytest.raises(Exception, match=r'pass that one, such as .*mesh\["tp"\]'):
            call(grid)
    assert total(grid["tp"]).item() == ranks


def check_a_mesh_without_this_rank_is_refused():
    mesh, one = DeviceMesh("cpu", [0]), torch.ones(1, 1)
    if dist.get_rank():
        with pytest.raises(ValueError, match="is not in this DeviceMesh"):
            comm_ops.matmul_all_reduce(one, one, group=mesh)
    assert comm_ops.matmul_all_reduce(one, one).item() == dist.get_world_size()


def check_peers_hear_of_a_mistake_on_a_mesh():
    with new_group() as group:
        x = torch.ones(1, 1, dtype=torch.float32 if dist.get_rank() else torch.float64)
        with pytest.raises((TypeError, RuntimeError), match="x1 has dtype float64"):
            comm_ops.matmul_all_reduce(x, x, group=DeviceMesh.from_group(group, "cpu"))
    assert comm_ops.matmul_all_reduce(x.float(), x.float()).item() == dist.get_world_size()
