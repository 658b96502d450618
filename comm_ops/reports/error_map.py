"""An output drawn as SVG: red where it is wrong, with the rank that each part comes from."""

import itertools
from collections.abc import Iterator

from comm_ops.reports.markup import Markup, tag
from comm_ops.results import Band, ErrorMap

_SIDE = 256
_LEFT, _TOP, _RIGHT, _BOTTOM = 56, 24, 94, 36
_STRIP = 8
_LABEL_ROOM = (12, 44)
"""The least height, and width, of a band that has room for its label."""
_SHADES = 4


def draw_error_map(error_map: ErrorMap) -> Markup:
    if not (error_map.rows and error_map.columns and error_map.counts and error_map.counts[0]):
        return Markup("")
    width, height = _LEFT + _SIDE + _RIGHT, _TOP + _SIDE + _BOTTOM
    plot = tag(
        "g",
        tag("rect", width=_SIDE, height=_SIDE, class_="right"),
        *_wrong_cells(error_map),
        *(shape for band in error_map.sources for shape in _source(band, error_map)),
        *_axes(error_map),
        transform=f"translate({_LEFT} {_TOP})",
    )
    return tag("svg", plot, width=width, height=height, role="img", aria_label="map of the errors")


def _edges(length: int, cells: int) -> list[int]:
    """The first index of each cell, then the length."""
    return [-(-cell * length // cells) for cell in range(cells + 1)]


def _wrong_cells(error_map: ErrorMap) -> Iterator[Markup]:
    """One path for each shade, with neighbours in a row joined, keeps a page of maps small."""
    rows = _edges(error_map.rows, len(error_map.counts))
    columns = _edges(error_map.columns, len(error_map.counts[0]))
    xs = [round(edge * _SIDE / error_map.columns, 1) for edge in columns]
    ys = [round(edge * _SIDE / error_map.rows, 1) for edge in rows]
    outlines: dict[int, list[str]] = {}
    for i, counts in enumerate(error_map.counts):
        sizes = [(rows[i + 1] - rows[i]) * (b - a) for a, b in itertools.pairwise(columns)]
        shades = [_shade(count, size) for count, size in zip(counts, sizes, strict=True)]
        start = 0
        for shade, run in itertools.groupby(shades):
            stop = start + len(list(run))
            if shade:
                outline = f"M{xs[start]:g} {ys[i]:g}H{xs[stop]:g}V{ys[i + 1]:g}H{xs[start]:g}z"
                outlines.setdefault(shade, []).append(outline)
            start = stop
    for shade, parts in outlines.items():
        opacity = 0.2 + 0.8 * shade / _SHADES
        yield tag("path", d="".join(parts), fill_opacity=opacity, class_="wrong")


def _shade(count: int, size: int) -> int:
    """Rounded up, so that one wrong element in a million still shows."""
    return min(_SHADES, -(-count * _SHADES // max(size, 1)))


def _source(band: Band, error_map: ErrorMap) -> Iterator[Markup]:
    scale = _SIDE / (error_map.columns if band.axis else error_map.rows)
    start, length = band.start * scale, (band.stop - band.start) * scale
    middle = start + length / 2
    # Golden-ratio steps keep neighbouring ranks apart in hue. Red is left to the errors.
    colour = f"hsl({50 + 240 * ((0.67 + band.rank * 0.618) % 1):.0f} 55% 48%)"
    what = "columns" if band.axis else "rows"
    hint = tag("title", f"{what} {band.start} to {band.stop - 1} come from rank {band.rank}")
    if band.axis:
        yield tag("rect", hint, x=start, y=-_STRIP - 2, width=length, height=_STRIP, fill=colour)
        yield tag("path", d=f"M{start:.1f} 0V{_SIDE}", class_="border")
        label = tag("text", f"rank {band.rank}", x=middle, y=-_STRIP - 6, text_anchor="middle")
    else:
        yield tag("rect", hint, x=_SIDE + 2, y=start, width=_STRIP, height=length, fill=colour)
        yield tag("path", d=f"M0 {start:.1f}H{_SIDE}", class_="border")
        label = tag("text", f"from rank {band.rank}", x=_SIDE + _STRIP + 6, y=middle + 4)
    every = int(_LABEL_ROOM[bool(band.axis)] // max(length, 0.1)) + 1
    if band.rank % every == 0:
        yield label


def _axes(error_map: ErrorMap) -> Iterator[Markup]:
    yield tag("text", "row 0", x=-5, y=9, text_anchor="end")
    yield tag("text", str(error_map.rows - 1), x=-5, y=_SIDE, text_anchor="end")
    yield tag("text", "column 0", x=0, y=_SIDE + 13)
    yield tag("text", str(error_map.columns - 1), x=_SIDE, y=_SIDE + 13, text_anchor="end")
    legend = "deeper red: more elements wrong"
    if not error_map.sources:
        legend += "; no part has a single source rank"
    yield tag("text", legend, x=0, y=_SIDE + 30, class_="legend")
