"""The MoE pair's gradients, for kernels that may order an expert's rows anew in each dispatch.

Only the hand-over data knows which token a row of expand_x belongs to, and only combine can read
it. So combine takes each row's number to its token, and dispatch brings it back with the token's
gradient. Numbers travel as digits of 0 to 255, which both 16-bit floats hold exactly.

On a card, the pair must be alone on its communicator, and is made to be called in turns. So nothing
else carries data here, and an idle call fills each turn that has none.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from comm_ops.pytorch.moe_gradient import Pair, arrived_rows

_DIGITS = 4
_LEAST_WIDTH = 32


def dispatch_gradient(pair: Pair, d_expand_x: Tensor) -> Tensor:
    pair.dispatch(d_expand_x.new_zeros(pair.routing.expert_ids.size(0), d_expand_x.size(1)))
    d_x, mask = pair.combine(d_expand_x), pair.routing.mask
    # What combine gives a token with nothing active is undefined.
    return d_x if mask is None else torch.where(_by_place(mask).any(1, keepdim=True), d_x, 0)


def combine_gradient(
    pair: Pair, expand_x: Tensor, weights: Tensor, d_out: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of expand_x and of the weights."""
    with torch.no_grad():
        results = _combine_gradient(_Carrier(pair, d_out), expand_x, weights, d_out)
    if not torch.is_grad_enabled():
        return results
    return _FirstOrderOnly.apply(*results, expand_x, weights, d_out)


