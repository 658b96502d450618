"""For each kind of data, the pool of values that an input's elements are drawn from."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.case import INTEGER_KINDS
from comm_ops.cases.formats import (
    FloatFormat,
    float_format,
    integer_range,
    is_float,
    rounded,
    widened,
)
from comm_ops.declaration.dtypes import FLOAT8_DTYPES

POOL_BITS = 16
POOL_SIZE = 2**POOL_BITS
# A result may be squared in float32, as by a norm, and must stay finite there too.
LARGEST_RESULT = 2.0**40


@dataclass(frozen=True)
class Recipe:
    kind: str
    dtype: str
    terms: int
    """The most terms in any one sum, over all ranks."""
    degree: int
    rounds_once: bool
    """No partial result exists, so results may overflow without making the answer ambiguous."""
    first: bool
    """This is the operator's first input."""
    within: tuple[float, float] | None = None
    owner: tuple[int, int] = (0, 1)
    """The rank that `coded` values name, and the rank count."""
    coarse: str | None = None
    """A dtype that must also hold the values drawn from `within`."""


@dataclass(frozen=True)
class Pool:
    stored: np.ndarray
    wide: np.ndarray
    """The same values in float64."""
    whole: bool
    """Every value is an integer."""


@functools.lru_cache(maxsize=16)
def pool_of(recipe: Recipe) -> Pool:
    spans_range = recipe.kind in INTEGER_KINDS and not is_float(recipe.dtype)
    if recipe.dtype in FLOAT8_DTYPES:
        values = _eight_bit_floats(recipe)
    elif is_float(recipe.dtype):
        values = _KINDS[recipe.kind](recipe, float_format(recipe.dtype))
    else:
        values = _all_integers(recipe) if spans_range else _small_integers(recipe)
    if recipe.within and not spans_range:
        values = _confined(values, recipe)
    stored = rounded(values, recipe.dtype)
    wide = widened(stored)
    return Pool(stored, wide, bool((wide == np.rint(wide)).all()))


@functools.cache
def _spread(step: float) -> np.ndarray:
    """Evenly spread points in (0, 1) that use every bit, one set per irrational step."""
    return np.arange(1, POOL_SIZE + 1) * step % 1


def _fractions() -> np.ndarray:
    return _spread((math.sqrt(5) - 1) / 2)


def _signs() -> np.ndarray:
    return np.where(_spread(math.sqrt(2)) < 0.5, -1.0, 1.0)


def _safe_amplitude(recipe: Recipe, form: FloatFormat) -> float:
    """The largest input for which every partial sum, in any order, stays finite."""
    if recipe.rounds_once:
        return form.largest ** (1 / recipe.degree)
    return (min(form.largest / 2, LARGEST_RESULT) / recipe.terms) ** (1 / recipe.degree)


def _kept_finite(values: np.ndarray, recipe: Recipe, form: FloatFormat) -> np.ndarray:
    excess = np.abs(values).max() / _safe_amplitude(recipe, form)
    return values / 2 ** math.ceil(math.log2(excess)) if excess > 1 else values


