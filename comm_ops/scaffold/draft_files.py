"""The text of a drafted operator's op.py, golden and test."""

import dataclasses
import keyword
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.declaration import Attribute, Group, Input, Operator, Output, Scalar, list_operators
from comm_ops.declaration.operator import RESERVED_NAMES
from comm_ops.declaration.parameters import FromCommunicator, Parameter
from comm_ops.scaffold.draft import Draft
from comm_ops.scaffold.dtypes import DraftDtypes, draft_dtypes
from comm_ops.scaffold.group_scalars import is_rank_number
from comm_ops.scaffold.literals import IfGiven, literal
from comm_ops.scaffold.parameters import DraftParameter
from comm_ops.scaffold.project import TEST_FILE, template_files
from comm_ops.scaffold.reuse import variant_declaration

_GOLDEN = '''\
from collections.abc import Sequence

import numpy as np

from comm_ops.errors import UsageError

ByRank = Sequence[np.ndarray]


def golden({parameters}):
    """Takes every rank's inputs in float64, and returns this rank's {outputs}."""
    raise UsageError(f"the golden is not written yet: write it in {{__file__}}")
'''
_ANY_SHAPE = "N..."
_DIRECT = re.compile(r"^    direct=(\w+)", re.MULTILINE)
_SHAPE_ADVICE = """\
# TODO: the sources do not state shapes. Give each tensor its rule, such as "M, N" or "R*M, N"
# (R is the rank count), and set `sample` to a shape that the operator takes.
"""
_ROWS_ADVICE = """\
    # TODO: if an attribute decides the row, add its value there, such as "quant_mode": 2."""
_GROUPS_ADVICE = """\
    # TODO: `sizes` are the rank counts to try for a group after the first; 0 leaves it empty."""


def files_of_draft(
    name: str, draft: Draft, build: Mapping[str, Any], advice: str
) -> dict[str, str]:
    """`build` has the fields that say where the sources are and how they are built."""
    # Shapes cannot be read from the sources, but those of an operator that we ship are known.
    known = next((each for each in list_operators() if each.op_type == draft.op_type), None)
    communicates = any(each.value is FromCommunicator.NAME for each in draft.parameters)
    home = Path("experimental", "mc2" if communicates else "math", name)
    settings: dict[str, Any] = {"name": name} | (
        {"op_type": draft.op_type} if draft.op_type else {}
    )
    if known and not known.is_basic:
        # Its functions, chain and cases cannot be written out again, so they are taken as they are.
        declaration = variant_declaration(known, draft, {**settings, **build})
        return {
            str(home / "op.py"): advice + declaration,
            **template_files(name, only=TEST_FILE),
        }
    dtypes = draft_dtypes(draft, with_rows=not known)
    settings |= {"dtypes": dtypes.of_call} if dtypes.of_call and not dtypes.rows else {}
    if shapes := [_placeholder_shape(p, draft) for p in draft.parameters if p.role != "scalar"]:
        settings["sample"] = (240, 256) if _ANY_SHAPE in shapes else (1,)
        settings |= {"shape": _ANY_SHAPE} if _ANY_SHAPE in shapes[1:] and shapes[0] == "1" else {}
    for field in ("summary", "collective", "shape", "sample", "separable") if known else ():
        settings |= {field: getattr(known, field)} if getattr(known, field) else {}
    settings |= build
    declared = [_declared(parameter, draft, dtypes, known) for parameter in draft.parameters]
    parameters = [parameter for parameter, _ in declared]
    # Ranks must agree about an attribute, unless per_rank lists it.
    numbers = [p.name for p in parameters if isinstance(p, Attribute) and is_rank_number(p.name)]
    if communicates and numbers:
        optional = (p.name for p in parameters if isinstance(p, Input) and p.optional)
        settings["per_rank"] = (*optional, *numbers)
    names = {
        theirs.name: ours.name for theirs, ours in zip(draft.parameters, parameters, strict=True)
    }
    rows = [{names[name]: dtype for name, dtype in row.items()} for row in dtypes.rows]
    declaration = _declaration(draft, declared, settings, rows, shapes_known=bool(known))
    golden = {f"golden/{name}.py": _golden(parameters)} if draft.of_role("output") else {}
    return {
        str(home / "op.py"): advice + declaration,
        **golden,
        **template_files(name, only=TEST_FILE),
    }


def _python_name(name: str, *, in_python: bool) -> str:
    taken = ("rank", *RESERVED_NAMES) if in_python else ("rank",)
    return f"{name}_" if keyword.iskeyword(name) or name in taken else name


def _placeholder_shape(tensor: DraftParameter, draft: Draft) -> str:
    """A size must follow from some required input."""
    inputs = draft.of_role("input")
    has_size = not inputs or any(not each.optional and not each.on_host for each in inputs)
    return _ANY_SHAPE if has_size and not tensor.on_host else "1"


