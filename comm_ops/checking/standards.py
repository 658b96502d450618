"""The standards that `--standard` chooses between. Each judges one output, a block at a time."""

import math
from dataclasses import dataclass

import numpy as np

from comm_ops.cases.formats import float_format, rounded, widened
from comm_ops.checking.reference import Reference, same_special
from comm_ops.checking.rounding_direction import misrounded, rounding_bias
from comm_ops.declaration import Output
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions

ALLCLOSE = {"float32": (1e-4, 1e-5), "float16": (1e-3, 1e-3), "bfloat16": (2e-4, 1e-8)}
# From CANN's operator precision standards: the threshold, the cap on any one error, and for
# `dual` the size below which a value counts as small, with the error that counts there.
THRESHOLD = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-13}
ERROR_CAP = {"float16": 0.1, "bfloat16": 0.1, "float32": 0.01}
SMALL_VALUE = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 2.0**-14}
SMALL_ERROR = {"float16": 2.0**-16, "bfloat16": 2.0**-16, "float32": 2.0**-30}
MATCHING_SHARE = 0.99
CAP_ULPS = 32
DUAL_RATIOS = {"MARE": 5.0, "MERE": 1.5, "RMSE": 1.5}
DUAL_SMALL_RATIO = 2.0
# The unfused form's error counts up to so many default bounds, plus this share of the golden.
BASELINE_BOUNDS = 4
BASELINE_SHARE = 1 / 32


@dataclass(frozen=True)
class Standard:
    name: str = "default"
    rtol: float | None = None
    atol: float | None = None

    @classmethod
    def from_options(cls, options: RunOptions) -> "Standard":
        tolerances = options.rtol is not None or options.atol is not None
        if tolerances and options.standard not in ("default", "allclose"):
            raise UsageError(
                f"--rtol and --atol belong to allclose, not --standard {options.standard}"
            )
        return cls("allclose" if tolerances else options.standard, options.rtol, options.atol)

    @property
    def is_stated(self) -> bool:
        return (self.rtol, self.atol) != (None, None)

    def judge(self, reference: Reference, output: Output) -> "Judge":
        dtype = reference.dtype(output)
        if reference.is_unrounded(output) and self.is_stated:
            return _IntegerTolerance(output, dtype, self)
        if self.name == "default" or reference.is_exact(output) or dtype not in THRESHOLD:
            return Judge(output, dtype, self)
        judges = {"allclose": _Allclose, "mixed": _Mixed, "mere-mare": _MereMare, "dual": _Dual}
        return judges[self.name](output, dtype, self)


class Judge:
    """The default: every element lies within its derived bound, and they lean neither way."""

    def __init__(self, output: Output, dtype: str, standard: Standard) -> None:
        self.output, self.dtype, self.standard = output, dtype, standard
        self.flagged = 0
        self._bias = ""

    def examine(
        self, reference: Reference, actual: np.ndarray, baseline: np.ndarray | None
    ) -> np.ndarray:
        """The elements that count against the output."""
        wrong = self._examine(reference, actual, baseline)
        self.flagged += int(np.count_nonzero(wrong))
        return wrong

    def allowed(self, reference: Reference) -> np.ndarray | None:
        """Each element's tolerance; None if the bits must match."""
        return None if reference.is_exact(self.output) else reference.allowance(self.output).bound

    def objection(self) -> str | None:
        """None for a pass. Otherwise what the count of elements does not already say."""
        return self._bias if self.flagged else None

    def _examine(
        self, reference: Reference, actual: np.ndarray, baseline: np.ndarray | None
    ) -> np.ndarray:
        wrong = reference.wrong_beyond_doubt(self.output, actual)
        if not wrong.any() and (bias := rounding_bias(reference, self.output, actual)):
            self._bias = f"each error is within its bound, but {bias.proof}"
            return misrounded(reference, self.output, actual, bias)
        return wrong


