"""The shapes that L1 tries, derived from an operator's shape rule, tiles and limits."""

import math
from collections.abc import Collection, Iterable, Iterator

from comm_ops.declaration import Operator
from comm_ops.declaration.shapes import RANKS, Dim, Shape, Sizes, parse_dim

# 32, 64, 256 and 512 bytes of 2- and 4-byte elements: a copy block, a cache line, a vector
# instruction and a burst.
ROW_ALIGNMENTS = (8, 16, 32, 64, 128, 256)
# A cube tile, and the vector cores over which rows are usually shared out.
COLUMN_ALIGNMENTS = (16, 48)
SMALL_PRIMES = (5, 19, 17, 3)
MEDIUM_PRIMES = (37, 67, 53, 3)
LARGER_PRIMES = (131, 251, 127, 3)
LONGER_THAN_UB = 131_101
LONG_SUM = 1024
LARGE_ELEMENTS = 2**21
LARGE_PRODUCTS = 2**27


class ShapeMaker:
    """Makes shapes that obey the shape rules for each of `rank_counts`, whatever the device."""

    def __init__(self, operator: Operator, rank_counts: Iterable[int]) -> None:
        self._operator = operator
        self._rank_counts = tuple(rank_counts)
        self._dims = operator.shape_rule.dims

    def sample(self) -> Shape:
        return self.fit(self._operator.sample)

    def least(self) -> Shape:
        return self._supported([1] * len(self._dims))

    def small(self) -> Shape:
        return self._supported(SMALL_PRIMES)

    def medium(self) -> Shape:
        return self._supported(MEDIUM_PRIMES)

    def large(self) -> Shape:
        """As large as is quick to check: several times the UB, and about as much at any R."""
        shape = self.medium()
        for axis in list(range(len(shape))) * 24:
            grown = self.fit(self._with(shape, axis, 2 * shape[axis]))
            shape = grown if self._affordable(grown) else shape
        return shape

    def resized(self, shape: Shape) -> Shape:
        """Another shape for a call between two of `shape`."""
        if not (self._operator.scenarios or self._operator.requires):
            return self.small()
        return self.shortened(shape, self._operator.shape_rule.symbols[:1], 1)

    def shortened(self, shape: Shape, sizes: Collection[str], turn: int) -> Shape:
        """With less of these sizes: all at turn 0, then a half, the least, and a little less."""
        axes = [axis for axis, dim in enumerate(self._dims) if set(dim.symbols) & set(sizes)]
        if not turn or not axes:
            return shape
        lengths = [length for _, length in self._operator.shape_rule.lengths("the shape", shape)]
        fewer = [{1: n // 2, 2: 1}.get(turn, n - 1 - (turn - 3) % max(n, 1)) for n in lengths]
        supported = self._supported(max(n, 1) for n in fewer)[-len(lengths) :]
        return self.fit(
            tuple(min(n, supported[axis]) if axis in axes else n for axis, n in enumerate(lengths))
        )

    def emptied(self, shape: Shape, sizes: Collection[str]) -> Shape:
        """With none of these sizes."""
        lengths = self._operator.shape_rule.lengths("the shape", shape)
        return tuple(0 if set(dim.symbols) & set(sizes) else length for dim, length in lengths)

    def long_sums(self) -> list[Shape]:
        """A sum of 1024 terms in each, with outputs enough to show any one term missing."""
        summed = {each for output in self._operator.outputs for each in output.terms.split("*")}
        square = self._supported([64] * len(self._dims))
        axes = [axis for axis, dim in enumerate(self._dims) if dim.text in summed]
        return [self.fit(self._with(square, axis, LONG_SUM)) for axis in axes]

    def long(self, axis: int) -> Shape | None:
        """Longer than any UB along this axis. None if that is too much work."""
        shape = self.fit(self._with((1,) * len(self._dims), axis, LONGER_THAN_UB))
        return shape if self._affordable(shape) else None

    def edges(self) -> list[Shape]:
        shapes = [*self._operator.shapes, self._operator.sample, *self._edges()]
        return list(dict.fromkeys(self.fit(shape) for shape in shapes))

    def fit(self, shape: Shape) -> Shape:
        """`shape`, with each length raised to the next that the rank counts divide as needed."""
        rule = self._operator.shape_rule
        lengths = [1] * (rule.min_axes - len(shape)) + list(shape)
        folded = len(lengths) - len(self._dims)
        for axis in range(len(self._dims)):
            step = self._step(axis)
            lengths[folded + axis] = -(-lengths[folded + axis] // step) * step
        return tuple(lengths)

    def _edges(self) -> Iterator[Shape]:
        small, ones = self.small(), (1,) * len(self._dims)
        yield from (ones, small, self.medium(), self._supported(LARGER_PRIMES), self.large())
        for axis, dim in enumerate(self._dims):
            yield from (self._with(small, axis, length) for length in (0, 1))
            along_rows = any(each.rule.dims[-1:] == (dim,) for each in self._operator.tensors)
            alignments = ROW_ALIGNMENTS if along_rows else COLUMN_ALIGNMENTS
            for size in (*alignments, *self._operator.tiles.get(dim.text, ())):
                around = [self._with(small, axis, size + step) for step in (-1, 0, 1)]
                if not self._affordable(self.fit(around[-1])):
                    around = [self._with(ones, axis, size + step) for step in (-1, 0, 1)]
                yield from around
            if long := self.long(axis):
                yield long
        yield from self._more_axes()

    def _more_axes(self) -> Iterator[Shape]:
        rule = self._operator.shape_rule
        rest = self.small()[1 - len(self._dims) :] if len(self._dims) > 1 else ()
        for leading in ((3, 5), (2, 3, 17), (2, 1, 3, 1, 2, 1, 2, 5)):
            if rule.folded and rule.min_axes <= len(leading + rest) <= rule.max_axes:
                yield leading + rest

    def _with(self, shape: Shape, axis: int, length: int) -> Shape:
        lengths = list(shape)
        lengths[axis + len(shape) - len(self._dims)] = _unless_fixed(self._dims[axis], length)
        return tuple(lengths)

    def _supported(self, lengths: Iterable[int]) -> Shape:
        """Near `lengths`, but inside every device's limits, so that few cases skip anywhere."""
        shape = []
        for dim, length in zip(self._dims, [*lengths, *[2] * len(self._dims)], strict=False):
            for limits in self._operator.limits.values():
                least, most = limits.sizes.get(dim.text, (0, None))
                step = limits.multiples.get(dim.text, 1)
                length = min(-(-max(length, least) // step) * step, most or 2**62)
            shape.append(_unless_fixed(dim, length))
        return self.fit(tuple(shape))

    def _step(self, axis: int) -> int:
        dim = self._dims[axis]
        # A group's rank count divides R, so a multiple of R suits it too.
        counts = {RANKS, *(group.name for group in self._operator.groups)}
        own = [symbol for symbol in dim.symbols if symbol not in counts]
        uses = [each for tensor in self._operator.tensors for each in tensor.rule.dims]
        divisors = [each.over for each in uses if set(own) & set(each.times)]
        factors = tuple(factor for factor in dim.times if factor not in own)
        return math.lcm(
            *(
                math.prod(ranks if each in counts else int(each) for each in factors + over)
                for over in [(), *divisors]
                for ranks in self._rank_counts
                if all(each in counts or each.isdigit() for each in over)
            )
        )

    def _affordable(self, shape: Shape) -> bool:
        sizes = self._operator.sizes_of(shape, max(self._rank_counts))
        elements = max(
            (_rough_count(each.rule.dims, sizes) for each in self._operator.tensors), default=0
        )
        return elements <= LARGE_ELEMENTS and _products(self._operator, sizes) <= LARGE_PRODUCTS


def _unless_fixed(dim: Dim, length: int) -> int:
    """An axis whose rule is a number has only that length."""
    return int(dim.text) if dim.text.isdigit() else length


def _products(operator: Operator, sizes: Sizes) -> int:
    counts = (
        _rough_count((*output.rule.dims, parse_dim(output.terms)), sizes)
        * (sizes[RANKS] if output.reduced else 1)
        for output in operator.outputs
    )
    return max(counts, default=0)


def _rough_count(dims: Iterable[Dim], sizes: Sizes) -> int:
    """A derived size is not known here, and is taken to be as large as the largest given one."""
    largest = max(sizes.values.values())
    return math.prod(
        dim.evaluate(sizes) if set(dim.symbols) <= sizes.values.keys() else largest for dim in dims
    )
