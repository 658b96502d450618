"""The parameters of an operator's call: tensors, attributes and fixed scalars."""

import enum
from dataclasses import KW_ONLY, dataclass

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.shapes import ShapeRule, parse_rule


@dataclass(frozen=True)
class Parameter:
    name: str
    _: KW_ONLY
    aclnn: tuple[str, ...] = ()
    """Names that aclnn headers give it. The first goes in the header that we generate."""

    @property
    def aclnn_name(self) -> str:
        first, *rest = self.name.split("_")
        return self.aclnn[0] if self.aclnn else first + "".join(map(str.capitalize, rest))


@dataclass(frozen=True)
class Tensor(Parameter):
    shape: str
    """A rule such as `R*M, N`, where R is the rank count."""
    _: KW_ONLY
    ndim: tuple[int, int] | None = None
    """The fewest and most dimensions, for a rule that starts with `M...`."""
    dtype: str | None = None
    """A fixed dtype. By default a tensor has the dtype of the call."""
    optional: bool = False
    """The C call accepts NULL for it."""

    def __post_init__(self) -> None:
        if self.dtype:
            object.__setattr__(self, "dtype", canonical_dtype(self.dtype))

    @property
    def rule(self) -> ShapeRule:
        return parse_rule(self.shape, self.ndim)


@dataclass(frozen=True, kw_only=True)
class Input(Tensor):
    replicated: bool = False
    """Every rank passes the same values."""
    transposable: bool = False
    """A transposed view must be computed, not refused."""
    or_float32: bool = False
    """float32 is accepted beside the dtype of the call."""
    values: tuple[float, float] | None = None
    """The range that its values must stay in, for an operator that is defined only there."""


@dataclass(frozen=True, kw_only=True)
class Output(Tensor):
    moved: bool = False
    """No rounding takes place, so it must match bit for bit."""
    shared: bool = False
    """Every rank must get identical bits."""
    terms: str = "1"
    """How many terms one rank adds up for an element, as a size such as `K`."""
    reduced: bool = False
    """The ranks' results are summed too."""
    roundings: int = 1
    """How often one rank may round to the output dtype on the way to an element."""


@dataclass(frozen=True)
class Attribute(Parameter):
    """A value that callers choose, such as epsilon. Its type is that of its default."""

    default: bool | int | float | str
    _: KW_ONLY
    between: tuple[float, float] | None = None
    """It must lie strictly between these."""
    samples: tuple[bool | int | float | str, ...] = ()
    """Other values for the cases to try."""


class FromCommunicator(enum.Enum):
    NAME = "the communicator's name"
    SIZE = "the rank count"


ScalarValue = bool | int | float | str | tuple[int, ...] | FromCommunicator | None


@dataclass(frozen=True)
class Scalar(Parameter):
    """An argument of the C call that Python callers never see. A tuple or None is an int array."""

    value: ScalarValue
    _: KW_ONLY
    also: tuple[ScalarValue, ...] = ()
    """Other values that the C call accepts."""
    transposes: str | None = None
    """When it is true, this input is passed with its two dims swapped."""


GROUP = Scalar("group", FromCommunicator.NAME)
RANK_SIZE = Scalar("rank_size", FromCommunicator.SIZE, aclnn=("rankSize", "worldSize"))