class _IntegerTolerance(Judge):
    """`--rtol` and `--atol` widen what an integer output with an unrounded golden may be."""

    def allowed(self, reference: Reference) -> np.ndarray | None:
        nearest = np.abs(widened(reference.nearest(self.output)))
        return (self.standard.atol or 0) + (self.standard.rtol or 0) * nearest

    def _examine(
        self, reference: Reference, actual: np.ndarray, baseline: np.ndarray | None
    ) -> np.ndarray:
        errors = np.abs(widened(actual) - widened(reference.nearest(self.output)))
        return reference.wrong(self.output, actual) & (errors > self.allowed(reference))


class _Tolerance(Judge):
    """Matches NaN and Inf with the rounded golden, and leaves the other elements to a subclass."""

    specials = 0

    def _examine(
        self, reference: Reference, actual: np.ndarray, baseline: np.ndarray | None
    ) -> np.ndarray:
        golden = reference.expected[self.output.name]
        values, nearest = widened(actual), widened(rounded(golden, self.dtype))
        ordinary = np.isfinite(values) & np.isfinite(nearest)
        defined = reference.defined(self.output)
        wrong = np.asarray(~ordinary & ~same_special(actual, values, nearest) & defined)
        ordinary &= defined
        others = None if baseline is None else widened(baseline)
        if others is not None:
            shared = wrong & same_special(actual, values, others)
            # If both forms give little else on ordinary data, both are wrong.
            if reference.call.data != "uniform" or 2 * np.count_nonzero(shared) < shared.size:
                wrong &= ~shared
            # Where only the baseline overflowed, it has no error to compare with.
            others = np.where(np.isfinite(others), others, nearest)
            # An unfused form with a mistake of its own must not excuse the same one in a kernel.
            with np.errstate(invalid="ignore"):
                bound = reference.allowance(self.output).bound
                reach = BASELINE_BOUNDS * bound + BASELINE_SHARE * np.abs(golden)
                others = np.clip(others, golden - reach, golden + reach)
        self.specials += int(np.count_nonzero(wrong))
        kept = None if others is None else others[ordinary]
        wrong[ordinary] = self._flag(values[ordinary], golden[ordinary], kept)
        return wrong

    def allowed(self, reference: Reference) -> np.ndarray | None:
        return self._tolerance(reference.expected[self.output.name])

    def _tolerance(self, golden: np.ndarray) -> np.ndarray:
        return THRESHOLD[self.dtype] * (np.abs(golden) + 1e-7)

    def _flag(
        self, values: np.ndarray, golden: np.ndarray, others: np.ndarray | None
    ) -> np.ndarray:
        return np.abs(values - golden) > self._tolerance(golden)

    def _verdict(self, faults: list[str]) -> str | None:
        if self.specials:
            faults = [f"{self.specials} NaN or Inf do not match", *faults]
        return f"{self.standard.name}: {'; '.join(faults)}" if faults else None


class _Allclose(_Tolerance):
    def _tolerance(self, golden: np.ndarray) -> np.ndarray:
        rtol, atol = ALLCLOSE[self.dtype]
        rtol = rtol if self.standard.rtol is None else self.standard.rtol
        atol = atol if self.standard.atol is None else self.standard.atol
        return atol + rtol * np.abs(widened(rounded(golden, self.dtype)))

    def _flag(
        self, values: np.ndarray, golden: np.ndarray, others: np.ndarray | None
    ) -> np.ndarray:
        return np.abs(values - widened(rounded(golden, self.dtype))) > self._tolerance(golden)


