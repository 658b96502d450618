"""The ways from tokens to their experts and back: one for 16-bit floats, and one for wider ones."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ProcessGroup
from torch.nn.functional import pad

import comm_ops
from comm_ops.pytorch.collectives import GroupName, gather_numbers, last_call, require_same_call


class PairRoute:
    """MoE dispatch and combine. `rows` are those that arrived, and `counts` says whose they are."""

    def __init__(
        self, x: Tensor, expert_ids: Tensor, expert_count: int, batch: int, group: ProcessGroup
    ) -> None:
        """`batch` is the most tokens that a rank has."""
        self._expert_ids = expert_ids
        self._common: dict[str, Any] = {
            "moe_expert_num": expert_count,
            "global_bs": batch * group.size(),
            "group": group,
        }
        self._buffer, _, self._assist, counts, self._received, self._tp_counts, _ = (
            comm_ops.moe_distribute_dispatch_v2(x, expert_ids, **self._common)
        )
        self.counts: list[int] = counts.tolist()
        self.rows = self._buffer[: sum(self.counts)]

    def combine(self, results: Tensor, weights: Tensor) -> Tensor:
        if results.requires_grad:
            buffer = pad(results, (0, 0, 0, self._buffer.size(0) - results.size(0)))
        else:
            buffer = self._buffer
            self.rows.copy_(results)
        # CANN wants the TP counts even though that group is empty.
        routing = (self._expert_ids, self._assist, self._received, weights.float(), self._tp_counts)
        return comm_ops.moe_distribute_combine_v2(buffer, *routing, **self._common)


class ExactRoute:
    """Combine would round to 16 bits. Dispatch copies bits, so it carries the rows both ways."""

    def __init__(
        self, x: Tensor, expert_ids: Tensor, expert_count: int, batch: int, group: ProcessGroup
    ) -> None:
        # This also has the kernel check the ids.
        own_rank = torch.full((x.size(0), 1), group.rank(), dtype=torch.bfloat16, device=x.device)
        sources = PairRoute(own_rank, expert_ids, expert_count, batch, group)
        most_rows = max(gather_numbers(group, [sources.rows.size(0)], "an MoE layer"))
        experts, self._order = expert_ids.flatten().sort(stable=True)
        self._shape, top_k = x.shape, expert_ids.size(1)
        self._tokens = self._order // top_k
        self._there = _Move(experts[:, None], expert_count, batch * top_k, group)
        self._back = _Move(sources.rows.int(), group.size(), most_rows, group)
        self.counts = sources.counts
        self.rows = _Moved.apply(x.index_select(0, self._tokens), self._there, self._back)

    def combine(self, results: Tensor, weights: Tensor) -> Tensor:
        rows = _Moved.apply(results, self._back, self._there)
        weighted = rows * weights.flatten()[self._order, None].to(rows.dtype)
        return rows.new_zeros(self._shape).index_add(0, self._tokens, weighted)


@dataclass(frozen=True)
class _Move:
    """Sends each row to one of `target_count` targets, which the ranks share out in order."""

    targets: Tensor
    target_count: int
    most_rows: int
    group: ProcessGroup

    def __call__(self, rows: Tensor) -> Tensor:
        # An empty tensor may count as contiguous with strides that no other dtype can view.
        dense = rows.contiguous().view(-1) if rows.numel() else rows.new_empty(0)
        halves = dense.view(torch.bfloat16).view(rows.size(0), rows.size(1) * rows.itemsize // 2)
        route = PairRoute(halves, self.targets, self.target_count, self.most_rows, self.group)
        return route.rows.view(rows.dtype).detach()


class _Moved(torch.autograd.Function):
    """A move only permutes the rows of all ranks, so its gradient is the move that undoes it."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, move: _Move, undo: _Move) -> Tensor:
        moved = move(rows)
        ctx.moves, ctx.group_name = (undo, move), GroupName(move.group.group_name)
        if ctx.needs_input_grad[0]:
            ctx.group_name.origin = last_call(move.group.group_name)
        return moved

    @staticmethod
    def backward(ctx: Any, d_moved: Tensor) -> tuple[Tensor, None, None]:
        require_same_call(ctx.group_name)
        return _Moved.apply(d_moved, *ctx.moves), None, None
