"""`memory matrix`: a matrix that is kept as fractals, shown in the order of its rows."""

from __future__ import annotations

import re
from dataclasses import dataclass

import gdb

from . import elements, memory
from .commands import Parser, add_command

_LAYOUTS = ("nd", "nz", "zz", "zn", "nn")
_USUAL_LAYOUTS = {"L1": "nz", "L0A": "zz", "L0B": "zn", "L0C": "nz"}
_SIDE = 16
_BLOCK_BITS = 256


def install() -> None:
    add_command("memory matrix", _show)


@dataclass(frozen=True)
class _Layout:
    """`name` gives the order of the fractals, then that within one: z by rows, n by columns."""

    name: str
    rows: int
    columns: int
    block: int
    """The elements of a fractal's row if it is kept by rows, else of its column."""

    @property
    def fractal(self) -> tuple[int, int]:
        if self.name == "nd":
            return 1, 1
        return (_SIDE, self.block) if self.name[1] == "z" else (self.block, _SIDE)

    def index(self, row: int, column: int) -> int:
        if self.name == "nd":
            return row * self.columns + column
        height, width = self.fractal
        (down, row), (across, column) = divmod(row, height), divmod(column, width)
        if self.name[0] == "z":
            fractal = down * -(-self.columns // width) + across
        else:
            fractal = across * -(-self.rows // height) + down
        within = row * width + column if self.name[1] == "z" else column * height + row
        return fractal * height * width + within


def _show(words: list[str]) -> None:
    """Show a matrix by rows: memory matrix ADDR ROWS COLUMNS [-l LAYOUT] [-p 0:4,16:32].
    ADDR is a tensor, or an address with -m and -f as for `memory read`.
    ROWS and COLUMNS are the size that it was stored with, and -p picks a part.
    -l is nd, nz, zz, zn or nn. Without it, L1 and L0C are nz, L0A zz, L0B zn, the rest nd."""
    parser = Parser("memory matrix")
    memory.add_place_arguments(parser)
    parser.add_argument("-l", dest="layout", type=str.lower, choices=_LAYOUTS)
    parser.add_argument("-p", dest="part", default=":,:", metavar="ROW:END,COLUMN:END")
    parser.add_argument("rows", metavar="ROWS")
    parser.add_argument("columns", metavar="COLUMNS")
    asked = parser.parse_args(words)
    height, width = (int(gdb.parse_and_eval(size)) for size in (asked.rows, asked.columns))
    if height < 1 or width < 1:
        parser.error("ROWS and COLUMNS must be positive")
    rows, columns = _part(asked.part, height, width)
    place, own_dtype = memory.place_of(" ".join(asked.address), asked.space)
    dtype = memory.dtype_named(asked.format) if asked.format else own_dtype
    if dtype is None:
        raise gdb.GdbError("Give the type of the elements, as in -f float16[].")
    bits = elements.bits_of(dtype)
    block = _SIDE if place.space == "L0C" else _BLOCK_BITS // bits
    layout = _Layout(asked.layout or _USUAL_LAYOUTS.get(place.space, "nd"), height, width, block)
    # Each layout's last element lies furthest.
    content = place.read(0, -(-(layout.index(rows[-1], columns[-1]) + 1) * bits // 8))
    print(f"{height} x {width} {dtype} at {place}, as {layout.name}")
    cells = [
        [elements.spell(dtype, elements.pick(dtype, content, layout.index(r, c))) for c in columns]
        for r in rows
    ]
    widest = max(len(cell) for line in cells for cell in line)
    for number, line in enumerate(cells, rows.start):
        numbers = " ".join(cell.rjust(widest) for cell in line)
        print(f"{number:>{len(str(rows[-1]))}}: {{{numbers}}}")


def _part(text: str, height: int, width: int) -> tuple[range, range]:
    found = re.fullmatch(r"(\d*):(\d*),(\d*):(\d*)", text)
    if found is None:
        raise gdb.GdbError(f"-p {text}: give rows and columns as in -p 0:4,16:32 or -p :4,:")
    rows = range(int(found[1] or 0), int(found[2] or height))
    columns = range(int(found[3] or 0), int(found[4] or width))
    if not rows or not columns or rows.stop > height or columns.stop > width:
        raise gdb.GdbError(f"-p {text} is no part of a matrix of {height} x {width}.")
    return rows, columns
