"""Where a call's tensors start in their pages. The speed of a pass can depend on it tenfold.

A placement is written INPUTS/OUTPUTS, each as bytes from the start of a page: `0/64`. A side may
list several, as `0/64,128`, which its tensors take in turn.
"""

import mmap
import re
from collections.abc import Iterable
from typing import Literal

from comm_ops.errors import UsageError

PAGE = mmap.PAGESIZE
Side = Literal["input", "output"]

ALLOCATED = "allocated"
"""Wherever torch and comm_ops.empty put each tensor."""
DEFAULT = "default"
DEFAULT_PLACEMENTS = (
    ALLOCATED,
    "0/64",
    "0/0",
    "64/0",
    "0,64/192,1088",
    "0/24",
    f"0/{PAGE // 2}",
)


def parse_placement(text: str) -> str:
    """Its one spelling, by which a baseline finds it again."""
    if (word := text.strip().lower()) in (ALLOCATED, DEFAULT):
        return word
    numbers = r"\s*[0-9]{1,9}\s*(?:,\s*[0-9]{1,9}\s*)*"
    if not re.fullmatch(f"{numbers}/{numbers}", word):
        raise UsageError(
            f"{text!r} must be INPUTS/OUTPUTS in bytes, such as 0/64 or 0/64,128, or else "
            f"{ALLOCATED} or {DEFAULT}. Repeat the option for several"
        )
    sides = [[int(each) for each in side.split(",")] for side in word.split("/")]
    if (largest := max(map(max, sides))) >= PAGE:
        raise UsageError(f"{largest} is outside a page: give offsets from 0 to {PAGE - 1}")
    return "/".join(",".join(map(str, _shortest_cycle(side))) for side in sides)


def chosen_placements(asked: Iterable[str], device: str) -> tuple[str, ...]:
    usual = DEFAULT_PLACEMENTS if device == "cpu" else (ALLOCATED,)
    found = [each for word in asked for each in (usual if word == DEFAULT else [word])]
    if device != "cpu" and set(found) - {ALLOCATED}:
        raise UsageError(
            f"--page-offsets places tensors in the host's pages: leave it out on {device}"
        )
    return tuple(dict.fromkeys(found)) or usual


def offset_of(placement: str, side: Side, index: int) -> int:
    """For the tensor that is number `index` of its side."""
    offsets = placement.split("/")[side == "output"].split(",")
    return int(offsets[index % len(offsets)])


def _shortest_cycle(offsets: list[int]) -> list[int]:
    starts = (offsets[:length] for length in range(1, len(offsets) + 1))
    return next(each for each in starts if each * (len(offsets) // len(each)) == offsets)
