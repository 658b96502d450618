"""Dispatch and combine with the faults that people ship."""

import torch
from support.planted_moe.catalog import fault
from support.planted_moe.pair import EXPERT, RANK, TOKEN, Combine, Dispatch

from comm_ops.operators.torch_routing import active_places

QUANTISED = "^l0_.*quant_mode_2"
ONE_AXIS_MASK = "bf16_varied_in_a_row_no_expert_scales_no_scales$"
TWO_AXIS_MASK = "other_shape_of_x_active_mask"
SHARED = "shared_expert_rank_num_1"
A_TOKEN = r"token \d+ of rank \d"


@fault(r"token 5 of rank 1 never reached expert \d+", r"has a count of \d+, but")
class DropsAToken(Dispatch):
    def pairs(self):
        tokens, places = super().pairs()
        kept = (tokens != 5) | (places != 0) | (self.call.rank != 1)
        return tokens[kept], places[kept]


@fault(r"token 2 of rank 0 never reached expert \d+: it is among the rows of expert \d+")
class SendsATokenToTheNextExpert(Dispatch):
    def experts(self):
        experts = self.call.expert_ids.clone()
        if self.call.rank == 0:
            first = experts[2, 0] - experts[2, 0] % self.call.per_rank
            others = set(range(first, first + self.call.per_rank)) - set(experts[2].tolist())
            experts[2, 0] = min(others)
        return experts


@fault(r"token 3 of rank 2 reached expert \d+ twice")
class SendsATokenTwice(Dispatch):
    def pairs(self):
        tokens, places = super().pairs()
        if self.call.rank != 2:
            return tokens, places
        return torch.cat([tokens, torch.tensor([3])]), torch.cat([places, torch.tensor([0])])


@fault(rf"{A_TOKEN} never reached expert \d+: it is among the rows of expert \d+")
class PacksRowsBySenderAlone(Dispatch):
    def order(self, labels):
        return torch.arange(len(labels))


@fault(r"token \d+ of rank 2 never reached expert \d+", cases="hot_expert$")
class GivesAnExpertRoomForTwoBatches(Dispatch):
    def order(self, labels):
        by_expert = (labels[:, EXPERT] == each for each in range(self.call.local))
        return torch.cat([rows.nonzero()[: 2 * self.call.batch, 0] for rows in by_expert])


@fault(rf"{A_TOKEN} never reached expert \d+", cases="fp16.*one_rank")
class GivesARankRoomForEachTokenOnce(Dispatch):
    def order(self, labels):
        return super().order(labels)[: self.call.batch * self.call.ranks]


@fault("holds plain counts, but expert_token_nums_type is 0", cases="type_0")
class IgnoresTheCountType(Dispatch):
    def token_nums(self, counts):
        return counts


@fault("holds running totals, but expert_token_nums_type is 1")
class AlwaysGivesRunningTotals(Dispatch):
    def token_nums(self, counts):
        return counts.cumsum(0)


@fault(r"has a count of \d+, but the tokens routed to it number 0", cases="starved_rank")
class KeepsOldCountsWhenNothingArrives(Dispatch):
    last = None

    def token_nums(self, counts):
        if counts.any() or self.last is None:
            self.last = counts
        return super().token_nums(self.last)


@fault(rf"{A_TOKEN} reached expert \d+, though x_active_mask leaves it out", cases=ONE_AXIS_MASK)
class IgnoresTheMask(Dispatch):
    def pairs(self):
        self.call.mask = None
        return super().pairs()


@fault(rf"{A_TOKEN} reached expert \d+, though x_active_mask leaves it out", cases=TWO_AXIS_MASK)
class MasksOnlyWholeTokens(Dispatch):
    def pairs(self):
        self.call.mask = self.call.mask.any(dim=1)
        return super().pairs()


@fault(rf"{A_TOKEN} never reached shared expert 0", cases=SHARED)
class ForgetsTheSharedExperts(Dispatch):
    def pairs(self):
        return active_places(self.call.expert_ids, self.call.mask, 0).nonzero(as_tuple=True)


