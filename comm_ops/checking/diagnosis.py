"""Naming the pattern of a wrong output, or saying that there is none."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from comm_ops.cases.by_rank import golden_inputs
from comm_ops.cases.golden import Arrays, attributes_by_rank, call_with_context, optional_function
from comm_ops.checking import rank_patterns, value_patterns
from comm_ops.checking.evidence import Evidence, Pattern
from comm_ops.checking.poison import with_unwritten_rows
from comm_ops.checking.reference import Reference
from comm_ops.declaration import Output
from comm_ops.errors import UsageError

NO_PATTERN = "no known pattern"

# The first that fits is taken, so those that are hardest to fit by chance come first.
_EXPLANATIONS = (
    value_patterns.poisoned,
    value_patterns.specials_lost,
    value_patterns.zero_sign_lost,
    value_patterns.flushed,
    value_patterns.rounded_one_way,
    value_patterns.integer_rounding,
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
    for explanation in _EXPLANATIONS:
        # A golden may refuse the inputs that an explanation supposes. That rules it out.
        with contextlib.suppress(UsageError):
            if pattern := explanation(evidence):
                return pattern
    return None


def described(
    reference: Reference, output: Output, actual: Arrays, wrong: np.ndarray
) -> Pattern | None:
    """What the golden's describe_fault says of a wrong output, in the operator's own terms."""
    call, rank = reference.call, reference.rank
    function = optional_function(call.operator, "describe_fault")
    if function is None or reference.block.cuts:
        return None
    inputs = golden_inputs(call, reference.supply).values()
    for each in reference.resolved.outputs:
        if each.partly_filled and each.name in actual:
            rows = max(len(actual[each.name]), reference.resolved.tensors[each.name].shape[0])
            actual = actual | {each.name: with_unwritten_rows(actual[each.name], rows)}
    keywords: dict[str, Any] = {
        "rank": rank,
        "output": output.name,
        "actual": actual,
        "wrong": wrong,
    }
    keywords |= attributes_by_rank(call)
    try:
        text = call_with_context(function, call, rank, *inputs, **keywords)
    except UsageError as error:
        # The output is wrong all the same, and that must not be lost.
        return Pattern("undescribed", f"it could not be described: {error}")
    return Pattern("described", str(text)) if text else None
