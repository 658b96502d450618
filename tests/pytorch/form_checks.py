"""Run on four ranks by test_forms.py: declarations beyond one shape, one dtype and one group."""

import threading
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

import comm_ops

comm_ops.load_project(Path(__file__).parents[1] / "build/cpu_project")


def rows_of(rank):
    """Each rank has another batch."""
    return torch.arange((rank + 1) * 4.0).view(-1, 4) + 100 * rank


def spread_of(factors):
    blocks = [torch.cat([rows_of(rank), torch.zeros(3 - rank, 4)]) for rank in range(4)]
    return torch.cat(blocks) * torch.tensor(factors * (4 // len(factors)))


def check_sizes_follow_the_attributes_and_differ_by_rank():
    x = rows_of(dist.get_rank())
    for factors in ([1.0, 2.0], [3.0], [3.0], (3.0,)):
        y, note = comm_ops.spread(x, capacity=4, factors=factors)
        assert torch.equal(y, spread_of(list(factors))) and note.shape == (32,)
    y, _ = torch.ops.comm_ops.spread(x, None, 4, True, [2.0])
    assert y.dtype == torch.float64 and torch.equal(y, spread_of([2.0]).double())


def check_a_mask_may_have_either_shape():
    rank = dist.get_rank()
    x = rows_of(rank)
    mask = (None, torch.zeros(len(x), dtype=torch.bool), x < 0, x >= 0)[rank]
    expected = spread_of([1.0, 2.0])
    expected[4:12] = 0
    assert torch.equal(comm_ops.spread(x, mask, 4)[0], expected)


def check_out_may_be_longer_and_a_plan_repeats():
    x = rows_of(dist.get_rank())
    out = torch.full((18, 4), -1.0), torch.empty(40, dtype=torch.int32)
    launch = comm_ops.plan("spread", x, capacity=4, factors=[1.0], out=out)
    x *= 2
    assert torch.equal(launch()[0][:16], spread_of([2.0])) and out[0][16:].eq(-1).all()
    with pytest.raises(ValueError, match=r"out \(y\) has shape \(15, 4\), but must be at least"):
        comm_ops.spread(x, capacity=4, out=(out[0][:15], out[1]))


def check_a_graph_with_derived_sizes_compiles():
    def function(x):
        return comm_ops.spread(x, capacity=4, factors=[2.0])[0] + 1

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager", dynamic=True)
    assert torch.equal(compiled(rows_of(dist.get_rank())), spread_of([2.0]) + 1)


def check_lists_and_a_tensor_in_place():
    xs, total = [torch.ones(1, 4), torch.ones(4, 2).T], torch.zeros(4)
    compiled = torch.compile(comm_ops.accumulate, backend="eager")
    for function in (comm_ops.accumulate, torch.ops.comm_ops.accumulate, compiled):
        ys = function(xs, total, [2, 3])
        assert [y.tolist() for y in ys] == [[[2.0] * 4], [[3.0] * 4] * 2]
    out = [torch.empty(1, 4)]
    assert comm_ops.plan("accumulate", xs[:1], total, out=out)()[0] is out[0]
    assert total.tolist() == [7.0] * 4 and out[0].eq(2).all()


def check_a_second_group():
    rank = dist.get_rank()
    columns, rows = (
        dist.new_subgroups_by_enumeration(parts)[0]
        for parts in ([[0, 2], [1, 3]], [[0, 1], [2, 3]])
    )
    x = torch.tensor([10.0**rank])
    assert comm_ops.grid_sum(x).tolist() == [[1111]]
    assert comm_ops.grid_sum(x, group=columns, group_tp=rows).tolist() == [[101], [1010]]
    meshes = [DeviceMesh.from_group(each, "cpu") for each in (columns, rows)]
    assert comm_ops.grid_sum(x, group=meshes[0], group_tp=meshes[1]).tolist() == [[101], [1010]]
    names = columns.group_name, rows.group_name
    assert torch.ops.comm_ops.grid_sum(x, 0, *names).tolist() == [[101], [1010]]


def check_a_thread_for_each_neighbour_raises_no_alarm():
    rank = dist.get_rank()
    links = [dist.new_group([each, (each + 1) % 4]) for each in range(4)]
    totals, both_started = [], threading.Barrier(2)

    def serve(group):
        both_started.wait()
        totals.append(comm_ops.matmul_all_reduce(torch.ones(1, 1), torch.ones(1, 1), group=group))

    # A link has the first thread at one end, and the second at the other.
    threads = [threading.Thread(target=serve, args=(links[each],)) for each in (rank - 1, rank)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert [each.item() for each in totals] == [2, 2]


def check_mistakes_name_the_rule():
    x, total, ids = torch.ones(2, 4), torch.zeros(4), torch.zeros(2, 2, dtype=torch.int32)
    dispatch = comm_ops.moe_distribute_dispatch_v2
    mistakes = {
        "capacity must be at least 2": lambda: comm_ops.spread(x, capacity=1),
        "factors must be a list of float": lambda: comm_ops.spread(x, capacity=2, factors=1.0),
        "mask has dtype float32, but must have bool": lambda: comm_ops.spread(x, x, 2),
        "xs must be a list": lambda: comm_ops.accumulate(x, total),
        r"xs\[1\] has shape \(1, 4\)": lambda: comm_ops.accumulate([x[:1], x[1:]], total),
        "total must be contiguous": lambda: comm_ops.accumulate([x[:1]], torch.zeros(8)[::2]),
        r"total overlaps xs\[0\]": lambda: comm_ops.accumulate([x[:1]], x[0]),
        "has no gradient": lambda: comm_ops.accumulate([x[:1]], total.clone().requires_grad_()),
        "top-k must be 1 to moe_expert_num = 0": lambda: dispatch(x.half(), ids),
        "quant_mode must be 0 or 2": lambda: dispatch(
            x.half(), ids, moe_expert_num=4, quant_mode=1
        ),
    }
    for message, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
            mistake()


def check_dispatch_and_combine_on_the_simulator():
    generator = torch.Generator().manual_seed(dist.get_rank())
    x = torch.randint(-4, 5, (3, 1024), generator=generator).half()
    ids = torch.rand(3, 8, generator=generator).argsort()[:, :2].int()
    rows, _, assist, counts, received, _, _ = comm_ops.window_dispatch(x, ids, moe_expert_num=8)
    # Expert e multiplies its rows by e + 1.
    factors = (torch.arange(2) + 2 * dist.get_rank() + 1).repeat_interleave(counts)
    rows[: len(factors)] *= factors[:, None]
    weights = torch.tensor([[1.0, 0.5]] * 3)
    launch = comm_ops.plan("window_combine", rows, ids, assist, received, weights, moe_expert_num=8)
    assert torch.equal(launch(), (x * ((ids + 1) * weights).sum(1, keepdim=True)).half())