@fault(rf"{A_TOKEN} never reached expert \d+", cases="fp16.*uneven")
class TakesAllBatchesToBeLikeItsOwn(Dispatch):
    def order(self, labels):
        order = super().order(labels)
        return order[labels[order, TOKEN] < self.call.tokens]


@fault(rf"{A_TOKEN} never reached expert \d+", "call 2")
class SendsTheTokensOfTwoCallsAgo(Dispatch):
    def __init__(self):
        self.halves, self.calls = {}, 0

    def read(self, x):
        self.calls += 1
        return self.halves.setdefault(self.calls % 2, x.clone())


@fault(
    rf"{A_TOKEN} reached expert \d+ smoothed with row \d+ of scales, not row \d+",
    cases=f"quant_mode_2_{SHARED}",
)
class ForgetsTheSharedRowsOfScales(Dispatch):
    def smoothing_rows(self, experts):
        return experts


@fault(rf"{A_TOKEN} reached expert \d+ rounded towards zero", cases=QUANTISED)
class Truncates(Dispatch):
    def to_int8(self, steps):
        return steps.to(torch.int8)


@fault(
    rf"{A_TOKEN} reached expert \d+ with scale .*: that is its largest magnitude over 128",
    "scaled to a largest magnitude of 128, not 127",
    cases=QUANTISED,
)
class ScalesTo128(Dispatch):
    def quantise(self, rows):
        factors = 128 / rows.abs().amax(dim=1)
        return self.to_int8((rows * factors[:, None]).clamp(max=127)), 1 / factors


@fault(
    rf"{A_TOKEN} reached expert \d+ with scale .*: that is the scale of {A_TOKEN}", cases=QUANTISED
)
class LeavesTheScalesInArrivalOrder(Dispatch):
    def outputs(self, rows, row_scales, labels):
        arrival = torch.argsort(labels[:, RANK] * self.call.batch + labels[:, TOKEN], stable=True)
        return super().outputs(rows, row_scales[arrival], labels)


@fault(rf"{A_TOKEN} reached expert \d+ with scale .*: that is the reciprocal", cases=QUANTISED)
class ReturnsTheFactorAsTheScale(Dispatch):
    def quantise(self, rows):
        rows, row_scales = super().quantise(rows)
        return rows, 1 / row_scales


@fault(rf"{A_TOKEN} got the row of expert \d+ with weight .*: its weights were scaled to sum to 1")
class RenormalisesTheWeights(Combine):
    def weights(self, expert_scales):
        return expert_scales / expert_scales.sum(dim=1, keepdim=True)


@fault(rf"{A_TOKEN} got the row of expert \d+ with weight .*: that is the weight of expert \d+")
class SwapsTheWeights(Combine):
    def weights(self, expert_scales):
        return expert_scales.flip(1)


@fault(rf"{A_TOKEN} got the row of shared expert 0 with weight [\d.]+, not 1", cases=SHARED)
class WeightsTheSharedExperts(Combine):
    def shared_weights(self, expert_scales):
        return expert_scales[:, : self.call.shared]


@fault(rf"{A_TOKEN} lacks its row of shared_expert_x", cases="no_scales_no_x_active_mask$")
class ForgetsSharedExpertX(Combine):
    def with_own(self, total, shared_expert_x):
        return total


@fault(rf"{A_TOKEN} never came back from expert \d+")
class LeavesOutTheLastChoice(Combine):
    def places(self):
        return super().places()[:-1]


@fault(rf"{A_TOKEN} never came back from expert \d+: another row stands in its place")
class ReturnsTheNeighbouringRow(Combine):
    def read(self, expand_x):
        return torch.cat([expand_x[:2].flip(0), expand_x[2:]])


@fault(
    rf"{A_TOKEN} has the right rows and weights, but is off .* as if summed in bfloat16",
    cases="x16x",
)
class SumsIn16Bits(Combine):
    def add(self, total, weights, rows):
        return (total.to(rows.dtype) + weights.to(rows.dtype) * rows).float()
