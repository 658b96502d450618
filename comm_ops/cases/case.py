"""One test case: everything that decides its calls and their data."""

import math
import re
import zlib
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from comm_ops import records
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import AttributeValue
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.errors import UsageError, unknown_name

Level = Literal["l0", "l1", "l2"]
Layout = Literal["contiguous", "transposed", "sliced", "offset", "declared_transposed"]
CallSequence = Literal[
    "single", "in_a_row", "resized", "back_to_back", "delayed", "overwritten", "wrapping"
]
Split = Literal["whole", "halves", "interleaved"]

DATA_KINDS = (
    "uniform",
    "normal",
    "positive",
    "small",
    "wide",
    "exact",
    "coded",
    "nan",
    "inf",
    "overflow",
    "subnormal",
)
INTEGER_KINDS = ("full_range", "extremes")
"""Kinds for operators with integer inputs. Their float inputs are `uniform`."""
VARIED = "varied"
"""In place of a kind of data: successive calls take different kinds."""
LEAST_WINDOW = "least_window"
"""The edge of a case that runs in a window no larger than the declaration asks for."""
PAST_OFFSET = "past_2p"
"""How the edge of a case starts whose offsets pass a power of two."""
LATEST_DATA_VERSION = 4
_LATER = records.OMITTED_IF_EMPTY


