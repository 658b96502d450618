"""Whether an output was rounded one way, and not to nearest. docs/precision.md explains the tests.

Each error of such an output is under one unit in the last place, which most bounds must allow.
"""

import math
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_for_bounds
from comm_ops.cases.formats import float_format, integer_range, is_float, widened
from comm_ops.cases.made_inputs import made_names
from comm_ops.checking.reference import Reference
from comm_ops.declaration import Input, Output

# float32 is left out, since its last place is no coarser than the arithmetic before it.
NARROW_FLOATS = ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
GLANCED_ELEMENTS = 2**10
MOST_ELEMENTS = 2**17
# Half of the elements go the wrong way; a quarter, if only one bit is cut off.
LEAST_MOVED_SHARE = 1 / 8
# In steps. Nearer to a representable number, float32's own errors decide on which side it lies.
MARGIN = 1 / 256
LEAST_IN_GROUP = 48
LEAST_RESULTS = 8
MOST_MISSES = 1 / 32
LEAST_SHARE_OF_MOVES = 1 / 40
BINS = 8
LEAST_FOR_DRIFT = 1024
LEAST_DRIFT = 1 / 8
STANDARD_ERRORS = 6
# In steps, the standard deviation that rounding one shared factor gives to all of its products.
FACTOR_NOISE = 0.4