def _uniform(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    return _kept_finite(10 * _fractions() - 5, recipe, form)


def _normal(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    standard = np.sqrt(-2 * np.log(_fractions())) * np.cos(2 * np.pi * _spread(math.sqrt(2)))
    return _kept_finite(0.5 + 1.5 * standard, recipe, form)


def _positive(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    return _kept_finite(0.25 + 1.75 * _fractions(), recipe, form)


def _small(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    """Small enough for an epsilon to matter, and for an absolute tolerance to hide any fault."""
    return (2 * _fractions() - 1) / 2**9


def _wide(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    least = form.smallest_normal
    if not recipe.rounds_once:
        least = max(least, 1 / LARGEST_RESULT)
    low, high = math.log2(least) / recipe.degree, math.log2(_safe_amplitude(recipe, form) / 2)
    return _signs() * np.exp2(low + (high - low) * _fractions())


def _exact(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    """Integers whose every partial sum is representable, so that no order of adding can round."""
    amplitude = math.floor((form.exact_limit / recipe.terms) ** (1 / recipe.degree))
    if amplitude >= 2:
        return _signs() * np.ceil(amplitude * _fractions())
    # Too many terms even for ones. Thin them out until the magnitudes add up to half the limit.
    density = (form.exact_limit / 2 / recipe.terms) ** (1 / recipe.degree)
    return np.where(_fractions() < density, _signs(), 0.0)


def _coded(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    """Taken in order: rank * period + position % period. An odd period matches no tile."""
    rank, ranks = recipe.owner
    period = max(3, min(int(form.exact_limit / 2 / ranks) - 1, POOL_SIZE - 1) - 1) | 1
    every_code = _kept_finite(np.array([1.0, ranks * period]), recipe, form)
    return every_code[0] * (rank * period + np.arange(1.0, period + 1))


def _sprinkled(specials: list[float], recipe: Recipe, form: FloatFormat) -> np.ndarray:
    """Few enough specials that most of the sums stay finite."""
    count = max(len(specials), POOL_SIZE // (4 * recipe.terms * recipe.degree))
    values = _uniform(recipe, form)
    values[:count] = np.resize(specials, count)
    return values


def _nan(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    return _sprinkled([math.nan], recipe, form)


def _inf(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    return _sprinkled([math.inf, -math.inf], recipe, form)


def _overflow(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    if not recipe.rounds_once:
        return _signs() * _safe_amplitude(recipe, form) * (0.5 + _fractions() / 2)
    values = form.largest * _fractions()
    # The largest number, and what takes it just short of, exactly to and past the tie with Inf.
    last_place = float(form.ulp(np.array(form.largest)))
    edge = [form.largest] * 3 + [last_place / 4, last_place / 2, last_place]
    values[: POOL_SIZE // 4] = np.resize(edge, POOL_SIZE // 4)
    return _signs() * values


def _subnormal(recipe: Recipe, form: FloatFormat) -> np.ndarray:
    if recipe.degree > 1 and not recipe.first:
        # A product of two subnormals is zero, which would test nothing.
        return 2 * _fractions() - 1
    values = 1.25 * form.smallest_normal * _fractions()
    values[: POOL_SIZE // 8] = np.resize([0.0, form.smallest_subnormal], POOL_SIZE // 8)
    return _signs() * values


def _small_integers(recipe: Recipe) -> np.ndarray:
    if recipe.dtype == "bool":
        return np.rint(_fractions())
    least, most = integer_range(recipe.dtype)
    amplitude = max(1, math.floor((min(most, 2**24) / recipe.terms) ** (1 / recipe.degree)))
    return np.floor((amplitude + 1) * _fractions()) * (_signs() if least else 1)


def _all_integers(recipe: Recipe) -> np.ndarray:
    """The dtype's range, as far as the input is defined there and float64 can hold it."""
    least, most = integer_range(recipe.dtype)
    low, high = recipe.within or (least, most)
    least, most = math.ceil(max(least, low, -(2**53))), math.floor(min(most, high, 2**53))
    ends = np.clip([least, most, least + 1, most - 1, least, most, -1, 0, 1], least, most)
    if recipe.kind == "extremes":
        return np.resize(ends, POOL_SIZE).astype(np.float64)
    values = np.minimum(least + np.floor((most - least + 1) * _fractions()), most)
    values[: POOL_SIZE // 16] = np.resize(ends, POOL_SIZE // 16)
    return values


def _eight_bit_floats(recipe: Recipe) -> np.ndarray:
    """Sums of these are kept in a wider dtype, so their own range does not limit the sums."""
    if recipe.dtype == "float8_e8m0fnu":
        return np.exp2(np.floor(5 * _fractions()) - 2)  # It holds only powers of two.
    own = float_format(recipe.dtype)
    if recipe.kind == "subnormal":
        return _subnormal(recipe, own)
    values = _KINDS[recipe.kind](recipe, float_format("float16"))
    return np.where(np.isfinite(values), np.clip(values, -own.largest, own.largest), values)


def _confined(values: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The values that lie in the range; for `uniform`, or if few do, a draw from the range."""
    assert recipe.within
    low, high = recipe.within
    held = widened(rounded(values, recipe.dtype))
    inside = held[(low <= held) & (held <= high)]
    if recipe.kind != "uniform" and inside.size >= values.size / 16:
        return np.resize(inside, values.shape)
    if math.isinf(low) or math.isinf(high):
        low, high = max(low, min(high, 5) - 10), min(high, max(low, -5) + 10)
    drawn = low * (1 - _fractions()) + high * _fractions()
    if recipe.coarse:
        drawn = widened(rounded(drawn, recipe.coarse))
    held = widened(rounded(drawn if is_float(recipe.dtype) else np.rint(drawn), recipe.dtype))
    inside = held[(low <= held) & (held <= high)]
    return np.resize(inside if inside.size else held, POOL_SIZE)


_KINDS = {
    "uniform": _uniform,
    "normal": _normal,
    "positive": _positive,
    "small": _small,
    "wide": _wide,
    "exact": _exact,
    "coded": _coded,
    "nan": _nan,
    "inf": _inf,
    "overflow": _overflow,
    "subnormal": _subnormal,
    **dict.fromkeys(INTEGER_KINDS, _uniform),
}
