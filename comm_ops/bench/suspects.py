"""Telling a slow placement from a noisy moment, by measuring it again."""

from collections.abc import Mapping

import numpy as np

from comm_ops.bench.results import Timing, median_placement

SUSPECT_RATIO = 1.1


def to_measure_again(timings: Mapping[str, Timing]) -> list[str]:
    """The placements of one contender that stand out, after the median one to compare them with.

    Quick ones count too, since a rival's lucky moment would give the worst ratio.
    """
    usual = median_placement(timings)
    suspects = [
        placement
        for placement, timing in timings.items()
        if _distance(timing.median / timings[usual].median) > SUSPECT_RATIO
    ]
    return [usual, *suspects] if suspects else []


def confirmed(first: Mapping[str, Timing], again: Mapping[str, Timing]) -> dict[str, Timing]:
    """Each suspect keeps the measurement in which it stood out less.

    The machine's speed may have changed in between, so the second is scaled to the first.
    """
    usual, kept = median_placement(first), dict(first)
    for placement in again.keys() - {usual}:
        by_round = np.divide(again[placement].round_medians, again[usual].round_medians)
        ratio, level = float(np.median(by_round)), first[usual].median
        before = first[placement].median / level
        if ratio < before if before > 1 else ratio > before:
            # What stands out the other way now is noise as well.
            ratio = max(ratio, 1 / SUSPECT_RATIO) if before > 1 else min(ratio, SUSPECT_RATIO)
            kept[placement] = again[placement].scaled(level * ratio / again[placement].median)
    return kept


def _distance(ratio: float) -> float:
    return max(ratio, 1 / ratio)