@dataclass(frozen=True)
class Direction:
    key: str
    text: str
    of_positive: int
    of_negative: int
    """Which way such a number moves: 1 for up."""

    def way(self, values: np.ndarray) -> np.ndarray:
        return np.where(values > 0, self.of_positive, self.of_negative)

    def rounded(self, values: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
        way = self.way(values)
        return way * np.ceil(way * values / steps) * steps


DIRECTIONS = (
    Direction("truncated", "truncated toward zero", -1, 1),
    Direction("floored", "rounded down", -1, -1),
    Direction("ceiled", "rounded up", 1, 1),
    Direction("rounded_away", "rounded away from zero", 1, -1),
)
# Ties may go away from zero, as with CAST_ROUND. Sums have so many that they then drift that way.
TELLING_DRIFTS = DIRECTIONS[:3]


@dataclass(frozen=True)
class Bias:
    direction: Direction
    proof: str


@dataclass(frozen=True)
class _Sample:
    """Elements whose golden needs rounding. Each value comes once, as equal ones err alike."""

    golden: np.ndarray
    actual: np.ndarray
    steps: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Sample":
        return _Sample(*(values[chosen] for values in vars(self).values()))

    @property
    def significands(self) -> np.ndarray:
        return 2 * np.abs(np.frexp(self.golden)[0])


def rounding_bias(reference: Reference, output: Output, actual: np.ndarray) -> Bias | None:
    dtype = reference.dtype(output)
    rounds = dtype in NARROW_FLOATS or reference.is_unrounded(output)
    if not rounds or output.moved or output.has_tolerance or actual.size < 2 * LEAST_IN_GROUP:
        return None
    # Most right kernels give the nearest number nearly everywhere, which a glance shows.
    glance = _sample(reference, output, actual, GLANCED_ELEMENTS)
    moved = np.abs(glance.actual - glance.golden) > glance.steps / 2
    if np.count_nonzero(moved) < LEAST_MOVED_SHARE * moved.size or not moved.any():
        return None
    sample = _sample(reference, output, actual, MOST_ELEMENTS)
    # Small results may have cancelled, and then their errors are many steps long.
    larger = sample.where(np.abs(sample.golden) >= np.median(np.abs(sample.golden)))
    for direction in DIRECTIONS:
        for part in (sample, larger):
            if proof := _matches(part, direction):
                return Bias(direction, proof)
    if not _may_test_drift(reference, output):
        return None
    inputs = [reference.resolved.tensors[each.name].elements for each in reference.resolved.inputs]
    for direction in TELLING_DRIFTS:
        if proof := _drifts(sample, direction, max(min(inputs, default=1), 1)):
            return None if _has_constant(reference, output) else Bias(direction, proof)
    return None


def misrounded(reference: Reference, output: Output, actual: np.ndarray, bias: Bias) -> np.ndarray:
    """The elements that lie beyond the nearest number, on the side of the bias."""
    beyond = widened(actual) - widened(reference.nearest(output))
    way = bias.direction.way(reference.expected[output.name])
    return np.asarray((way * beyond > 0) & reference.defined(output))


def steps_at(values: np.ndarray, dtype: str) -> np.ndarray:
    return float_format(dtype).ulp(values) if is_float(dtype) else np.ones(values.shape)


def _sample(reference: Reference, output: Output, actual: np.ndarray, most: int) -> _Sample:
    dtype, expected = reference.dtype(output), reference.expected[output.name]
    positions = np.arange(min(actual.size, most))
    if actual.size > most:
        # Evenly spread, but in step with no row or tile.
        positions = (positions * (math.sqrt(5) - 1) / 2 % 1 * actual.size).astype(np.int64)
    index = np.unravel_index(positions, expected.shape)
    golden, values = expected[index], widened(actual[index])
    steps = steps_at(golden, dtype)
    with np.errstate(invalid="ignore"):
        usable = np.abs(golden / steps - np.rint(golden / steps)) > MARGIN
    usable &= np.isfinite(values) & np.broadcast_to(reference.defined(output), actual.shape)[index]
    if is_float(dtype):
        form = float_format(dtype)
        usable &= (form.smallest_normal < np.abs(golden)) & (np.abs(golden) < form.largest)
    else:
        least, most_held = integer_range(dtype)
        usable &= (least < golden) & (golden < most_held)
    sample = _Sample(golden, values, steps, *np.divmod(positions, expected.shape[-1])).where(usable)
    return sample.where(np.unique(sample.golden, return_index=True)[1])


def _matches(sample: _Sample, direction: Direction) -> str | None:
    """Nearly every element is exactly the golden rounded that way.

    A factor that was rounded can look so at one end of a binade, and a lost addend within one
    binade. So it must hold at both ends, and outside the commonest binade.
    """
    if sample.golden.size < 2 * LEAST_IN_GROUP:
        return None
    missed = sample.actual != direction.rounded(sample.golden, sample.steps)
    exponents = np.frexp(sample.golden)[1]
    commonest = np.bincount(exponents - exponents.min()).argmax() + exponents.min()
    groups = (sample.significands < 1.3, sample.significands > 1.6, exponents != commonest)
    moves = np.abs(sample.actual - sample.golden) / sample.steps
    for group in (*groups, slice(None)):
        if (
            np.unique(sample.actual[group]).size < LEAST_RESULTS
            or missed[group].size < LEAST_IN_GROUP
        ):
            return None
        # With a rounded factor, x / 3 or 1.001 * x may have no miss, but has no such spread.
        short, long = (moves[group] < 0.1).mean(), (moves[group] > 0.9).mean()
        if missed[group].mean() > MOST_MISSES or min(short, long) < LEAST_SHARE_OF_MOVES:
            return None
    return f"{np.count_nonzero(~missed)} of {missed.size} different results are {direction.text}"


def _may_test_drift(reference: Reference, output: Output) -> bool:
    """Errors must be roundings, which average out, of data that has no side.

    An approximation's error may lean any way, and so may the loss of small addends of one sign.
    """
    call = reference.call
    if call.data != "uniform" or call.case.ranges or any(each.values for each in call.inputs):
        return False
    summed = output.name in arithmetic_for_bounds(call).polynomial
    return summed and reference.dtype(output) in NARROW_FLOATS[:2]


def _has_constant(reference: Reference, output: Output) -> bool:
    """Whether the golden has a factor other than a power of two, or an addend, of its own.

    With a value that is already rounded, a constant rounds alike each time, which may lean any way.
    """
    made = made_names(reference.call)

    def on_whole_inputs(scale: int) -> np.ndarray:
        def supply(tensor: Input, source: int) -> np.ndarray:
            values = reference.supply(tensor, source)
            return values if tensor.name in made else np.rint(values * scale)

        return reference.golden(supply)[output.name]

    results = on_whole_inputs(1)
    if not ((results == np.rint(results)) & (np.abs(results) < 2**53)).all():
        return True
    factor = int(np.gcd.reduce(results.astype(np.int64), axis=None))
    return factor.bit_count() != 1 or bool(on_whole_inputs(0).any())


def _drifts(sample: _Sample, direction: Direction, shared: int) -> str | None:
    """The errors, in steps, lean that way for results of each sign, far beyond chance.

    `shared` is the size of the smallest input, whose elements each act like a constant.
    """
    sizes = np.abs(sample.golden)
    least, usual = np.quantile(sizes, (0.25, 0.5))
    sample = sample.where(sizes >= least)
    if sample.golden.size < LEAST_FOR_DRIFT:
        return None
    errors = direction.way(sample.golden) * (sample.actual - sample.golden) / sample.steps
    for side in (sample.golden > 0, sample.golden < 0):
        # A few clusters of results share their roundings.
        counts, _ = np.histogram(sample.significands[side], BINS, (1, 2))
        if 8 * BINS * counts.min() < errors.size or errors[side].mean() < LEAST_DRIFT:
            return None
    weights = 1 / (1 + np.square(usual / sample.golden))
    drift = np.average(errors, weights=weights)
    shares = weights * (errors - drift) / weights.sum()
    # The elements of a row or a column may share a rounding, so they also count as one.
    totals = (shares, np.bincount(sample.rows, shares), np.bincount(sample.columns, shares))
    noise = max(float(np.linalg.norm(each)) for each in totals)
    noise = math.hypot(noise, FACTOR_NOISE / math.sqrt(shared))
    if drift <= max(LEAST_DRIFT, STANDARD_ERRORS * noise):
        return None
    return f"on average its results lie {drift:.2f} of a last place too far that way"
