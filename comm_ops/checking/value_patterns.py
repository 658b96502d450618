"""Explanations that the wrong values give away by themselves."""

import numpy as np

from comm_ops.cases.formats import bits, float_format, is_float, rounded, widened
from comm_ops.checking import poison
from comm_ops.checking.evidence import CONVINCING_COUNT, Evidence, Pattern
from comm_ops.checking.rounding_direction import DIRECTIONS, rounding_bias, steps_at
from comm_ops.declaration import Input

ROUNDING_STEPS = 4
FEW_BY_CHANCE = 3
# The low bits of the NaN in a simulated core's fresh memory.
FRESH_PAYLOAD = 0x35
EXTREME_DATA = ("inf", "overflow", "wide", "subnormal")
HALF_ROUNDOFF = 2.0**-11
_INTEGER_ROUNDINGS = (
    ("truncated", "truncated toward zero", np.trunc),
    ("floored", "rounded down", np.floor),
    ("ceiled", "rounded up", np.ceil),
)
_POISONS = (
    (poison.OUTPUT, "never_written", "never written"),
    (poison.WORKSPACE, "workspace_read", "holds workspace memory that was never written"),
    (poison.GUARD, "outside_read", "holds memory from outside an input"),
    (poison.STALE_INPUT, "late_read", "holds an input read after its rank's call had completed"),
)


def poisoned(evidence: Evidence) -> Pattern | None:
    wrong = evidence.actual[evidence.wrong]
    for bit_pattern, key, text in _POISONS:
        held = poison.holds_poison(wrong, bit_pattern)
        # In other dtypes, poison is an ordinary number, which a few elements may be by chance.
        telling = is_float(evidence.reference.dtype(evidence.output)) and wrong.itemsize > 1
        many_kinds = bit_pattern == poison.GUARD and wrong.itemsize <= 2
        if held.all() and (telling or not many_kinds or wrong.size >= FEW_BY_CHANCE):
            return Pattern(key, text)
        if held.any() and telling:
            return Pattern(key, f"in part, {text}")
    return None


def specials_lost(evidence: Evidence) -> Pattern | None:
    dtype = evidence.reference.dtype(evidence.output)
    if not is_float(dtype):
        return None
    nearest = widened(rounded(evidence.expected[evidence.wrong], dtype))
    values = evidence.values[evidence.wrong]
    if np.isfinite(nearest).any() or not np.isfinite(values).all():
        return None
    if np.isinf(nearest).all() and (np.abs(values) == float_format(dtype).largest).all():
        return Pattern("saturated", "Inf is clamped to the largest finite number")
    lost = "NaN" if np.isnan(nearest).all() else "Inf" if np.isinf(nearest).all() else "NaN or Inf"
    return Pattern("special_lost", f"{lost} became {'a number' if values.any() else 'zero'}")


def zero_sign_lost(evidence: Evidence) -> Pattern | None:
    if evidence.values[evidence.wrong].any() or evidence.expected[evidence.wrong].any():
        return None
    return Pattern("zero_sign", "only the sign of zero differs")


def flushed(evidence: Evidence) -> Pattern | None:
    dtype = evidence.reference.dtype(evidence.output)
    if not is_float(dtype):
        return None
    least = float_format(dtype).smallest_normal
    pattern = Pattern("flushed", "subnormal numbers are flushed to zero")
    vanished = (evidence.values == 0) & (np.abs(evidence.expected) < least)
    survivors = (evidence.values != 0) & (np.abs(evidence.values) < least)
    if vanished[evidence.wrong].all() and evidence.expected[evidence.wrong].all():
        return None if survivors.any() else pattern

    def supply(tensor: Input, rank: int) -> np.ndarray:
        values = evidence.input(tensor, rank)
        return np.where(np.abs(values) < least, values * 0, values)

    return pattern if evidence.explained_by(evidence.suppose(supply)) else None


def another_output(evidence: Evidence) -> Pattern | None:
    dtype = evidence.reference.dtype(evidence.output)
    for name, expected in evidence.reference.expected.items():
        alike = name != evidence.output.name and expected.shape == evidence.actual.shape
        if alike and np.array_equal(bits(rounded(expected, dtype)), bits(evidence.actual)):
            return Pattern("other_output", f"holds the values of {name}")
    return None


def zeros(evidence: Evidence) -> Pattern | None:
    if evidence.values[evidence.wrong].any():
        return None
    return Pattern("zeros", "every wrong element is zero, as if cleared and never written")


def stray_nan(evidence: Evidence) -> Pattern | None:
    if not np.isnan(evidence.values[evidence.wrong]).all():
        return None
    if np.isnan(evidence.expected[evidence.wrong]).all():
        return None
    unwritten, computed = "memory that was never written", "Inf * 0, Inf - Inf or 0 / 0"
    # A conversion may drop the payload, so without it the origin is still open.
    payloads = bits(evidence.actual[evidence.wrong]) & 0x3F
    if evidence.actual.itemsize > 1 and (payloads == FRESH_PAYLOAD).all():
        origin = unwritten
    elif evidence.call.data in EXTREME_DATA or np.isinf(evidence.expected).any():
        origin = computed
    else:
        origin = f"{computed}, or from {unwritten}"
    return Pattern("stray_nan", f"every wrong element is NaN, as from {origin}")


