"""Run on any number of ranks: leading axes, autocast and DTensors reach Ascend C kernels too."""

import pytest
import torch
import torch.distributed as dist
from support.split_tensors import assert_equal, drawn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import comm_ops


def check_a_variant_in_the_simulator():
    """Its bias is float32 in a bfloat16 call."""
    ranks, rank = dist.get_world_size(), dist.get_rank()
    x, w, b = drawn((2 * ranks, 3, 16), (16, 16), (16,))
    with torch.autocast("cpu", torch.bfloat16):
        results = comm_ops.tiled_all_gather_matmul(x.chunk(ranks)[rank], w, b)
        assert_equal(results, (torch.nn.functional.linear(x, w.T, b), x.bfloat16()))
        with pytest.raises(RuntimeError, match=r"shape of x1.*3x2x16"):
            comm_ops.tiled_all_gather_matmul(torch.ones((3, 2, 16) if rank else (2, 3, 16)), w, b)


def check_sums_of_dtensors_in_the_simulator():
    ranks = dist.get_world_size()
    mesh = init_device_mesh("cpu", (ranks,))
    a, b = drawn((6, 16), (6, 16), dtype=torch.float16)
    parts = DTensor.from_local(a, mesh, [Partial()])
    for function, placement in (
        (comm_ops.add_all_reduce, Replicate()),
        (comm_ops.reduce_scatter_add, Shard(0)),
    ):
        result = function(parts, distribute_tensor(b, mesh, [placement]))
        assert result.placements == (placement,)
        assert_equal(result.full_tensor(), ranks * a + b)
