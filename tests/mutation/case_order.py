"""Puts cases in the order that is likely to kill a mutant soonest."""

import dataclasses
import math
import random

# These change nothing in what the kernel is given.
_SAYS_NOTHING = {"op", "shape", "dtype", "note", "seed", "schedule", "made"}
# A case costs about as much before its first element as for this many.
_OVERHEAD = 200_000


def ordered(cases):
    """Each next case has the most new traits for its cost. Returns those, and then the others."""
    shuffled = random.Random(0).sample(cases, len(cases))
    left = [(case, _traits(case), _cost(case)) for case in shuffled]
    varied, seen = [], set()
    while left and (best := max(left, key=lambda each: len(each[1] - seen) / each[2]))[1] - seen:
        left = [each for each in left if each is not best]
        varied.append(best[0])
        seen |= best[1]
    return varied, [case for case, _, _ in sorted(left, key=lambda each: each[2])]


def _cost(case):
    return (_OVERHEAD + math.prod(case.shape)) * (1 if case.sequence == "single" else 3)


def _traits(case):
    """Refused calls reach no kernel, and edges may take long, so both come late."""
    if case.level == "l2" or case.edge:
        return set()
    names = (each.name for each in dataclasses.fields(case) if each.name not in _SAYS_NOTHING)
    traits = {(name, str(getattr(case, name))) for name in names}
    traits |= {(case.dtype, each) for each in (case.data, case.layout)}
    traits |= {(axis, (n.bit_length() + 2) // 3, n == 1) for axis, n in enumerate(case.shape)}
    return traits | {(case.dtype, math.prod(case.shape).bit_length() // 7, bool(case.absent))}
