"""MoE dispatch and combine on tensors of their own, with experts that change nothing."""

import copy
from functools import partial

import numpy as np
import torch

from comm_ops.bench import collectives
from comm_ops.bench.contenders import round_collectives, steps_on
from comm_ops.bench.pages import Pages
from comm_ops.bench.timing import Run, in_turn
from comm_ops.bench.workload import to_torch
from comm_ops.cases.calls import calls_of
from comm_ops.cases.custom import make_case
from comm_ops.cases.inputs import make_input
from comm_ops.control.group import Group
from comm_ops.declaration import find_operator
from comm_ops.pytorch import api

DISPATCH, COMBINE = "moe_distribute_dispatch_v2", "moe_distribute_combine_v2"
HIDDEN, TOP_K, EXPERTS = 7168, 8, 64


class Pair:
    def __init__(
        self, group: Group, tokens: int, routing: str, pages: Pages, global_bs: int = 0
    ) -> None:
        case = make_case(
            find_operator(COMBINE),
            (tokens, HIDDEN, TOP_K, EXPERTS),
            "bfloat16",
            data="uniform",
            attributes={"routing": routing, "global_bs": global_bs},
        )
        call = calls_of(find_operator(COMBINE), case, group.members, "cpu")[0]
        self._group, self._calls, rank = group, call.steps, group.rank
        self._keywords = {"moe_expert_num": EXPERTS, "global_bs": global_bs}
        cpu = torch.device("cpu")
        inputs = {each.name: to_torch(make_input(call, each, rank), cpu) for each in call.inputs}
        # torch's quickest weighted sum takes its weights in bfloat16.
        weights = inputs["expert_scales"].bfloat16().float()
        self._inputs = (inputs["x"], inputs["expert_ids"], weights)
        ids = np.concatenate(group.all_gather(inputs["expert_ids"].flatten().tolist()))
        self.arriving = int((ids // (EXPERTS // group.size) == rank).sum())
        """The rows of expand_x that tokens fill."""
        self._pages, self._owner = pages, object()
        self._place()

    def placed(self) -> "Pair":
        """The same tensors, at the placement that the pages have now."""
        other = copy.copy(self)
        other._place()
        return other

    def _place(self) -> None:
        pages, owner = self._pages, self._owner
        self.x, self.expert_ids, self.weights = (
            pages.copy_of((owner, "input", index), each, ("input", index))
            for index, each in enumerate(self._inputs)
        )
        dispatch = self._calls[0].on(self._group.rank)
        specs = [dispatch.tensors[each.name] for each in dispatch.outputs]
        self.dispatched = tuple(
            pages.tensor(
                (owner, "output", index),
                spec.shape,
                getattr(torch, spec.dtype),
                ("output", index),
                kept_rows=None if index else self.arriving,
            )
            for index, spec in enumerate(specs)
        )
        self.expand_x, _, assist_info, self.token_nums, counts, _, _ = self.dispatched
        self.x_out = pages.tensor((owner, "x_out"), self.x.shape, self.x.dtype, ("output", 0))
        self._handed = (self.expand_x, self.expert_ids, assist_info, counts, self.weights)

    def fused(self) -> tuple[Run, Run]:
        dispatch, combine = (
            partial(api.function_of(name), group=self._group.torch_group("gloo"), **self._keywords)
            for name in (DISPATCH, COMBINE)
        )
        return (
            partial(dispatch, self.x, self.expert_ids, out=self.dispatched),
            partial(combine, *self._handed, out=self.x_out),
        )

    def unfused(self) -> tuple[Run, Run]:
        """The whole form on MPI, and its two Alltoallv calls alone. That one must run second."""
        tensors = (
            (self.x, self.expert_ids, None, None, None, *self.dispatched),
            (*self._handed, None, None, None, None, self.x_out),
        )
        pairs = zip(tensors, self._calls, strict=True)
        steps = [each for pair in pairs for each in steps_on(*pair, self._group.rank)]
        by_mpi = partial(collectives.by_mpi, "all_to_all")
        bare = [by_mpi(each) for each in steps if each.rows is not None]
        return round_collectives(steps, by_mpi), in_turn(bare)

    def loops_without_peer(self) -> dict[str, Run]:
        """Each writes this rank's rows once and sums them. No sorting is timed."""
        in_order = torch.arange(self.expert_ids.numel())
        by_expert = self.expert_ids.flatten().argsort(stable=True)
        rows, firsts = self.expand_x[: len(in_order)], in_order[::TOP_K].contiguous()
        weights = self.weights.flatten().bfloat16()

        def loop(write: Run, places: torch.Tensor) -> Run:
            add_up = partial(torch.embedding_bag, rows, places, firsts, per_sample_weights=weights)
            return in_turn([write, add_up])

        select = partial(torch.index_select, self.x, 0, out=rows)
        repeat = partial(rows.view(-1, TOP_K, HIDDEN).copy_, self.x[:, None])
        return {
            "copy_": loop(repeat, in_order),
            "index_select": loop(partial(select, in_order // TOP_K), in_order),
            "index_select by expert": loop(
                partial(select, by_expert // TOP_K), by_expert.argsort()
            ),
        }

    def spoil_outputs(self) -> None:
        self.expand_x[: self.arriving] = self.x_out[:] = torch.nan

    def require_same_as(self, other: "Pair") -> None:
        """Both sum in float32, but not in one order, so a rare sum is rounded the other way."""
        assert torch.equal(self.token_nums, other.token_nums), "the experts' counts differ"
        count = int(self.token_nums.sum())
        assert torch.equal(self.expand_x[:count], other.expand_x[:count]), "the rows differ"
        exact = self.x.double() * self.weights.double().sum(dim=1, keepdim=True)
        for each in (self, other):
            error = (each.x_out - exact).abs()
            assert (error <= 1.01 * 2**-8 * exact.abs()).all(), "a token's sum is wrong"
