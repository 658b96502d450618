"""Naming the pattern of a wrong output, or saying that there is none."""

from collections.abc import Iterable

import numpy as np

from comm_ops.checking import rank_patterns, value_patterns
from comm_ops.checking.evidence import Evidence, Pattern

NO_PATTERN = "no known pattern"

# The first that fits is taken, so those that are hardest to fit by chance come first.
_EXPLANATIONS = (
    value_patterns.poisoned,
    value_patterns.specials_lost,
    value_patterns.zero_sign_lost,
    value_patterns.flushed,
    rank_patterns.another_call,
    rank_patterns.misplaced_shards,
    rank_patterns.input_miscounted,
    value_patterns.another_output,
    rank_patterns.share_miscounted,
    value_patterns.zeros,
    value_patterns.stray_nan,
    value_patterns.scaled,
    value_patterns.rounding_only,
)


def diagnose(blocks: Iterable[Evidence], tail: str | None) -> list[Pattern]:
    """What the wrong values are, if all `blocks` agree on it, and then where they lie."""
    with np.errstate(all="ignore"):
        found = {_explain(evidence) for evidence in blocks}
    agreed = found.pop() if len(found) == 1 else None
    patterns = [agreed] if agreed else []
    return [*patterns, Pattern("tail", f"only the tail: {tail}")] if tail else patterns


def _explain(evidence: Evidence) -> Pattern | None:
    return next(filter(None, (explanation(evidence) for explanation in _EXPLANATIONS)), None)
