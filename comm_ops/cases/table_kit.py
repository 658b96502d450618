"""One row of an aclnn case table of CANN's ops-test-kit, as a case of ours."""

import functools
import math
import re
from collections.abc import Iterator
from typing import Any

from comm_ops.cases import table_cells as cells
from comm_ops.cases.case import Case
from comm_ops.cases.custom import make_case
from comm_ops.cases.table_text import Row
from comm_ops.declaration import Operator
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.declaration.parameters import FromCommunicator, Input, Parameter, Tensor
from comm_ops.declaration.shapes import Shape
from comm_ops.declaration.socs import soc_of_model
from comm_ops.errors import ShapeError, unknown_name

REQUIRED = ("api_name", "tensor_view_shapes", "tensor_dtypes")
_DEFAULT_RANGE = (-2.0, 2.0)

Shapes = dict[str, Shape | None]


def row_cases(row: Row, operator: Operator, soc: str | None) -> Iterator[Case]:
    """The row's case, unless the row is turned off or is for other chips."""
    if not row.read("is_enabled", cells.switch_cell):
        return
    if not row.read("soc_series", lambda text: _is_for_soc(text, soc)):
        return
    if not operator.is_basic:
        raise row.error(
            "api_name",
            f"the shapes of one rank's tensors do not describe a case of {operator.name}; "
            "use a table with the columns op, shape and dtype",
        )
    shapes = row.read("tensor_view_shapes", lambda text: _shapes(text, operator))
    dtype = row.read("tensor_dtypes", lambda text: _dtype(text, operator, shapes))
    attributes, named_ranks = row.read("attributes", lambda text: _attributes(text, operator))
    cards = row.read("device_ids", lambda text: _card_count(text, named_ranks))
    with row.blaming("tensor_view_shapes"):
        shape, ranks = _case_shape(operator, shapes, cards or named_ranks)
    _refuse_other_layouts(row, operator, shapes)
    absent = [tensor.name for tensor in operator.inputs if shapes[tensor.name] is None]
    make = functools.partial(make_case, operator, shape, dtype, ranks=ranks, absent=absent)
    with row.blaming("tensor_view_shapes"):
        make()
    with row.blaming("attributes"):
        make(attributes=attributes)
    ranges = row.read("input_data_ranges", lambda text: _ranges(text, operator, shapes))
    note = ": ".join(filter(None, (row.text("testcase_name"), row.text("note"))))
    with row.blaming("input_data_ranges"):
        case = make(attributes=attributes, ranges=ranges, note=note)
    yield case


def _is_for_soc(text: str, soc: str | None) -> bool:
    names = re.findall(r"-?ascend\w+", text.casefold())
    if text.strip("()[], ") not in ("", "None") and not names:
        raise ValueError(f"{text!r} must list chips, as ('Ascend910B', '-Ascend310P')")
    if soc is None:
        return True
    barred = [soc_of_model(name[1:]) for name in names if name.startswith("-")]
    listed = [soc_of_model(name) for name in names if not name.startswith("-")]
    return soc not in barred and (soc in listed or not listed)


def _per_tensor(text: str, tensors: tuple[Tensor, ...], *, one_for_all: bool) -> dict[str, Any]:
    """A tuple with an entry for each tensor, by name. Outputs may be left off its end."""
    entries = cells.literal_cell(text)
    if not isinstance(entries, tuple):
        entries = (entries,)
    if one_for_all and len(entries) == 1:
        entries *= len(tensors)
    names = [tensor.name for tensor in tensors]
    if not sum(isinstance(each, Input) for each in tensors) <= len(entries) <= len(tensors):
        raise ValueError(f"it has {len(entries)} entries, for the tensors {', '.join(names)}")
    return dict(zip(names, entries, strict=False))


def _shapes(text: str, operator: Operator) -> Shapes:
    shapes = _per_tensor(text, operator.tensors, one_for_all=False)
    for tensor, shape in zip(operator.tensors, shapes.values(), strict=False):
        whole = isinstance(shape, tuple) and all(type(n) is int and n >= 0 for n in shape)
        if not whole and not (shape is None and tensor.optional):
            raise ValueError(f"{tensor.name} needs a shape such as (240, 256), not {shape!r}")
    return shapes


def _dtype(text: str, operator: Operator, shapes: Shapes) -> str:
    names = _per_tensor(text, operator.tensors, one_for_all=True)
    given = {
        tensor: canonical_dtype(str(names[tensor.name]))
        for tensor in operator.tensors
        if shapes.get(tensor.name) is not None and tensor.name in names
    }
    varying = {tensor.name: name for tensor, name in given.items() if not tensor.dtype}
    leading = varying.get(operator.leading or "", next(iter(varying.values()), operator.dtypes[0]))
    dtype = cells.dtype_cell(leading, operator)
    for tensor, name in given.items():
        allowed = {operator.dtype_of(tensor, dtype, place) for place in ("all", *operator.limits)}
        if isinstance(tensor, Input) and tensor.or_float32:
            allowed.add("float32")
        if name not in allowed:
            raise ValueError(f"{tensor.name} must be {' or '.join(sorted(allowed))}, not {name}")
    return dtype


