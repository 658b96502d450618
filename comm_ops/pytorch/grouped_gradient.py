"""What the derivatives of the two grouped operators share. Each is the transpose of the other.

On the tokens' side, rows are sorted by global expert. On the experts' side, they are sorted by
local expert and then by peer.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from comm_ops.operators.torch_grouped import grouped_product, rows_by_expert, rows_by_peer
from comm_ops.pytorch.collectives import Way, agreed_way, all_to_all
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.linear_gradient import Gradients, linear_tangent, weight_gradient


@dataclass(frozen=True)
class Experts:
    """A rank's experts. Both lists of counts are by peer, and then by local expert."""

    weights: Tensor
    transposed: bool
    token_counts: Sequence[int]
    expert_counts: Sequence[int]
    group_name: str

    def way(self, *, needed: bool, fusable: bool) -> Way:
        # Ranks of these operators often differ, and on a card they cannot be asked.
        needed = needed or not self.weights.is_cpu
        return agreed_way(self.group_name, self.weights.device, needed=needed, fusable=fusable)

    def fetch(self, rows: Tensor) -> Tensor:
        """From the tokens' side to the experts'."""
        arrived = self._exchange(rows, self.token_counts, self.expert_counts)
        order = self._by_expert()
        pieces = arrived.split([*self.expert_counts]) if order else ()
        return torch.cat([arrived[:0], *(pieces[each] for each in order)])

    def send_back(self, rows: Tensor) -> Tensor:
        order = self._by_expert()
        pieces = rows.split([self.expert_counts[each] for each in order]) if order else ()
        by_peer = dict(zip(order, pieces, strict=True))
        leaving = torch.cat([rows[:0], *(by_peer[each] for each in sorted(order))])
        return self._exchange(leaving, self.expert_counts, self.token_counts)

    def rows_gradient(self, d_products: Tensor) -> Tensor:
        return grouped_product(d_products, self.weights, self.expert_counts, not self.transposed)

    def weights_gradient(self, rows: Tensor, d_products: Tensor) -> Tensor:
        if not self.weights.size(0):
            return torch.zeros_like(self.weights)
        lengths = rows_by_expert(self.expert_counts, self.weights.size(0))
        left, right = (d_products, rows) if self.transposed else (rows, d_products)
        pairs = zip(left.split(lengths), right.split(lengths), strict=True)
        # As in weight_gradient, the result has the layout of the weights.
        if self.weights.stride(2) != 1 and self.weights.stride(1) == 1:
            return torch.stack([second.T @ first for first, second in pairs]).mT
        return torch.stack([first.T @ second for first, second in pairs])

    def tangent(self, rows: Tensor, t_rows: Tensor, t_weights: Tensor) -> Tensor:
        how = (self.expert_counts, self.transposed)
        return grouped_product(t_rows, self.weights, *how) + grouped_product(rows, t_weights, *how)

    def _by_expert(self) -> list[int]:
        local = self.weights.size(0)
        return sorted(range(len(self.expert_counts)), key=lambda index: index % local)

    def _exchange(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        ranks = member_group(self.group_name).size()
        counts = (rows_by_peer(sent, ranks), rows_by_peer(received, ranks))
        return all_to_all(rows, self.group_name, *counts)


def local_gradient(
    mm_x: Tensor, mm_weight: Tensor, transposed: bool, d_mm_y: Tensor, needs: Collection[str]
) -> Gradients:
    d_x = d_weight = None
    if "mm_x" in needs:
        d_x = d_mm_y @ (mm_weight if transposed else mm_weight.T)
    if "mm_weight" in needs:
        left, right = (d_mm_y, mm_x) if transposed else (mm_x, d_mm_y)
        d_weight = weight_gradient(left, mm_weight, right)
    return d_x, d_weight


def local_tangent(
    mm_x: Tensor | None, mm_weight: Tensor, transposed: bool, t_x: Tensor, t_weight: Tensor
) -> Tensor | None:
    if mm_x is None:
        return None
    if transposed:
        mm_weight, t_weight = mm_weight.T, t_weight.T
    return linear_tangent(mm_x, mm_weight, t_x, t_weight, None)
