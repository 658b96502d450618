"""Right ways to write dispatch and combine that differ from the golden's way."""

import torch
from support.planted_moe.catalog import correct
from support.planted_moe.pair import EXPERT, Combine, Dispatch

QUANTISED = "(?<!comm_)quant_mode_2"


@correct()
class ReversesEachExpertsRows(Dispatch):
    def order(self, labels):
        return torch.argsort(-labels[:, EXPERT], stable=True).flip(0)


@correct()
class ShufflesEachExpertsRows(Dispatch):
    def order(self, labels):
        shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
        return shuffled[super().order(labels[shuffled])]

    def to_int8(self, steps):
        """A row of zeros may hold anything."""
        return super().to_int8(steps.nan_to_num(77))


class HandsOverByColumn(Dispatch):
    def hand_over(self, labels):
        counts = torch.full([self.call.local * self.call.ranks], -1)
        counts[0] = len(labels)
        return labels[:, :EXPERT].t().flatten(), counts


@correct(HandsOverByColumn)
class TakesAnotherHandOver(Combine):
    def labels(self, assist, counts):
        return assist[: 3 * int(counts[0])].view(3, -1).t()


@correct()
class ReturnsLongerOutputs(Dispatch):
    def room(self):
        return super().room() + 5


@correct()
class LeavesGarbageInUnusedRows(Dispatch):
    def padded(self, values, length):
        whole = super().padded(values, length)
        whole[len(values) :: 2] = float("nan") if whole.is_floating_point() else -128
        whole[len(values) + 1 :: 2] = 77
        return whole


@correct(cases=QUANTISED)
class DividesByTheScale(Dispatch):
    def quantise(self, rows):
        row_scales = rows.abs().amax(dim=1) / 127
        return self.to_int8(rows / row_scales[:, None]), row_scales


@correct(cases=QUANTISED)
class QuantisesThroughFloat16(Dispatch):
    def to_int8(self, steps):
        return super().to_int8(steps.half())


@correct()
class SumsInReverse(Combine):
    def places(self):
        return super().places()[::-1]
