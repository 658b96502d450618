"""The collective of an unfused operator, by torch.distributed or MPI, bound to its tensors."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from comm_ops.bench.steps import Steps
from comm_ops.declaration.operator import Collective
from comm_ops.operators.torch_collectives import all_gather_into, reduce_scatter_into


def by_torch(kind: Collective, steps: Steps, group: Any) -> Callable[[], Any]:
    if kind == "all_reduce":
        return partial(dist.all_reduce, steps.receive, group=group)
    if steps.rows is not None:
        return partial(_uneven_by_torch, steps.send, steps.receive, steps.rows, group)
    functions: dict[str, Callable[..., Any]] = {
        "all_gather": all_gather_into,
        "reduce_scatter": reduce_scatter_into,
        "all_to_all": dist.all_to_all_single,
    }
    return partial(functions[kind], steps.receive, steps.send, group=group)


def by_mpi(kind: Collective, steps: Steps) -> Callable[[], Any]:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    if kind in ("all_gather", "all_to_all"):
        tensors = (steps.send, steps.receive)
        send, receive = (MPI.buffer(each.view(-1).view(torch.uint8).numpy()) for each in tensors)
        if (rows := steps.rows) is None:
            move = world.Allgather if kind == "all_gather" else world.Alltoall
            return partial(move, [send, MPI.BYTE], [receive, MPI.BYTE])
        row_bytes = math.prod(steps.send.shape[1:]) * steps.send.itemsize

        def uneven() -> None:
            sent, received = (rows * row_bytes).tolist()
            world.Alltoallv([send, sent, MPI.BYTE], [receive, received, MPI.BYTE])

        return uneven

    def reduction(send: torch.Tensor, receive: torch.Tensor) -> Callable[[], Any]:
        if kind == "all_reduce":
            return partial(world.Allreduce, MPI.IN_PLACE, receive.numpy())
        return partial(world.Reduce_scatter_block, send.numpy(), receive.numpy())

    if steps.send.dtype not in (torch.float16, torch.bfloat16):
        return reduction(steps.send, steps.receive)
    # MPI has no 16-bit floats to add.
    wide_send = steps.send.float()
    wide_receive = wide_send if kind == "all_reduce" else steps.receive.float()
    reduce = reduction(wide_send, wide_receive)

    def widened() -> None:
        wide_send.copy_(steps.send)
        reduce()
        steps.receive.copy_(wide_receive)

    return widened


def _uneven_by_torch(
    send: torch.Tensor, receive: torch.Tensor, rows: np.ndarray, group: Any
) -> None:
    sent, received = rows.tolist()
    dist.all_to_all_single(receive[: sum(received)], send[: sum(sent)], received, sent, group=group)