@dataclass(frozen=True, kw_only=True)
class Case:
    op: str
    level: Level
    shape: Shape
    """As `--shape` gives it."""
    dtype: str
    data: str = "uniform"
    layout: Layout = "contiguous"
    """How inputs lie in memory. `declared_transposed` turns only those declared transposable."""
    sequence: CallSequence = "single"
    split: Split = "whole"
    absent: tuple[str, ...] = ()
    """Optional inputs that are left out."""
    attributes: dict[str, AttributeValue] = field(default_factory=dict)
    """Those that differ from their defaults."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By input, a range to draw from in place of `data`."""
    other_form: str | None = None
    """A scalar that takes its other accepted value, or an optional output passed as NULL."""
    invalid: str | None = None
    """The name of the mistake that an L2 case makes."""
    ranks: int | None = None
    """The only rank count that the case applies to."""
    params: dict[str, str] = field(default_factory=dict, metadata=_LATER)
    """The choices for make_inputs that differ from the usual ones."""
    uneven: bool = field(default=False, metadata=_LATER)
    """Whatever the operator lists in `per_rank` differs between the ranks."""
    idle: bool = field(default=False, metadata=_LATER)
    """In an uneven case, the sizes in `per_rank` are 0 on one rank."""
    other_shape: tuple[str, ...] = field(default=(), metadata=_LATER)
    """Inputs that take their `or_shape`."""
    dtypes: dict[str, str] = field(default_factory=dict, metadata=_LATER)
    """By tensor, what tells the case's row of dtypes from the first that fits."""
    group_sizes: dict[str, int] = field(default_factory=dict, metadata=_LATER)
    """The rank counts of groups that differ from the usual ones."""
    edge: str = field(default="", metadata=_LATER)
    """The limit that the case is aimed at, such as `greatest_K`."""
    cores: int | None = field(default=None, metadata=_LATER)
    """The simulated chip's vector cores, if they are not the run's."""
    coarse: bool = field(default=False, metadata=_LATER)
    """Fractions in an input's declared range are such as the call's dtype holds too."""

    # The rest do not change what the case is, so they are no part of its id.
    note: str = ""
    seed: int = 0
    schedule: int = 0
    made: str = field(default="", metadata=_LATER)
    """The fingerprint of what make_inputs gave when the case was run."""
    past_shape: Shape = field(default=(), metadata=_LATER)
    past_attributes: dict[str, AttributeValue] = field(default_factory=dict, metadata=_LATER)
    """With `past_shape`, the call just outside a limit that an L2 case makes."""
    excuse: str = field(default="", metadata=_LATER)
    """Why it must skip, where that was found while the run was planned."""

    def __post_init__(self) -> None:
        for kind, name, known in (
            *(("dtype", dtype, DTYPES) for dtype in (self.dtype, *self.dtypes.values())),
            ("kind of data", self.data, (*DATA_KINDS, *INTEGER_KINDS, VARIED)),
            ("layout", self.layout, get_args(Layout)),
            ("sequence", self.sequence, get_args(CallSequence)),
            ("split", self.split, get_args(Split)),
        ):
            if name not in known:
                raise UsageError(unknown_name(kind, name, known))
        if min((*self.shape, self.seed, self.schedule)) < 0:
            raise UsageError("a case's sizes, seed and schedule cannot be negative")
        if self.ranks is not None and self.ranks < 1:
            raise UsageError(f"a case needs at least 1 rank, not {self.ranks}")
        if self.cores is not None and self.cores < 1:
            raise UsageError(f"a case needs at least 1 core, not {self.cores}")
        if self.idle and not self.uneven:
            raise UsageError("a case with an idle rank must be uneven")
        if not re.fullmatch(r"\w*", self.edge):
            raise UsageError(f"a case's edge must be one word, not {self.edge!r}")
        for name, ends in self.ranges.items():
            if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
                raise UsageError(f"the range of {name} must be finite (low, high), not {ends}")

    @property
    def id(self) -> str:
        short_dtype = DTYPES[self.dtype].short
        if self.invalid:
            return f"{self.level}_{format_shape(self.shape)}_{short_dtype}_{self.invalid}"
        parts = [self.level, format_shape(self.shape), short_dtype, self.data]
        forms = (self.layout, self.sequence, self.split)
        parts += [form for form in forms if form not in ("contiguous", "single", "whole")]
        parts += [f"no_{name}" for name in sorted(self.absent)]
        parts += [f"{name}_{_word(value)}" for name, value in sorted(self.attributes.items())]
        parts += [f"other_{self.other_form}"] if self.other_form else []
        parts += [
            f"{name}_{value if value.isidentifier() else _word(value)}"
            for name, value in sorted(self.params.items())
        ]
        parts += [f"{name}_{DTYPES[dtype].short}" for name, dtype in sorted(self.dtypes.items())]
        parts += [f"other_shape_of_{name}" for name in sorted(self.other_shape)]
        parts += [f"{name}_{size}" for name, size in sorted(self.group_sizes.items())]
        parts += ["uneven"] if self.uneven else []
        parts += ["idle"] if self.idle else []
        if self.ranges:
            ranges = sorted((name, *map(float, ends)) for name, ends in self.ranges.items())
            parts.append(f"ranges_{zlib.crc32(repr(ranges).encode()):08x}")
        parts += ["coarse"] if self.coarse else []
        parts += [self.edge] if self.edge else []
        parts += [f"{self.cores}cores"] if self.cores else []
        if self.ranks is not None:
            parts.append(f"{self.ranks}ranks")
        return "_".join(parts)

    @property
    def data_version(self) -> int:
        """The first that can make this case's data. An older comm-ops refuses to replay it."""
        if self.idle:
            return 4
        if self.edge or self.cores or self.is_past_a_limit or self.sequence == "wrapping":
            return 3
        later = [getattr(self, each.name) for each in fields(self) if each.metadata == _LATER]
        return 2 if any(later) or self.data in INTEGER_KINDS else 1

    @property
    def is_past_a_limit(self) -> bool:
        return bool(self.past_shape or self.past_attributes)

    def __hash__(self) -> int:
        return hash((self.op, self.id, self.seed, self.schedule))

    def groups(self, world_size: int) -> list[tuple[int, ...]]:
        """The ranks of each communicator that runs the case. They all run at once."""
        ranks = tuple(range(world_size))
        parts = {
            "whole": [ranks],
            "halves": [ranks[: world_size // 2], ranks[world_size // 2 :]],
            "interleaved": [ranks[::2], ranks[1::2]],
        }
        return [part for part in parts[self.split] if part]

    def to_json(self) -> dict[str, Any]:
        return records.to_json(self)

    @classmethod
    def from_json(cls, value: Any) -> "Case":
        try:
            return records.from_json(cls, value)
        except records.RecordError as error:
            raise UsageError(f"not a case: {error}") from None


def _word(value: AttributeValue) -> str:
    """Ids go in file names and in `pytest -k`, so odd text is replaced by its checksum."""
    text = ".".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return (
        text if re.fullmatch(r"[A-Za-z0-9.-]{1,24}", text) else f"{zlib.crc32(text.encode()):08x}"
    )