def _declared(
    each: DraftParameter, draft: Draft, dtypes: DraftDtypes, known: Operator | None
) -> tuple[Parameter, bool]:
    """The parameter, and whether its value is only a placeholder."""
    is_attribute = isinstance(each.value, bool | int | float | str | tuple)
    name = _python_name(each.name, in_python=each.role == "input" or is_attribute)
    binds_unaided = ("", plain(name), "out" if len(draft.of_role("output")) == 1 else "")
    aclnn = () if plain(each.in_header) in binds_unaided else (each.in_header,)
    spellings = {plain(each.name), plain(each.in_header)}
    for same in known.parameters if known else ():
        if spellings & {plain(word) for word in (same.name, *same.aclnn)}:
            return dataclasses.replace(same, name=name, aclnn=aclnn), False
    if each.role == "scalar":
        if not is_attribute:
            return Scalar(name, each.value, aclnn=aclnn, group=each.group), not each.value_is_known
        # An empty list is of int, unless a sample says otherwise.
        typed = each.item_type not in (None, int) and not each.value
        samples = ((each.item_type(),),) if typed and each.item_type else ()
        return Attribute(name, each.value, aclnn=aclnn, samples=samples), not each.value_is_known
    shape = known.inputs[0].shape if known else _placeholder_shape(each, draft)
    fields: dict[str, Any] = {"aclnn": aclnn, "optional": each.optional}
    fields |= {"dtype": dtypes.fixed.get(each.name), "count": 1 if each.is_list else None}
    if each.overwrites:
        fields["overwrites"] = _python_name(each.overwrites, in_python=True)
        fields["only_if"] = IfGiven(fields["overwrites"]) if each.optional else None
    unsure = (
        bool(known) or each.is_list or each.on_host or (bool(dtypes.of_call) and not each.dtypes)
    )
    return (Input if each.role == "input" else Output)(name, shape, **fields), unsure


def _declaration(
    draft: Draft,
    declared: Sequence[tuple[Parameter, bool]],
    settings: dict[str, Any],
    rows: Sequence[Mapping[str, str]],
    *,
    shapes_known: bool,
) -> str:
    groups = {"inputs": Input, "attributes": Attribute, "scalars": Scalar, "outputs": Output}
    lines = [f"    {key}={literal(value)}," for key, value in settings.items()]
    if draft.groups:
        lines += [_GROUPS_ADVICE, f"    groups=({', '.join(map(_constructor, draft.groups))}),"]
    for key, kind in groups.items():
        members = [
            f"        {_constructor(parameter)}," + ("  # TODO: check this" if unsure else "")
            for parameter, unsure in declared
            if isinstance(parameter, kind)
        ]
        lines += [f"    {key}=(", *members, "    ),"] if members else []
    if rows:
        written = (f"        {literal(row)}," for row in rows)
        lines += [_ROWS_ADVICE, "    dtype_rows=(", *written, "    ),"]
    used = (*draft.groups, *(parameter for parameter, _ in declared))
    body = "\n".join(lines)
    classes = sorted({"Operator", *(type(each).__name__ for each in used), *_DIRECT.findall(body)})
    return (
        f"# Drafted from {' and '.join(draft.read_from)}.\n"
        + ("" if shapes_known or "sample" not in settings else _SHAPE_ADVICE)
        + f"from comm_ops.declaration import {', '.join(classes)}\n"
        + "from comm_ops.declaration.parameters import FromCommunicator\n"
        * ("FromCommunicator." in body)
        + f"\nOPERATOR = Operator(\n{body}\n)\n"
    )


def _constructor(parameter: Parameter | Group) -> str:
    arguments = [
        (field.kw_only or field.name == "sizes", field.name, getattr(parameter, field.name))
        for field in dataclasses.fields(parameter)
        if getattr(parameter, field.name) != field.default
    ]
    words = [
        f"{name}={literal(value)}" if by_keyword else literal(value)
        for by_keyword, name, value in sorted(arguments, key=lambda each: bool(each[0]))
    ]
    return f"{type(parameter).__name__}({', '.join(words)})"


def _golden(declared: Sequence[Parameter]) -> str:
    inputs = [
        f"{p.name}: {'Sequence[ByRank]' if p.count else 'ByRank'}{' | None' * p.optional}"
        for p in declared
        if isinstance(p, Input)
    ]
    attributes = [
        f"{p.name}: {type(p.default).__name__}" for p in declared if isinstance(p, Attribute)
    ]
    return _GOLDEN.format(
        parameters=", ".join([*inputs, "*", "rank: int", *attributes]),
        outputs=", ".join(p.name for p in declared if isinstance(p, Output)),
    )
