"""Shape rules such as `R*M, N`, and the sizes that real shapes give their symbols."""

import functools
import math
import re
import unicodedata
from dataclasses import dataclass, field

from comm_ops.errors import ShapeError

Shape = tuple[int, ...]

RANKS = "R"
MAX_AXES = 8
_FACTOR = r"(?:[A-Za-z]\w*|[1-9]\d*)"
_DIM = re.compile(rf"{_FACTOR}(?:[*/]{_FACTOR})*", re.ASCII)


@dataclass
class Sizes:
    """The value of each symbol, R included, and the axes that each `M...` stands for."""

    values: dict[str, int]
    axes: dict[str, Shape] = field(default_factory=dict)

    def __getitem__(self, symbol: str) -> int:
        return self.values[symbol]

    def __str__(self) -> str:
        return ", ".join(f"{symbol} = {value}" for symbol, value in self.values.items())


@dataclass(frozen=True)
class Dim:
    """A product such as `R*M` or `M/R`. Each factor is a symbol or a number."""

    text: str
    times: tuple[str, ...]
    over: tuple[str, ...]

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(factor for factor in self.times + self.over if not factor.isdigit())

    def evaluate(self, sizes: Sizes) -> int:
        above, below = _product(self.times, sizes), _product(self.over, sizes)
        if below == 0 or above % below:
            raise ShapeError(
                f"{'*'.join(self.times)} = {above} must be a multiple of "
                f"{'*'.join(self.over)} = {below}"
            )
        return above // below

    def match(self, length: int, sizes: Sizes) -> bool:
        """Whether `length` fits. A symbol that has no value yet takes the one that fits."""
        for symbol in self.symbols:
            if symbol not in sizes.values:
                rest = _product(tuple(factor for factor in self.times if factor != symbol), sizes)
                sizes.values[symbol] = length * _product(self.over, sizes) // max(rest, 1)
        return self.evaluate(sizes) == length


@dataclass(frozen=True)
class ShapeRule:
    """Comma-separated dims. A first dim written `M...` is any leading axes whose product is M."""

    text: str
    dims: tuple[Dim, ...]
    folded: bool
    min_axes: int
    max_axes: int

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(symbol for dim in self.dims for symbol in dim.symbols))

    def shape(self, sizes: Sizes) -> Shape:
        lengths = tuple(dim.evaluate(sizes) for dim in self.dims)
        if not self.folded:
            return lengths
        leading = sizes.axes.get(self.dims[0].text, lengths[:1])
        if len(leading) + len(lengths) - 1 > self.max_axes:
            leading = lengths[:1]
        shape = leading + lengths[1:]
        return (1,) * (self.min_axes - len(shape)) + shape

    def lengths(self, name: str, shape: Shape) -> list[tuple[Dim, int]]:
        """Each dim, and its length in the shape of the argument `name`."""
        if not self.min_axes <= len(shape) <= self.max_axes:
            counts = sorted({self.min_axes, self.max_axes})
            raise ShapeError(
                f"{name} has shape {shape}, but must have {' to '.join(map(str, counts))} "
                f"dimensions: ({self.text})"
            )
        split = len(shape) - len(self.dims) + 1
        lengths = (math.prod(shape[:split]), *shape[split:]) if self.folded else shape
        return list(zip(self.dims, lengths, strict=True))

    def match(self, name: str, shape: Shape, sizes: Sizes, *, longer: bool = False) -> None:
        """Check the shape of the argument `name`, adding to `sizes` what it reveals.

        With `longer`, its first axis may exceed the rule's.
        """
        lengths, given = self.lengths(name, shape), str(sizes)
        split = len(shape) - len(self.dims) + 1
        fits = all(dim.match(length, sizes) for dim, length in lengths[longer:])
        if longer:
            fits = fits and lengths[0][1] >= self.dims[0].evaluate(sizes)
        if fits and self.folded:
            known = sizes.axes.setdefault(self.dims[0].text, shape[:split])
            if split > len(known):
                sizes.axes[self.dims[0].text] = shape[:split]
            elif split == len(known) and known != shape[:split]:
                fits, given = False, f"{given}, leading axes {known}"
        if not fits:
            rule = f"{'at least ' * longer}({self.text})"
            raise ShapeError(f"{name} has shape {shape}, but must be {rule} with {given}")


@functools.cache
def parse_dim(text: str) -> Dim:
    compact = text.replace(" ", "")
    if not _DIM.fullmatch(compact):
        raise ShapeError(f"{text!r} is not a size: use names and numbers joined by * or /")
    factors = re.findall(rf"([*/])({_FACTOR})", "*" + compact)
    return Dim(
        compact,
        times=tuple(factor for sign, factor in factors if sign == "*"),
        over=tuple(factor for sign, factor in factors if sign == "/"),
    )


@functools.cache
def parse_rule(text: str, ndim: tuple[int, int] | None = None) -> ShapeRule:
    parts = [part.strip() for part in text.split(",")] if text.strip() else []
    folded = bool(parts) and parts[0].endswith("...")
    if folded:
        parts[0] = parts[0].removesuffix("...")
    elif ndim:
        raise ShapeError(f"ndim applies only to a rule that starts like 'M...', not to {text!r}")
    low, high = ndim or (len(parts), MAX_AXES if folded else len(parts))
    return ShapeRule(text, tuple(parse_dim(part) for part in parts), folded, low, high)


def parse_shape(text: str) -> Shape:
    """Read 240x256, 240×256, 240*256, (240, 256) or [240, 256]."""
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    if plain[:1] + plain[-1:] in ("()", "[]"):
        plain = plain[1:-1].strip().removesuffix(",")
    parts = [part.strip() for part in re.split(r"[x×✕*,]", plain)]
    if not all(re.fullmatch(r"[0-9]{1,18}", part) for part in parts):
        raise ShapeError(f"{text!r} is not a shape: give whole numbers, such as 240x256")
    return tuple(int(part) for part in parts)


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _product(factors: tuple[str, ...], sizes: Sizes) -> int:
    return math.prod(int(factor) if factor.isdigit() else sizes[factor] for factor in factors)
