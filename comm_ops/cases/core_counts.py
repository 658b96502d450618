"""The cases of L1 that run again on the other models of the simulated chip."""

import dataclasses
import math
from collections.abc import Sequence

from comm_ops.cases.case import Case
from comm_ops.cases.search import Search
from comm_ops.cases.shapes import LARGE_ELEMENTS
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS

# A tiling may give a core several rows, or a whole tile of them, before it takes another core.
ROWS_OF_A_CORE = 16


def other_core_cases(search: Search, plain: Sequence[Case], matrix: Sequence[Case]) -> list[Case]:
    """For each count: the usual call, and those likeliest to keep every core busy."""
    counts = list(SOCS[search.soc or DEFAULT_SOC].models)
    usual = [case for case in matrix if case.layout == "contiguous" and case.split == "whole"]
    usual = [case for case in usual if case.sequence in ("single", "in_a_row") and case.shape]
    by_size = sorted(usual, key=lambda case: -math.prod(case.shape))
    enough = ROWS_OF_A_CORE * max(counts)
    by_rows = sorted(
        (case for case in by_size if case.shape[0] > max(counts)),
        key=lambda case: abs(case.shape[0] - enough),
    )
    chosen: list[Case] = []
    for candidates in (
        [dataclasses.replace(c, sequence="in_a_row") for c in plain],
        by_size,
        by_rows,
    ):
        quick = (
            c for c in candidates if not search.objection(c) and search.work(c) <= LARGE_ELEMENTS
        )
        new = (case for case in quick if all(case.shape != each.shape for each in chosen))
        if first := next(new, None):
            # Between them they cover the dtypes.
            alike = [c for c in candidates if c.shape == first.shape and not search.objection(c)]
            chosen.append(min(alike, key=lambda c: sum(c.dtype == each.dtype for each in chosen)))
    return [dataclasses.replace(case, cores=count) for count in counts[1:] for case in chosen]
