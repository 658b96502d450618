"""Where in an output the wrong elements lie: the error map, and whether they form a tail."""

import math

import numpy as np

from comm_ops.declaration import Output
from comm_ops.declaration.shapes import RANKS, Sizes
from comm_ops.results import MAP_COLUMNS, MAP_ROWS, Band, ErrorMap

LEAST_ALIGNMENT = 8


def source_axis(output: Output) -> int | None:
    """The axis that lays the ranks' shards side by side: 0 for rows, 1 for columns."""
    dims = output.rule.dims
    if len(dims) > 1 and RANKS in dims[0].times:
        return 0
    return 1 if dims and RANKS in dims[-1].times else None


class Locations:
    """Gathers the flat indices of wrong elements, with the output seen as rows and columns."""

    def __init__(self, output: Output, sizes: Sizes) -> None:
        shape = output.rule.shape(sizes)
        self._rows, self._columns = math.prod(shape[:-1]), math.prod(shape[-1:])
        self._axis = source_axis(output)
        self._ranks = sizes[RANKS] if self._axis is not None else 1
        self._shard_rows = self._rows // (self._ranks if self._axis == 0 else 1)
        self._shard_columns = self._columns // (self._ranks if self._axis == 1 else 1)
        self._cells = np.zeros((min(self._rows, MAP_ROWS), min(self._columns, MAP_COLUMNS)), int)
        self._first_element = self._shard_rows * self._shard_columns
        self._first_column = self._shard_columns
        self._last_element = 0
        self._shards: set[int] = set()

    def sources(self, positions: np.ndarray) -> np.ndarray:
        """For each flat index, the rank whose shard holds it."""
        rows, columns = np.divmod(positions.astype(np.int64), self._columns)
        return rows // self._shard_rows + columns // self._shard_columns

    def add(self, positions: np.ndarray) -> None:
        rows, columns = np.divmod(positions.astype(np.int64), self._columns)
        height, width = self._cells.shape
        cells = rows * height // self._rows * width + columns * width // self._columns
        self._cells += np.bincount(cells, minlength=self._cells.size).reshape(height, width)
        self._shards.update(np.flatnonzero(np.bincount(self.sources(positions))).tolist())
        rows, columns = rows % self._shard_rows, columns % self._shard_columns
        elements = rows * self._shard_columns + columns
        self._first_element = min(self._first_element, int(elements.min()))
        self._last_element = max(self._last_element, int(elements.max()))
        self._first_column = min(self._first_column, int(columns.min()))

    def error_map(self, members: tuple[int, ...]) -> ErrorMap:
        length = self._shard_columns if self._axis else self._shard_rows
        bands = [
            Band(self._axis, index * length, (index + 1) * length, rank)
            for index, rank in enumerate(members)
            if self._axis is not None
        ]
        return ErrorMap(self._rows, self._columns, self._cells.tolist(), bands)

    def tail(self, members: tuple[int, ...]) -> str | None:
        """Which end holds every wrong element, if they fill most of one."""
        wrong, shards = int(self._cells.sum()), len(self._shards)
        length, columns = self._shard_rows * self._shard_columns, self._shard_columns
        # The very last elements may be right by chance, but not many of them.
        if length - 1 - self._last_element > LEAST_ALIGNMENT:
            return None
        if self._ranks == 1:
            of_shards = ""
        elif shards == self._ranks:
            of_shards = " of each rank's shard"
        else:
            ranks = ", ".join(str(members[shard]) for shard in sorted(self._shards))
            of_shards = f" of the shard{'s of ranks' if shards > 1 else ' of rank'} {ranks}"
        # An end of the last shard alone is an end of the whole output, and short beside that.
        before = (self._ranks - 1) * length if self._shards == {self._ranks - 1} else 0
        first = self._first_element
        ends_output = (
            self._axis == 0 and first and _is_tail(before + first, before + length, wrong / shards)
        )
        if ends_output or _is_tail(first, length, wrong / shards):
            count = length - first
            if count % columns == 0 and columns > 1:
                return f"the last {_counted(count // columns, 'row')}{of_shards}"
            return f"the last {_counted(count, 'element')}{of_shards}"
        if _is_tail(self._first_column, columns, wrong / shards / self._shard_rows):
            return f"the last {_counted(columns - self._first_column, 'column')}{of_shards}"
        return None


def _is_tail(start: int, length: int, wrong: float) -> bool:
    """A short end, or what is left over after whole blocks, with at least half of it wrong."""
    rest = length - start
    block = start & -start
    left_over = block >= LEAST_ALIGNMENT and rest < block
    return start > 0 and (4 * rest <= length or left_over) and 2 * wrong >= rest


def _counted(count: int, noun: str) -> str:
    return noun if count == 1 else f"{count} {noun}s"
