"""The list of planted faults and correct variants, which the modules beside this one fill."""

from collections.abc import Callable
from dataclasses import dataclass

RANKS = 3


@dataclass(frozen=True)
class Planted:
    name: str
    op: str
    make: Callable
    """Returns the function afresh, so that each run starts with no state."""
    cases: str
    """Part of the ids of the built-in cases to run. It only saves time."""
    finding: str | None = None
    """The pattern or kind of problem that must be reported; None for a correct variant."""
    says: str = ""


FAULTS: dict[str, Planted] = {}
CORRECT: dict[str, Planted] = {}


def fault(op, finding, says="", *, cases="l0_", stateful=False):
    """`finding` is "" where the honest diagnosis is that there is no known pattern."""

    def register(function):
        make = function if stateful else lambda: function
        FAULTS[function.__name__] = Planted(function.__name__, op, make, cases, finding, says)
        return function

    return register


def correct(op):
    def register(function):
        CORRECT[function.__name__] = Planted(function.__name__, op, lambda: function, "")
        return function

    return register