def _attributes(text: str, operator: Operator) -> tuple[dict[str, Any], int | None]:
    """The declared attributes, and the rank count if a scalar gives it."""

    def spellings(parameter: Parameter) -> set[str]:
        return {cells.operator_key(name) for name in (parameter.name, *parameter.aclnn)}

    attributes, ranks = {}, None
    for name, value in cells.attributes_cell(text).items():
        key = cells.operator_key(name)
        attribute = next((each for each in operator.attributes if key in spellings(each)), None)
        scalar = next((each for each in operator.scalars if key in spellings(each)), None)
        if attribute:
            attributes[attribute.name] = value
        elif scalar is None:
            known = [each.aclnn_name for each in operator.attributes + operator.scalars]
            if key not in map(cells.operator_key, operator.other_scalars):
                raise ValueError(unknown_name("attribute", name, known))
        elif scalar.value is FromCommunicator.SIZE:
            (ranks,) = cells.rank_counts_cell(str(value))[:1]
        elif scalar.value is not FromCommunicator.NAME and value not in (
            scalar.value,
            *scalar.also,
        ):
            raise ValueError(f"{operator.name} is called with {name} = {scalar.value}, not {value}")
    return attributes, ranks


def _card_count(text: str, named_ranks: int | None) -> int | None:
    """One card means only that the row does not ask for several."""
    cards = text.strip("()[], '\"")
    if not re.fullmatch(r"([0-9]+(\s*,\s*[0-9]+)*)?", cards):
        raise ValueError(f"{text!r} must list cards, as 0,1")
    count = cards.count(",") + 1
    if count > 1 and named_ranks not in (None, count):
        raise ValueError(f"it lists {count} cards, but attributes gives {named_ranks} ranks")
    return count if count > 1 else None


def _case_shape(operator: Operator, shapes: Shapes, ranks: int | None) -> tuple[Shape, int | None]:
    """The `--shape` of these tensors, and the rank count if only one will do."""
    counts = [ranks] if ranks else [*range(2, MAX_RANKS + 1), 1]
    fitting, problems = {}, []
    for count in counts:
        try:
            fitting[count] = _shape_at(operator, shapes, count)
        except ShapeError as problem:
            problems.append(problem)
    if not fitting:
        raise ValueError(f"{problems[0]}{'' if ranks else '; no other rank count fits either'}")
    if len(set(fitting.values())) > 1:
        raise ValueError("these shapes fit several rank counts; list the cards in device_ids")
    count, shape = next(iter(fitting.items()))
    return shape, count if len(fitting) == 1 else None


def _shape_at(operator: Operator, shapes: Shapes, ranks: int) -> Shape:
    sizes = operator.match_inputs(shapes, ranks)
    for output in operator.outputs:
        shape = shapes.get(output.name)
        # CANN's callers pass an empty tensor for an output that they do not want.
        if shape is not None and not (output.optional and 0 in shape):
            output.rule.match(output.name, shape, sizes)
    return operator.shape_rule.shape(sizes)


def _refuse_other_layouts(row: Row, operator: Operator, shapes: Shapes) -> None:
    """Running such a row on contiguous random data would pass something that it did not ask."""
    given = [shapes.get(tensor.name) or () for tensor in operator.tensors]
    ordinary: dict[str, list[Any]] = {
        "tensor_formats": ["ND"] * len(given),
        "tensor_view_offsets": [0] * len(given),
        "tensor_storage_shapes": given,
        "tensor_view_strides": [
            tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))) for shape in given
        ],
        "manual_tensor_binaries": [""] * len(given),
        "manual_golden_binaries": [""] * len(given),
    }
    for column, expected in ordinary.items():
        entries = row.read(column, cells.literal_cell)
        pairs = zip(entries if isinstance(entries, tuple) else (entries,), expected, strict=False)
        if any(entry and str(entry).upper() != str(usual) for entry, usual in pairs):
            raise row.error(
                column,
                "a table's cases use contiguous ND tensors and generated data (--level l1 has "
                "views); empty the cell, or set is_enabled to False",
            )


def _ranges(text: str, operator: Operator, shapes: Shapes) -> dict[str, tuple[float, float]]:
    entries = cells.literal_cell(text or "()")
    if not isinstance(entries, tuple):
        raise ValueError(f"{text!r} must give a range for each input, as ((-1, 1), (0, 10))")
    if entries and all(isinstance(entry, int | float) for entry in entries):
        entries = (entries,)
    if len(entries) == 1:
        entries *= len(operator.inputs)
    ranges = {}
    for tensor, entry in zip(operator.inputs, entries, strict=False):
        if shapes[tensor.name] is None or entry in (None, (), (None, None)):
            continue
        ends = entry if isinstance(entry, tuple) else ()
        if len(ends) < 2 or not all(end is None or isinstance(end, int | float) for end in ends):
            raise ValueError(f"{tensor.name} needs a range such as (-1, 1), not {entry!r}")
        low, high = (
            d if end is None else end for end, d in zip(ends, _DEFAULT_RANGE, strict=False)
        )
        if any(value is not None and not low <= value <= high for value in ends[2:]):
            raise ValueError(
                f"{tensor.name}: values outside the range cannot be planted in it; "
                "--level l1 has cases with NaN, Inf and overflow"
            )
        ranges[tensor.name] = (float(low), float(high))
    return ranges
