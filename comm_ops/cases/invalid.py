"""The mistakes that L2 makes in a call, each of which stage one must refuse."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from comm_ops.declaration import Operator
from comm_ops.declaration.parameters import FromCommunicator, Scalar, Tensor
from comm_ops.declaration.shapes import MAX_AXES, RANKS, Shape, Sizes
from comm_ops.errors import ShapeError

NULL_POINTER = 161001
INVALID_PARAMETER = 161002
TILING_ERROR = 561002

NULL_CODES = (NULL_POINTER,)
DTYPE_CODES = (INVALID_PARAMETER,)
# An Ascend C operator checks shapes and attributes in its tiling, whose failure has its own code.
VALUE_CODES = (INVALID_PARAMETER, TILING_ERROR)


@dataclass(frozen=True)
class Mistake:
    """How one call differs from a valid one."""

    name: str
    description: str
    codes: tuple[int, ...]
    shapes: dict[str, Shape | None] = field(default_factory=dict)
    """By tensor; None passes NULL."""
    dtypes: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    """By attribute or scalar."""

    def codes_on(self, device: str) -> tuple[int, ...]:
        return tuple(code for code in self.codes if code != TILING_ERROR or device != "cpu")


def mistakes(operator: Operator, shape: Shape, dtype: str, ranks: int) -> dict[str, Mistake]:
    """By name, each way to spoil the valid call of this shape and dtype."""
    sizes = operator.sizes_of(shape, ranks)
    found = [
        *_null_tensors(operator),
        *_wrong_dtypes(operator, dtype),
        *_wrong_shapes(operator, sizes),
        *_wrong_attributes(operator),
        *(mistake for scalar in operator.scalars for mistake in _wrong_scalar(scalar, ranks)),
    ]
    return {mistake.name: mistake for mistake in found}


def _null_tensors(operator: Operator) -> Iterator[Mistake]:
    for name in (tensor.name for tensor in operator.tensors if not tensor.optional):
        yield Mistake(f"{name}_null", f"{name} is NULL", NULL_CODES, shapes={name: None})


def _wrong_dtypes(operator: Operator, dtype: str) -> Iterator[Mistake]:
    following = [tensor for tensor in operator.tensors if tensor.dtype is None]
    unsupported = [name for name in ("int16", "float64", "bool") if name not in operator.dtypes]
    for other in unsupported:
        everything = {tensor.name: other for tensor in following}
        yield Mistake(f"all_{other}", f"every tensor is {other}", DTYPE_CODES, dtypes=everything)
    sibling = "bfloat16" if dtype == "float16" else "float16"
    for tensor in operator.tensors:
        # The sibling has the same size as a 16-bit dtype, so only a real dtype check sees it.
        others = unsupported[:1] + ([sibling] if tensor in following and following[1:] else [])
        for other in (each for each in others if each != tensor.dtype):
            name = tensor.name
            yield Mistake(
                f"{name}_{other}", f"{name} is {other}", DTYPE_CODES, dtypes={name: other}
            )


def _wrong_shapes(operator: Operator, sizes: Sizes) -> Iterator[Mistake]:
    valid = {tensor.name: tensor.rule.shape(sizes) for tensor in operator.tensors}
    for tensor in operator.tensors:
        for label, shape in _other_shapes(tensor, valid[tensor.name]):
            if not _obeys_rules(operator, {**valid, tensor.name: shape}, sizes[RANKS]):
                description = f"{tensor.name} has shape {shape} in place of {valid[tensor.name]}"
                name = f"{tensor.name}_{label}"
                yield Mistake(name, description, VALUE_CODES, shapes={tensor.name: shape})


def _other_shapes(tensor: Tensor, shape: Shape) -> Iterator[tuple[str, Shape]]:
    for axis, length in enumerate(shape):
        for label, step in (("longer", 1), ("shorter", -1)):
            # An empty tensor has a meaning of its own in CANN, such as "leave this output out".
            if length + step > 0:
                yield f"axis{axis}_{label}", (*shape[:axis], length + step, *shape[axis + 1 :])
    if len(shape) < MAX_AXES:
        yield "extra_axis", (*shape, 2)
    if len(shape) > 1:
        yield "missing_axis", shape[:-1]


def _obeys_rules(operator: Operator, shapes: dict[str, Shape], ranks: int) -> bool:
    try:
        sizes = operator.match_inputs(shapes, ranks)
        for output in operator.outputs:
            output.rule.match(output.name, shapes[output.name], sizes)
    except ShapeError:
        return False
    return True


def _wrong_attributes(operator: Operator) -> Iterator[Mistake]:
    for attribute in operator.attributes:
        if attribute.between:
            for label, end in zip(("too_low", "too_high"), attribute.between, strict=True):
                if abs(end) != float("inf"):
                    yield _wrong_value(attribute.name, label, attribute.item_type(end))


def _wrong_scalar(scalar: Scalar, ranks: int) -> Iterator[Mistake]:
    name, value, accepted = scalar.name, scalar.value, (scalar.value, *scalar.also)
    if value is FromCommunicator.NAME:
        # CANN documents no one code for these: it depends on which layer looks the name up.
        codes = (NULL_POINTER, *VALUE_CODES)
        yield Mistake(f"{name}_null", f"{name} is NULL", codes, values={name: None})
        yield Mistake(f"{name}_empty", f"{name} is ''", codes, values={name: ""})
        yield _wrong_value(name, "unknown", "no_such_communicator")
    elif value is FromCommunicator.SIZE:
        yield _wrong_value(name, "zero", 0)
        yield _wrong_value(name, "negative", -1)
        yield _wrong_value(name, "too_high", ranks + 1)
    elif isinstance(value, bool):
        if (not value) not in accepted:
            yield _wrong_value(name, "flipped", not value)
    elif isinstance(value, int):
        if -1 not in accepted:
            yield _wrong_value(name, "negative", -1)
    elif isinstance(value, str):
        yield _wrong_value(name, "unknown", "no_such_choice")
    elif any(isinstance(each, tuple) for each in accepted):
        yield _wrong_value(name, "unknown", (7, 9))


def _wrong_value(name: str, label: str, value: Any) -> Mistake:
    return Mistake(f"{name}_{label}", f"{name} is {value!r}", VALUE_CODES, values={name: value})