class _Mixed(_Tolerance):
    total = missed = capped = 0

    def _tolerance(self, golden: np.ndarray) -> np.ndarray:
        return THRESHOLD[self.dtype] * (1 + np.abs(golden))

    def _flag(
        self, values: np.ndarray, golden: np.ndarray, others: np.ndarray | None
    ) -> np.ndarray:
        errors = np.abs(values - golden)
        cap = np.maximum(ERROR_CAP[self.dtype], CAP_ULPS * float_format(self.dtype).ulp(golden))
        missed, capped = errors > self._tolerance(golden), errors > cap
        self.total += values.size
        self.missed += int(np.count_nonzero(missed))
        self.capped += int(np.count_nonzero(capped))
        return missed | capped

    def objection(self) -> str | None:
        faults = [f"{self.capped} errors exceed the cap"] if self.capped else []
        matching = 1 - self.missed / max(self.total, 1)
        if matching < MATCHING_SHARE:
            faults.append(f"{matching:.2%} of the elements match, and {MATCHING_SHARE:.0%} must")
        return self._verdict(faults)


@dataclass
class _Errors:
    """The mean and greatest relative error, and the root mean square error."""

    count: int = 0
    relative_sum: float = 0.0
    relative_max: float = 0.0
    square_sum: float = 0.0

    def add(self, values: np.ndarray, golden: np.ndarray) -> None:
        errors = np.abs(values - golden)
        relative = errors / (np.abs(golden) + 1e-7)
        self.count += values.size
        self.relative_sum += float(relative.sum())
        self.relative_max = max(self.relative_max, float(relative.max(initial=0)))
        self.square_sum += float(np.square(errors).sum())

    def measures(self) -> dict[str, float]:
        count = max(self.count, 1)
        root_mean_square = math.sqrt(self.square_sum / count)
        return {
            "MARE": self.relative_max,
            "MERE": self.relative_sum / count,
            "RMSE": root_mean_square,
        }


class _MereMare(_Tolerance):
    def __init__(self, output: Output, dtype: str, standard: Standard) -> None:
        super().__init__(output, dtype, standard)
        self._errors = _Errors()

    def _flag(
        self, values: np.ndarray, golden: np.ndarray, others: np.ndarray | None
    ) -> np.ndarray:
        self._errors.add(values, golden)
        return np.abs(values - golden) >= self._tolerance(golden)

    def objection(self) -> str | None:
        measures = self._errors.measures()
        limits = {"MERE": THRESHOLD[self.dtype], "MARE": 10 * THRESHOLD[self.dtype]}
        return self._verdict(
            [
                f"{name} is {measures[name]:.3g}, and must be under {limit:.3g}"
                for name, limit in limits.items()
                if measures[name] >= limit
            ]
        )


class _Dual(_Tolerance):
    def __init__(self, output: Output, dtype: str, standard: Standard) -> None:
        super().__init__(output, dtype, standard)
        self._own, self._baseline = _Errors(), _Errors()
        self._own_small = self._baseline_small = 0

    def _flag(
        self, values: np.ndarray, golden: np.ndarray, others: np.ndarray | None
    ) -> np.ndarray:
        assert others is not None
        small = np.abs(golden) < SMALL_VALUE[self.dtype]
        errors, baseline_errors = np.abs(values - golden), np.abs(others - golden)
        self._own.add(values[~small], golden[~small])
        self._baseline.add(others[~small], golden[~small])
        self._own_small += int((errors[small] > SMALL_ERROR[self.dtype]).sum())
        self._baseline_small += int((baseline_errors[small] > SMALL_ERROR[self.dtype]).sum())
        return errors > baseline_errors

    def objection(self) -> str | None:
        own, baseline = self._own.measures(), self._baseline.measures()
        floor = SMALL_VALUE[self.dtype]
        ratios = {name: own[name] / max(baseline[name], floor) for name in own}
        limits = dict(DUAL_RATIOS)
        small = "the count of errors in small values"
        ratios[small], limits[small] = (
            self._own_small / max(self._baseline_small, 1),
            DUAL_SMALL_RATIO,
        )
        return self._verdict(
            [
                f"{name} is {ratios[name]:.3g} times the unfused form's, and may be {limit:g} times"
                for name, limit in limits.items()
                if ratios[name] > limit
            ]
        )
