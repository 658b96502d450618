"""What an operator supports on one device. Cases outside it skip with the reason."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.functions import Function
from comm_ops.declaration.shapes import Sizes, parse_dim
from comm_ops.errors import UsageError

MAX_RANKS = 64


@dataclass(frozen=True, kw_only=True)
class Limits:
    dtypes: Collection[str] | None = None
    ranks: Collection[int] | None = None
    one_host: bool | Collection[int] = False
    """A communicator's cards must be in one host: always, or at these rank counts. For npu."""
    sizes: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)
    """The least and greatest value of a size such as `K` or `R*K`."""
    multiples: Mapping[str, int] = field(default_factory=dict)
    """What a size such as `M*N` must be a multiple of."""
    contiguous: bool = False
    """Views are not supported, not even of a transposable input."""
    dense: bool = False
    """Views with gaps are not supported, but transposed ones are."""
    absent: Collection[str] = ()
    """Optional inputs that cannot be given."""
    tensor_dtypes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By tensor, the dtype it must have for a dtype of the call."""
    unsupported: str | None = None
    """Why the operator does not run here at all."""
    attributes: Mapping[str, Collection[Any]] = field(default_factory=dict)
    """By attribute, the values that are supported."""
    requires: Function | None = None
    """Returns the rule that a call breaks, or None. For what the other fields cannot say."""
    window_bytes: Function | None = None
    """Returns the bytes that HCCL_BUFFSIZE must cover for a call."""
    exact: bool = False
    """The kernel takes every call inside these limits, in a window of `window_bytes`, and stage
    one refuses every call outside them. Otherwise they may be wider or narrower than its own.
    Rank counts and hosts are no part of this promise."""

    def __post_init__(self) -> None:
        hosts = self.one_host
        are_counts = isinstance(hosts, Collection) and all(type(each) is int for each in hosts)
        if not isinstance(hosts, bool) and not are_counts:
            raise UsageError(f"one_host must be True, False or rank counts, not {hosts!r}")
        if self.dtypes is not None:
            names = [self.dtypes] if isinstance(self.dtypes, str) else self.dtypes
            object.__setattr__(self, "dtypes", tuple(map(canonical_dtype, names)))

    def needs_one_host(self, ranks: int) -> bool:
        return self.one_host if isinstance(self.one_host, bool) else ranks in self.one_host

    def excludes(self, dtype: str, sizes: Sizes) -> str | None:
        """The rule that a call with this dtype and these sizes breaks, if any."""
        if self.unsupported:
            return self.unsupported
        if self.dtypes is not None and dtype not in self.dtypes:
            return f"dtype must be {' or '.join(self.dtypes)}, not {dtype}"
        if self.ranks is not None and sizes["R"] not in self.ranks:
            return f"the rank count must be {listed_counts(self.ranks)}, not {sizes['R']}"
        for size, (least, most) in self.sizes.items():
            value = parse_dim(size).evaluate(sizes)
            if value < least:
                return f"{size} must be at least {least}, not {value}"
            if most is not None and value > most:
                return f"{size} must be at most {most}, not {value}"
        for size, multiple in self.multiples.items():
            value = parse_dim(size).evaluate(sizes)
            if value % multiple:
                return f"{size} must be a multiple of {multiple}, not {value}"
        return None


def listed_counts(counts: Collection[int]) -> str:
    if isinstance(counts, range) and counts.step == 1:
        return f"{counts.start} to {counts.stop - 1}"
    if isinstance(counts, range) and counts.start == counts.step and len(counts) > 3:
        return f"a multiple of {counts.step} up to {counts[-1]}"
    return " or ".join(map(str, counts))
