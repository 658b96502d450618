"""The parameters of an operator's call: tensors, attributes and fixed scalars."""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.functions import Function
from comm_ops.declaration.shapes import Shape, ShapeRule, Sizes, parse_dim, parse_rule
from comm_ops.errors import ShapeError, UsageError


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
    count: int | str | None = None
    """Makes it a list of so many tensors: a number, or a size such as `L`."""
    longer: bool = False
    """Its first axis may be longer than the rule says."""

    def __post_init__(self) -> None:
        if self.dtype:
            object.__setattr__(self, "dtype", canonical_dtype(self.dtype))
        # Read here, so that a mistake is reported at this line of op.py.
        rule = self.rule
        if self.count is not None:
            parse_dim(str(self.count))
        if self.longer and (rule.folded or not rule.dims):
            raise UsageError(f"{self.name}: longer needs a first axis, and one without ...")

    @property
    def rule(self) -> ShapeRule:
        return parse_rule(self.shape, self.ndim)

    def shape_at(self, sizes: Sizes) -> Shape:
        try:
            return self.rule.shape(sizes)
        except ShapeError as error:
            raise ShapeError(f"{self.name} is ({self.shape}), so {error}") from None

    def match(self, shape: Shape, sizes: Sizes) -> None:
        self.rule.match(self.name, shape, sizes, longer=self.longer)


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
    or_shape: str | tuple[str, ...] | None = None
    """More rules that it may follow. Each has another number of axes, or only numbers."""
    taken_from: str | None = None
    """The output of an earlier step of the chain that provides it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = [self.rule, *map(parse_rule, self.other_rules)]
        kinds = {(len(rule.dims), bool(rule.symbols) or rule.dims) for rule in rules}
        if rules[1:] and (len(kinds) < len(rules) or any(rule.folded for rule in rules)):
            raise UsageError(
                f"{self.name}: or_shape must have another, fixed number of axes, or only numbers"
            )
        if self.taken_from and (self.values or self.replicated or self.or_shape):
            raise UsageError(
                f"{self.name} is taken from {self.taken_from}, so values, replicated and or_shape "
                "have no effect"
            )

    @property
    def other_rules(self) -> tuple[str, ...]:
        return (self.or_shape,) if isinstance(self.or_shape, str) else tuple(self.or_shape or ())

    @functools.cached_property
    def other_shapes(self) -> dict[str, "Input"]:
        """This input under each rule of `or_shape`. Cases call them `x`, `x.2`, `x.3` and so on."""
        rules = (self.shape, *self.other_rules)
        return {
            self.name + f".{place}" * (place > 1): dataclasses.replace(
                self, shape=rules[place], or_shape=rules[:place] + rules[place + 1 :]
            )
            for place in range(1, len(rules))
        }

    def for_shape(self, shape: Shape) -> "Input":
        """With whichever of its rules is meant for this shape."""
        alike = [e for e in (self, *self.other_shapes.values()) if len(e.rule.dims) == len(shape)]
        fixed = (e for e in alike if not e.rule.symbols and e.rule.shape(Sizes({})) == shape)
        free = (each for each in alike if each.rule.symbols)
        return next(itertools.chain(fixed, free, alike), self) if self.other_shapes else self

    def transposed(self) -> "Input":
        """With its last two axes swapped."""
        *leading, rows, columns = self.shape.split(",")
        shape = ", ".join(each.strip() for each in (*leading, columns, rows))
        return dataclasses.replace(self, shape=shape)


@dataclass(frozen=True, kw_only=True)
class Output(Tensor):
    moved: bool | Function = False
    """No rounding takes place, so it must match bit for bit. A function decides for each call."""
    shared: bool = False
    """Every rank must get identical bits."""
    terms: str = "1"
    """How many terms one rank adds up for an element, as a size such as `K`."""
    reduced: bool = False
    """The ranks' results are summed too."""
    roundings: int = 1
    """How often one rank may round to the output dtype on the way to an element."""
    opaque: bool = False
    """Hand-over data: only its shape, dtype and guards are checked."""
    atol: float | None = None
    rtol: float | None = None
    """With `atol`, a stated tolerance in place of the derived bound."""
    overwrites: str | None = None
    """The input whose memory it takes. The C call has one parameter for both."""
    only_if: Function | None = None
    """Says whether a call has this optional output. Otherwise it is passed as NULL."""
    partly_filled: bool = False
    """Only its first rows are defined, so the golden may return just those."""
    aclnn_const: bool = True
    """False makes it an `aclTensor*` in the header that we generate, as some of CANN's have it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.only_if and not (self.optional and callable(self.only_if)):
            raise UsageError(f"{self.name}: only_if must be a function, and needs optional=True")
        for tolerance in (self.atol, self.rtol):
            if tolerance is not None and not 0 <= tolerance < float("inf"):
                raise UsageError(f"{self.name}: atol and rtol must be finite, and at least 0")
        if self.partly_filled and (self.rule.folded or not self.rule.dims):
            raise UsageError(f"{self.name}: partly_filled needs a first axis, and one without ...")
        judged = ("moved", "shared", "terms", "reduced", "roundings", "atol", "rtol")
        changed = [name for name in judged if getattr(self, name) is not getattr(Output, name)]
        if self.opaque and changed:
            raise UsageError(f"{self.name} is opaque, so {changed[0]} would have no effect")
        if self.has_tolerance and self.moved is True:
            raise UsageError(f"{self.name} is moved, so atol and rtol would have no effect")

    @property
    def has_tolerance(self) -> bool:
        return self.atol is not None or self.rtol is not None


def as_returned_values(outputs: Sequence[Output], returned: Any) -> Sequence[Any]:
    """One value for each output, from a function that returns a single one bare."""
    if returned is None and not outputs:
        return ()
    # Where an output is a list itself, only a tuple holds several.
    one_list = isinstance(returned, list) and any(each.count is not None for each in outputs)
    return returned if isinstance(returned, tuple | list) and not one_list else (returned,)


AttributeValue = bool | int | float | str | tuple[bool, ...] | tuple[int, ...] | tuple[float, ...]


@dataclass(frozen=True)
class Attribute(Parameter):
    """A value that callers choose, such as epsilon. Its type is that of its default."""

    default: AttributeValue
    _: KW_ONLY
    between: tuple[float, float] | None = None
    """It must lie strictly between these."""
    samples: tuple[AttributeValue, ...] = ()
    """Other values for the cases to try."""
    choose: Function | None = None
    """Returns its value in a case that does not set it, such as counts that suit the shape."""
    transposes: str | None = None
    """When it is true, this input is given with its last two axes swapped."""

    def __post_init__(self) -> None:
        if isinstance(self.default, list):
            object.__setattr__(self, "default", tuple(self.default))
            object.__setattr__(self, "samples", tuple(map(tuple, self.samples)))
        if self.item_type not in (bool, int, float, str) or self.kind == "listStr":
            raise UsageError(
                f"the default of {self.name} must be a bool, int, float, str or a tuple of "
                f"numbers, not {self.default!r}"
            )

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def item_type(self) -> type:
        """Its type, or for a list that of its items. An empty list with no samples is of int."""
        values: tuple[Any, ...] = (self.default, *self.samples)
        items = [item for value in values for item in value] if self.is_list else values
        return type(items[0]) if items else int

    @property
    def kind(self) -> str:
        """As in an OpDef: `int`, `listInt` and so on."""
        name = self.item_type.__name__
        return f"list{name.capitalize()}" if self.is_list else name

    def checked(self, value: Any) -> AttributeValue:
        """The value in its own type. UsageError if it has another, or is out of range."""
        listed = isinstance(value, list | tuple)
        items = [
            float(item) if self.item_type is float and type(item) is int else item
            for item in (value if listed else [value])
        ]
        if listed != self.is_list or any(type(item) is not self.item_type for item in items):
            kind = f"{'a list ' * self.is_list}of type {self.item_type.__name__}"
            raise UsageError(f"{self.name} must be {kind}, not {value!r}")
        for item in items if self.between and self.item_type is not str else ():
            low, high = self.between or (0, 0)
            if not low < item < high:
                raise UsageError(f"{self.name} must lie between {low} and {high}, not {item}")
        return tuple(items) if listed else items[0]


class FromCommunicator(enum.Enum):
    NAME = "the communicator's name"
    SIZE = "the rank count"
    RANK = "this rank's number"


ScalarValue = AttributeValue | FromCommunicator | None


@dataclass(frozen=True)
class Scalar(Parameter):
    """An argument of the C call that Python callers never see. A tuple or None is an int array."""

    value: ScalarValue
    _: KW_ONLY
    also: tuple[ScalarValue, ...] = ()
    """Other values that the C call accepts."""
    transposes: str | None = None
    """When it is true, this input is passed with its two dims swapped."""
    group: str | None = None
    """The group that a value from a communicator is about. By default, the first."""
    tensor: bool = False
    """The C parameter is a tensor that must be NULL."""

    def __post_init__(self) -> None:
        if self.tensor and (self.value is not None or self.also):
            raise UsageError(f"{self.name} stands for a NULL tensor, so its one value is None")
        if self.group and not isinstance(self.value, FromCommunicator):
            raise UsageError(f"{self.name} has a fixed value, so group would have no effect")


GROUP = Scalar("group", FromCommunicator.NAME)
RANK_SIZE = Scalar("rank_size", FromCommunicator.SIZE, aclnn=("rankSize", "worldSize"))
RANK_ID = Scalar("rank_id", FromCommunicator.RANK, aclnn=("rankId", "rank"))
