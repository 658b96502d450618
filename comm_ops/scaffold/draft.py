"""What an existing operator's OpDef and aclnn header say about its call."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from comm_ops.abi.binding import INT_ARRAY, STRING, TENSOR, plain
from comm_ops.abi.header import CParameter, read_prototype
from comm_ops.build.sim_opdef import OpDef, TensorDef, read_opdef
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import FromCommunicator
from comm_ops.errors import UsageError

_PLACEHOLDERS = {STRING: "", INT_ARRAY: None, "bool": False, "double": 0.0, "float": 0.0}
_RANK_COUNTS = ("ranksize", "worldsize")


@dataclass
class DraftParameter:
    name: str
    role: Literal["input", "output", "scalar"]
    in_header: str = ""
    optional: bool = False
    dtypes: tuple[str, ...] = ()
    value: Any = None
    value_is_known: bool = True


@dataclass
class Draft:
    op_type: str
    parameters: list[DraftParameter]
    read_from: list[str] = field(default_factory=list)

    def of_role(self, role: str) -> list[DraftParameter]:
        return [parameter for parameter in self.parameters if parameter.role == role]

    @property
    def dtypes(self) -> tuple[str, ...]:
        """Those of the first input that comm-ops can check. Empty without an OpDef."""
        return tuple(dict.fromkeys(d for d in self.of_role("input")[0].dtypes if d in DTYPES))


def read_draft(name: str, sources: Path, include_dirs: Sequence[Path]) -> Draft:
    """A hand-written header says what callers pass; the OpDef adds roles, dtypes and defaults."""
    headers = _stage_one_headers(sources)
    try:
        opdef = read_opdef(sources, include_dirs)
    except UsageError as error:
        if not headers:
            raise UsageError(
                f"--from {sources}: it has no aclnn_*.h, and no OpDef can be read: {error}"
            ) from None
        opdef = None
    defined = _from_opdef(opdef) if opdef else []
    op_type = opdef.op_type if opdef else ""
    draft = Draft(op_type, defined, ["its OpDef"] if opdef else [])
    if headers:
        wanted = [each for each in headers if plain(each) == plain(name)]
        wanted += [each for each in headers if each == op_type or len(headers) == 1]
        if not wanted:
            names = ", ".join(snake_case(each) for each in headers)
            raise UsageError(f"--from {sources} has several operators: use one name of {names}")
        header = headers[wanted[0]]
        parameters = _from_header(read_prototype(header, f"aclnn{wanted[0]}"), defined)
        draft = Draft(wanted[0], parameters, [*draft.read_from, header.name])
    if not draft.of_role("input") or not draft.of_role("output"):
        raise UsageError(f"--from {sources}: cannot tell an input and an output of {draft.op_type}")
    return draft


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _stage_one_headers(sources: Path) -> dict[str, Path]:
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

    config = next((each for each in opdef.configs if each.soc == "ascend910b"), opdef.configs[0])
    checkable = _plain_rows(config.tensors)

    def tensor(each: TensorDef, role: Literal["input", "output"]) -> DraftParameter:
        dtypes = tuple(itertools.compress(each.dtypes, checkable)) or each.dtypes
        return DraftParameter(snake_case(each.name), role, "", each.optional, dtypes)

    parameters = [tensor(each, "input") for each in config.inputs]
    for attribute in opdef.attributes:
        value = attribute.default
        scalar = DraftParameter(snake_case(attribute.name), "scalar")
        scalar.value = tuple(value) if isinstance(value, list) else value
        scalar.value_is_known = attribute.optional
        parameters.append(_with_communicator(scalar, attribute.name in opdef.groups[:1]))
    outputs = [tensor(each, "output") for each in config.outputs]
    if len(outputs) == 1:
        outputs[0].in_header = "out"  # as CANN's generator names it
    return parameters + outputs


def _plain_rows(tensors: Sequence[TensorDef]) -> list[bool]:
    """For each combination, whether every tensor has the first one's dtype or its only one."""
    rows = list(zip(*(each.dtypes for each in tensors), strict=True))
    known = [row for row in rows if all(dtype in DTYPES for dtype in row)]
    varies = [len(set(column)) > 1 for column in zip(*known, strict=True)]
    return [row in known and {*itertools.compress(row, varies)} <= {row[0]} for row in rows]


def _from_header(
    prototype: Sequence[CParameter], defined: Sequence[DraftParameter]
) -> list[DraftParameter]:
    unmatched = list(defined)
    parameters: list[DraftParameter] = []
    for c in prototype:
        required = c.name.removesuffix("Optional")
        spellings = (plain(required), plain(required).removesuffix("out") or "out")
        of_kind = [each for each in unmatched if (each.role != "scalar") == (c.type == TENSOR)]
        match = next(
            (p for s in spellings for p in of_kind if s in (plain(p.name), p.in_header)), None
        )
        if match:
            unmatched.remove(match)
        elif c.type == TENSOR:
            after_inputs = any(each.role != "input" for each in parameters)
            written = after_inputs or not c.const or re.search(r"(^o|O)ut(put)?$", required)
            match = DraftParameter(snake_case(required), "output" if written else "input")
        else:
            match = DraftParameter(snake_case(required), "scalar", value_is_known=False)
            match.value = _PLACEHOLDERS.get(c.type, 0)
            match = _with_communicator(match, c.type == STRING and plain(required) == "group")
        match.in_header = c.name
        match.optional |= required != c.name
        parameters.append(match)
    return parameters


def _with_communicator(scalar: DraftParameter, is_group: bool) -> DraftParameter:
    if is_group or plain(scalar.name) in _RANK_COUNTS:
        scalar.value = FromCommunicator.NAME if is_group else FromCommunicator.SIZE
        scalar.value_is_known = True
    return scalar
