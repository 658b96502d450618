"""What an existing operator's OpDef and aclnn header say about its call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.abi.binding import ARRAYS, STRING, TENSOR, TENSOR_LIST, plain
from comm_ops.abi.header import CParameter, read_prototype
from comm_ops.build.sim_opdef import OpDef, TensorDef
from comm_ops.declaration import Group
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError
from comm_ops.scaffold.group_scalars import assign_groups
from comm_ops.scaffold.parameters import DraftParameter, Role

_PLACEHOLDERS = {STRING: "", "bool": False, "double": 0.0, "float": 0.0}
_ITEMS_IN_C = {c_type: item for item, c_type in ARRAYS.items()}
_ITEMS_IN_OPDEF = {"listInt": int, "listFloat": float, "listBool": bool}


@dataclass
class Draft:
    op_type: str
    parameters: list[DraftParameter]
    read_from: list[str] = field(default_factory=list)
    groups: tuple[Group, ...] = ()

    def of_role(self, role: str) -> list[DraftParameter]:
        return [parameter for parameter in self.parameters if parameter.role == role]

    @property
    def rows(self) -> list[dict[str, str]]:
        """The OpDef's combinations of dtypes that comm-ops can check. Empty without an OpDef."""
        typed = [each for each in self.of_role("input") + self.of_role("output") if each.dtypes]
        rows = dict.fromkeys(zip(*(each.dtypes for each in typed), strict=True))
        names = [each.name for each in typed]
        return [dict(zip(names, row, strict=True)) for row in rows if {*row} <= {*DTYPES}]


def read_draft(opdef: OpDef | None, header: Path | None = None, op_type: str = "") -> Draft:
    """A hand-written header says what callers pass; the OpDef adds roles, dtypes and defaults."""
    defined = _from_opdef(opdef) if opdef else []
    draft = Draft(opdef.op_type if opdef else "", defined, ["its OpDef"] if opdef else [])
    if header:
        op_type = op_type or draft.op_type
        parameters = _from_header(read_prototype(header, f"aclnn{op_type}"), defined)
        draft = Draft(op_type, parameters, [*draft.read_from, header.name])
    defined_groups = [snake_case(each) for each in opdef.groups] if opdef else []
    if defined_groups or not opdef:
        draft.groups = assign_groups(draft.of_role("scalar"), defined_groups)
    return draft


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def stage_one_headers(sources: Path) -> dict[str, Path]:
    """By operator type."""
    declares = re.compile(r"\baclnn(?!Inner)(\w+)GetWorkspaceSize\s*\(")
    return {
        op_type: path
        for path in sorted(sources.rglob("aclnn_*.h"), reverse=True)
        for op_type in declares.findall(path.read_text(errors="replace"))
    }


def _from_opdef(opdef: OpDef) -> list[DraftParameter]:
    if not opdef.configs:
        raise UsageError(f"the OpDef of {opdef.op_type} has no AICore().AddConfig(...)")

    ours = (each for soc in SOCS for each in opdef.configs if each.soc == soc)
    config = next(ours, opdef.configs[0])

    def tensor(each: TensorDef, role: Role) -> DraftParameter:
        name = snake_case(each.name)
        parameter = DraftParameter(name, role, "", each.optional, each.dtypes, is_list=each.is_list)
        parameter.on_host = each.passed_as != "tensor"
        return parameter

    inputs = {each.name: tensor(each, "input") for each in config.inputs}
    scalars = []
    for attribute in opdef.attributes:
        scalar = DraftParameter(snake_case(attribute.name), "scalar")
        scalar.item_type = _ITEMS_IN_OPDEF.get(attribute.kind)
        default, item = attribute.default, scalar.item_type
        scalar.value = tuple(map(item, default or ())) if item else default
        scalar.value_is_known = attribute.optional
        scalars.append(scalar)
    # An OpDef gives both sides of an in-place tensor one name.
    outputs = [
        _overwriting(inputs[each.name]) if each.name in inputs else tensor(each, "output")
        for each in config.outputs
    ]
    if len(outputs) == 1 and not outputs[0].overwrites:
        outputs[0].in_header = "out"  # as CANN's generator names it
    return [*inputs.values(), *scalars, *outputs]


def _overwriting(source: DraftParameter) -> DraftParameter:
    output = DraftParameter(f"new_{source.name}", "output", overwrites=source.name)
    output.dtypes, output.is_list, output.optional = source.dtypes, source.is_list, source.optional
    output.on_host = source.on_host
    return output


def _from_header(
    prototype: Sequence[CParameter], defined: Sequence[DraftParameter]
) -> list[DraftParameter]:
    unmatched = [each for each in defined if not each.overwrites]
    in_place = {each.overwrites for each in defined}
    in_order = [each for each in unmatched if each.role != "scalar"]
    parameters: list[DraftParameter] = []
    for c in prototype:
        required = c.name.removesuffix("Optional")
        is_tensor = c.type in (TENSOR, TENSOR_LIST)
        spellings = [plain(required).removesuffix(end) or "out" for end in ("", "out", "ref", "s")]
        by_address = c.type.endswith("*")
        of_kind = [
            p for p in unmatched if (p.role != "scalar") == is_tensor or (p.on_host and by_address)
        ]
        match = next(
            (p for s in spellings for p in of_kind if s in (plain(p.name), p.in_header)), None
        )
        if match:
            unmatched.remove(match)
        elif is_tensor and required.endswith("Ref"):
            match = DraftParameter(snake_case(required), "input")
            in_place.add(match.name)
        elif is_tensor:
            after_inputs = any(each.role != "input" for each in parameters)
            written = after_inputs or not c.const or re.search(r"(^o|O)ut(put)?$", required)
            match = DraftParameter(snake_case(required), "output" if written else "input")
        else:
            match = _unknown_scalar(c)
        match.in_header, match.is_list = c.name, c.type == TENSOR_LIST
        match.optional |= required != c.name
        parameters.append(match)
    _match_renamed([each for each in parameters if each.role != "scalar"], in_order, unmatched)
    return parameters + [_overwriting(each) for each in parameters if each.name in in_place]


def _match_renamed(
    passed: Sequence[DraftParameter],
    defined: Sequence[DraftParameter],
    unmatched: Sequence[DraftParameter],
) -> None:
    """An op_api may pass on all tensors in their order, and only call some by other names."""
    renamed = [pair for pair in zip(passed, defined, strict=False) if pair[0] is not pair[1]]
    if len(passed) == len(defined) and all(
        theirs in unmatched and not ours.dtypes and ours.is_list == theirs.is_list
        for ours, theirs in renamed
    ):
        for ours, theirs in renamed:
            ours.role, ours.dtypes = theirs.role, theirs.dtypes
            ours.optional |= theirs.optional


def _unknown_scalar(c: CParameter) -> DraftParameter:
    required = c.name.removesuffix("Optional")
    scalar = DraftParameter(snake_case(required), "scalar", value_is_known=False)
    scalar.value = _PLACEHOLDERS.get(c.type, 0)
    if c.type in _ITEMS_IN_C:
        scalar.item_type = _ITEMS_IN_C[c.type]
        scalar.value = () if required == c.name else None
    return scalar