def _combine_gradient(
    carrier: "_Carrier", expand_x: Tensor, weights: Tensor, d_out: Tensor
) -> tuple[Tensor, Tensor]:
    top_k, places = weights.size(1), carrier.experts.size(1)
    # The first dispatch has room for all but a few columns, which go with the labels.
    head, tail = d_out[:, : carrier.room], d_out[:, carrier.room :]
    heads = carrier.to_experts(head)
    arrived = arrived_rows(carrier.ends, carrier.capacity)
    rows = arrived(expand_x, 0)
    numbers = torch.arange(rows.size(0), dtype=torch.int32, device=rows.device)
    weights = pad(weights, (0, places - top_k), value=1).view(torch.int32)
    labels = torch.cat([carrier.experts + 1, carrier.to_tokens(numbers), weights], dim=1)
    rest = carrier.to_experts(torch.cat([tail, _digits(labels, d_out.dtype).flatten(1)], dim=1))
    labels = _numbers(rest[:, tail.size(1) :].unflatten(1, (3 * places, _DIGITS)))
    experts, positions, weights = (each.flatten() for each in labels.split(places, dim=1))

    # A slot numbers a place of a token of the tables. The last one has only zeros.
    local = experts - 1 - carrier.first_expert
    is_here = (local >= 0) & (local < carrier.ends.size(0))
    every_slot = torch.arange(experts.size(0), device=rows.device)
    slots = every_slot.new_full((rows.size(0) + 1,), experts.size(0) - 1)
    slots = slots.scatter(0, torch.where(is_here, positions, rows.size(0)).long(), every_slot)[:-1]
    d_rows = torch.cat([heads, rest[:, : tail.size(1)]], dim=1)[slots // places].float()
    d_weights = carrier.to_tokens((d_rows * rows).sum(1).view(torch.int32)).view(torch.float32)
    d_rows = (d_rows * weights.view(torch.float32)[slots, None]).to(expand_x.dtype)
    return pad(d_rows, (0, 0, 0, expand_x.size(0) - d_rows.size(0))), d_weights[:, :top_k]


class _Carrier:
    """Takes values between tokens and their experts. Shared experts are numbered after the rest."""

    ends: Tensor
    capacity: int

    def __init__(self, pair: Pair, like: Tensor) -> None:
        routing, rank, ranks = pair.routing, pair.group.rank(), pair.group.size()
        ids, shared = routing.expert_ids, routing.shared_experts if routing.shared_ranks else 0
        self._pair, self._like, self._is_combines_turn = pair, like, False
        self._width = max(like.size(1), _LEAST_WIDTH)
        self._batch = routing.global_bs // ranks if routing.global_bs else ids.size(0)
        self._expert_count = routing.expert_count + shared
        self.room = self._width - _DIGITS
        if rank < routing.shared_ranks:
            self.first_expert = routing.expert_count + rank // (routing.shared_ranks // shared)
        else:
            local = routing.expert_count // (ranks - routing.shared_ranks)
            self.first_expert = (rank - routing.shared_ranks) * local
        if routing.mask is not None:
            ids = torch.where(_by_place(routing.mask), ids, -1)
        others = torch.arange(routing.expert_count, self._expert_count, device=ids.device).int()
        self.experts = torch.cat([ids, torch.where((ids >= 0).any(1, keepdim=True), others, -1)], 1)
        """For each token and place, its expert, or -1."""

    def to_experts(self, columns: Tensor) -> Tensor:
        """A table with a row for each token of all ranks, and one more. Absent ones have zeros."""
        group, tables = self._pair.group, []
        absent = group.size() * self._batch
        tokens = torch.arange(columns.size(0), dtype=torch.int32, device=columns.device)
        label = _digits(tokens + group.rank() * self._batch, columns.dtype)
        for part in columns.split(self.room, dim=1):
            rows = self._dispatch(torch.cat([label, part], dim=1))
            arrived = arrived_rows(self.ends, self.capacity)
            senders = arrived(_numbers(rows[:, :_DIGITS])[:, None], absent)[:, 0].long()
            values = arrived(rows[:, _DIGITS : _DIGITS + part.size(1)], 0)
            tables.append(part.new_zeros(absent + 1, part.size(1)).index_copy(0, senders, values))
        return torch.cat(tables, dim=1)

    def to_tokens(self, numbers: Tensor) -> Tensor:
        """For each token and place, the number of its row. Each expert has columns of its own."""
        rows = torch.arange(numbers.size(0), device=numbers.device)
        experts = self.first_expert + torch.searchsorted(self.ends, rows, right=True)
        columns = experts[:, None] * _DIGITS + torch.arange(_DIGITS, device=numbers.device)
        digits = _digits(numbers, self._like.dtype)
        sums: list[Tensor] = []
        while len(sums) * self._width < self._expert_count * _DIGITS:
            now = digits * (columns // self._width == len(sums))
            sums.append(self._combine(self._no_rows().scatter(1, columns % self._width, now)))
        table = torch.cat(sums, dim=1)[:, : self._expert_count * _DIGITS]
        by_expert = _numbers(table.unflatten(1, (self._expert_count, _DIGITS)))
        by_place = by_expert.gather(1, self.experts.clamp(min=0).long())
        return torch.where(self.experts >= 0, by_place, 0)

    def _dispatch(self, x: Tensor) -> Tensor:
        if self._is_combines_turn:
            self._combine(self._no_rows())
        rows, self.ends = self._pair.dispatch(pad(x, (0, self._width - x.size(1))))
        self.capacity, self._is_combines_turn = rows.size(0), True
        return rows

    def _combine(self, rows: Tensor) -> Tensor:
        if not self._is_combines_turn:
            self._dispatch(self._like)
        self._is_combines_turn = False
        return self._pair.combine(rows)

    def _no_rows(self) -> Tensor:
        return self._like.new_zeros(self.capacity, self._width)


class _FirstOrderOnly(torch.autograd.Function):
    """Digits hide what the results depend on, so a second derivative would be silently wrong."""

    generate_vmap_rule = True

    @staticmethod
    def forward(d_rows: Tensor, d_weights: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        return d_rows.clone(), d_weights.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        raise NotImplementedError(
            "MoE combine has second derivatives only on the CPU kernels of the bundled pair: "
            'call comm_ops.moe_distribute_combine_v2 with use_kernel("cpu")'
        )


def _by_place(mask: Tensor) -> Tensor:
    return mask if mask.dim() == 2 else mask[:, None]


def _digits(numbers: Tensor, dtype: torch.dtype) -> Tensor:
    """Of int32 numbers, along a new last axis."""
    return torch.stack([(numbers >> 8 * each) & 255 for each in range(_DIGITS)], -1).to(dtype)


def _numbers(digits: Tensor) -> Tensor:
    first, second, third, fourth = digits.int().unbind(-1)
    return first | second << 8 | third << 16 | fourth << 24