def scaled(evidence: Evidence) -> Pattern | None:
    dtype = evidence.reference.dtype(evidence.output)
    usable = np.isfinite(evidence.expected) & (evidence.expected != 0)
    enough = np.count_nonzero(usable & evidence.wrong) >= CONVINCING_COUNT
    if not (is_float(dtype) and enough and np.isfinite(evidence.values[usable]).all()):
        return None
    values, expected = evidence.values[usable], evidence.expected[usable]
    factor = float(np.median(values / expected))
    slack = ROUNDING_STEPS * float_format(dtype).roundoff
    if abs(factor - 1) <= slack or factor == 0:
        return None
    if (np.abs(values / factor - expected) <= slack * _scale(evidence)[usable]).all():
        return Pattern("scaled", f"scaled by {factor:.4g}")
    return None


def integer_rounding(evidence: Evidence) -> Pattern | None:
    reference, output = evidence.reference, evidence.output
    if is_float(reference.dtype(output)) or output.moved:
        return None
    values, expected = evidence.values[evidence.wrong], evidence.expected[evidence.wrong]
    if not reference.is_unrounded(output):
        few = 20 * values.size <= evidence.wrong.size
        if few and (np.abs(values - expected) == 1).all():
            hint = (
                "if the golden rounds, return the unrounded value, so that ties can go either way"
            )
            return Pattern("off_by_one", f"a few elements are off by one ({hint})")
        return None
    defined = np.broadcast_to(reference.defined(output), evidence.values.shape)
    every, exact = evidence.values[defined], evidence.expected[defined]
    # The kernel's own value is a little off, which decides the outcome next to a whole number.
    slack = HALF_ROUNDOFF * np.abs(exact)
    for key, how, rounding in _INTEGER_ROUNDINGS:
        if ((rounding(exact - slack) <= every) & (every <= rounding(exact + slack))).all():
            return Pattern(key, f"{how}, not rounded to nearest")
    if (values == widened(rounded(expected, reference.dtype(output)))).all():
        return Pattern("wrapped", "values beyond the dtype's range wrap around, and must saturate")
    if (np.abs(values - expected) < 1.5).all():
        return Pattern("rounding", "rounded to the wrong neighbour")
    return None


def rounded_one_way(evidence: Evidence) -> Pattern | None:
    reference, output = evidence.reference, evidence.output
    dtype, expected = reference.dtype(output), evidence.expected
    if reference.is_exact(output):
        return None
    # Other faults may come with it, and then they are what the reader needs to hear of.
    steps = steps_at(expected, dtype)
    beyond = reference.wrong(output, evidence.actual)
    if not (np.abs(evidence.values - expected) <= steps + reference.allowance(output).bound)[
        beyond
    ].all():
        return None
    bias = rounding_bias(reference, output, evidence.actual)
    fitting = [bias.direction] if bias else []
    if not bias and is_float(dtype) and np.count_nonzero(beyond) >= FEW_BY_CHANCE:
        judged = np.isfinite(widened(reference.nearest(output))) & reference.defined(output)
        fitting = [
            e for e in DIRECTIONS if (e.rounded(expected, steps) == evidence.values)[judged].all()
        ]
    return next((Pattern(e.key, f"{e.text}, not rounded to nearest") for e in fitting), None)


def rounding_only(evidence: Evidence) -> Pattern | None:
    dtype = evidence.reference.dtype(evidence.output)
    if not is_float(dtype):
        return None
    if not evidence.reference.wrong(evidence.output, evidence.actual).any():
        return Pattern("rounding", "rounding only, within the default bound")
    errors = np.abs(evidence.values - evidence.expected)[evidence.wrong]
    scale = _scale(evidence)[evidence.wrong]
    own = float_format(dtype)
    # Where the result is exact, nothing was there to round.
    rounds = not evidence.reference.is_exact(evidence.output) and bool(
        evidence.reference.allowance(evidence.output).bound[evidence.wrong].all()
    )
    for name in (dtype, "float16", "bfloat16"):
        form = float_format(name)
        coarser = form.digits < own.digits
        slack = ROUNDING_STEPS * form.roundoff * scale + own.smallest_subnormal
        # A step through a coarser dtype spoils most elements. A few near misses are something else.
        plausible = 4 * errors.size >= evidence.wrong.size if coarser else name == dtype and rounds
        if plausible and (errors <= slack).all():
            if not coarser and not evidence.call.operator.bundled:
                hint = "if the kernel is meant to round that often, raise `roundings` in op.py"
                return Pattern("rounding", f"rounding only ({hint})")
            return Pattern("rounding", "rounding only" + (f", as if in {name}" if coarser else ""))
    return None


def _scale(evidence: Evidence) -> np.ndarray:
    """What rounding errors are relative to: the value, or for one that cancelled, a usual value."""
    sizes = np.abs(evidence.expected)
    finite = sizes[np.isfinite(sizes)]
    if evidence.reference.is_exact(evidence.output) or not finite.size:
        return sizes
    magnitude = evidence.reference.allowance(evidence.output).magnitude
    return np.maximum(sizes, np.minimum(magnitude, 2 * np.median(finite)))
