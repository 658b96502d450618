"""The list of MoE faults and correct variants, which the modules beside this one fill."""

from dataclasses import dataclass

from support.planted_moe.pair import Combine, Dispatch

RANKS = 3
DISPATCH, COMBINE = "moe_distribute_dispatch_v2", "moe_distribute_combine_v2"


@dataclass(frozen=True)
class Planted:
    op: str
    dispatch: type
    combine: type
    cases: str
    """A regular expression for the ids of the built-in cases to run. It only saves time."""
    says: tuple[str, ...] = ()
    """Regular expressions, each of which some rank's diagnosis must match."""


FAULTS: dict[str, Planted] = {}
CORRECT: dict[str, Planted] = {}


def fault(*says, cases="^l0_"):
    """A faulty dispatch runs alone, and a faulty combine after the correct dispatch."""

    def register(step):
        if issubclass(step, Dispatch):
            FAULTS[step.__name__] = Planted(DISPATCH, step, Combine, cases, says)
        else:
            FAULTS[step.__name__] = Planted(COMBINE, Dispatch, step, cases, says)
        return step

    return register


def correct(dispatch=Dispatch, cases=""):
    """A variant runs in the chain, which checks both steps."""

    def register(step):
        steps = (step, Combine) if issubclass(step, Dispatch) else (dispatch, step)
        CORRECT[step.__name__] = Planted(COMBINE, *steps, cases)
        return step

    return register
