"""What the gradients of MoE dispatch and combine share. Each calls the pair again."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import find_related
from comm_ops.operators.moe_family import is_hierarchy_on_a2
from comm_ops.pytorch.api import function_of
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.kernels import kernel_and_soc
from comm_ops.pytorch.tensor_kinds import lazy_kind
from comm_ops.pytorch.torch_ops import OPERATORS

_OR_ELSE = "call it under torch.no_grad(), or detach its inputs"


@dataclass(frozen=True)
class Routing:
    """What a dispatch and its combine have in common."""

    expert_ids: Tensor
    mask: Tensor | None
    handed_over: tuple[Tensor, Tensor, Tensor | None]
    """The assist info, and the counts of both groups. CANN wants those of an empty one too."""
    expert_count: int
    shared_experts: int
    shared_ranks: int
    global_bs: int
    comm_alg: str
    group_name: str


class Pair:
    """The pair that an operator belongs to, for more calls with the routing of one of its calls."""

    def __init__(self, operator: Operator, routing: Routing) -> None:
        self.routing, self.group = routing, member_group(routing.group_name)
        self._steps = _pair_of(operator)
        self._kernel, self._soc = kernel_and_soc(operator, routing.expert_ids.device)
        self.is_ours = self._kernel == "cpu" and all(each.bundled for each in self._steps)
        """Other kernels may change their row order, and may need their calls in turns."""
        if self._soc == "ascend910b" and is_hierarchy_on_a2(self.group.size(), routing.comm_alg):
            raise NotImplementedError(
                f"comm_ops.{operator.name} has no gradient with the hierarchy algorithm, which "
                f'fixes the weights at dispatch: pass comm_alg="fullmesh", {_OR_ELSE}'
            )

    def dispatch(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The rows, and their running totals by expert."""
        step = self._steps[0]
        rows, _, _, ends, *_ = function_of(step.name)(
            x, self.routing.expert_ids, expert_token_nums_type=0, **self._keywords(step)
        )
        return rows, ends

    def combine(self, rows: Tensor) -> Tensor:
        """Each token's unweighted sum. The rows are in the order of the original call."""
        step, ids = self._steps[1], self.routing.expert_ids
        ones = torch.ones_like(ids, dtype=torch.float32)
        assist_info, ep_counts, tp_counts = self.routing.handed_over
        return function_of(step.name)(
            rows, ids, assist_info, ep_counts, ones, tp_counts, **self._keywords(step)
        )

    def _keywords(self, step: Operator) -> Mapping[str, Any]:
        routing, algorithm = self.routing, self.routing.comm_alg
        limits = step.limits_on(self._kernel, self._soc)
        takes_it = all(algorithm in e.attributes.get("comm_alg", (algorithm,)) for e in limits)
        return {
            "x_active_mask": routing.mask,
            "moe_expert_num": routing.expert_count,
            "shared_expert_num": routing.shared_experts,
            "shared_expert_rank_num": routing.shared_ranks,
            "global_bs": routing.global_bs,
            "comm_alg": algorithm if takes_it else "",
            "group": self.group,
        }


def refuse_quantised(operator: Operator, attribute: str, mode: int) -> None:
    if mode:
        raise NotImplementedError(
            f"comm_ops.{operator.name} has no gradient with {attribute} = {mode}: use "
            f"{attribute}=0, {_OR_ELSE}"
        )


def arrived_rows(ends: Tensor, capacity: int) -> Callable[[Tensor, int], Tensor]:
    """Cuts off the undefined rows. A graph cannot know their number, so it fills them instead."""
    if not lazy_kind(ends) and not ends.is_meta and not torch._C._len_torch_dispatch_stack():
        count = int(ends[-1])
        return lambda rows, _: rows[:count]
    defined = torch.arange(capacity, device=ends.device)[:, None] < ends[-1]
    return lambda rows, fill: torch.where(defined, rows[:capacity], fill)


def _pair_of(operator: Operator) -> tuple[Operator, Operator]:
    """The dispatch and the combine, as their declarations chain them."""
    known = [*OPERATORS.values()]
    combines = [operator] if operator.after else [each for each in known if each.after]
    # A project's combine may follow a bundled dispatch, but is not that one's own.
    for combine in sorted(combines, key=lambda each: each.root != operator.root):
        dispatch = _first_step(combine)
        is_combine = any(each.taken_from == "assist_info_for_combine" for each in combine.inputs)
        if is_combine and operator in (dispatch, combine) and dispatch in known:
            return dispatch, combine
    raise NotImplementedError(
        f"comm_ops.{operator.name} has no gradient without the other operator of its pair: adopt "
        f"and load both, {_OR_ELSE}"
    )


@functools.cache
def _first_step(operator: Operator) -> Operator:
    return find_related(operator, operator.after[0])
