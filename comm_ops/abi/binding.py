"""Matches a header's parameters with a declaration's, by name.

Public builds of one operator differ in their parameters and even swap the outputs, so position
proves nothing. What cannot be matched is refused before anything is called.
"""

import ctypes
import functools
from dataclasses import dataclass
from typing import Any

from comm_ops.abi.header import CParameter
from comm_ops.declaration import Attribute, Input, Operator, Scalar
from comm_ops.declaration.parameters import FromCommunicator, Parameter, Tensor
from comm_ops.errors import UsageError

TENSOR = "aclTensor*"
TENSOR_LIST = "aclTensorList*"
INT_ARRAY = "aclIntArray*"
ARRAYS = {int: INT_ARRAY, float: "aclFloatArray*", bool: "aclBoolArray*"}
SCALAR = "aclScalar*"
SCALAR_LIST = "aclScalarList*"
BY_VALUE = (SCALAR, SCALAR_LIST, *ARRAYS.values())
"""What CANN takes for an input that has Scalar, ScalarList or ValueDepend in the OpDef."""
STRING = "char*"

INTEGERS = {
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "long": ctypes.c_long,
    "int32_t": ctypes.c_int32,
    "int": ctypes.c_int,
    "uint32_t": ctypes.c_uint32,
    "int8_t": ctypes.c_int8,
    "uint8_t": ctypes.c_uint8,
}
REALS = {"double": ctypes.c_double, "float": ctypes.c_float}
C_TYPES: dict[str, Any] = {
    TENSOR: ctypes.c_void_p,
    TENSOR_LIST: ctypes.c_void_p,
    **dict.fromkeys(BY_VALUE, ctypes.c_void_p),
    STRING: ctypes.c_char_p,
    "bool": ctypes.c_bool,
    **INTEGERS,
    **REALS,
}


@dataclass(frozen=True)
class Slot:
    """One parameter of the C function, and the declared one that fills it."""

    c: CParameter
    declared: Parameter
    group: int = 0
    """The place, among the operator's groups, of the one that a scalar is about."""


@dataclass(frozen=True)
class Binding:
    slots: tuple[Slot, ...]

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The declared names of what this build takes, in its order."""
        return tuple(slot.declared.name for slot in self.slots)


def bind(operator: Operator, prototype: tuple[CParameter, ...]) -> Binding:
    others = [Scalar(name, value) for name, value in operator.other_scalars.items()]
    free: list[Parameter] = [*operator.parameters, *others]
    matches: dict[int, Parameter] = {}
    # CANN's generator calls a sole output `out`, whatever the OpDef calls it.
    sole = operator.outputs[0] if len(operator.outputs) == 1 else None
    groups = [group.name for group in operator.groups]
    names = {each: names_of(each) | ({"out"} if each is sole else set()) for each in free}
    # Exact names first, so that `gatherOut` is never taken for an input named `gather`.
    for spellings in (_exact, _without_suffixes):
        for index, c in enumerate(prototype):
            fits = [each for each in free if spellings(c.name) & names[each]]
            if index not in matches and len(fits) == 1:
                matches[index] = fits[0]
                free.remove(fits[0])

    problems = [f"nothing declared is named {c.name}" for c in _unmatched(prototype, matches)]
    problems += [f"it has no parameter for {each.name}" for each in free if _is_needed(each)]
    slots = tuple(
        Slot(prototype[index], each, group_place(each, groups))
        for index, each in sorted(matches.items())
    )
    problems += filter(None, map(_type_problem, slots))
    if problems:
        raise UsageError(
            f"{operator.aclnn_name}GetWorkspaceSize({', '.join(map(str, prototype))}, ...) does "
            f"not fit the declaration: {'; '.join(problems)}. In {operator.directory / 'op.py'}, "
            "give a parameter more names with aclnn=(...), or an extra scalar its value in "
            "other_scalars"
        )
    return Binding(slots)


def group_place(parameter: Parameter, groups: list[str]) -> int:
    return groups.index(parameter.group) if isinstance(parameter, Scalar) and parameter.group else 0


def _unmatched(prototype: tuple[CParameter, ...], matches: dict[int, Any]) -> list[CParameter]:
    return [c for index, c in enumerate(prototype) if index not in matches]


def _is_needed(parameter: Parameter) -> bool:
    """A build may leave out a fixed scalar; all else would change what is being checked."""
    return not isinstance(parameter, Scalar) or parameter.value is FromCommunicator.NAME


@functools.cache
def plain(name: str) -> str:
    return name.replace("_", "").lower()


def names_of(parameter: Parameter) -> set[str]:
    return {plain(name) for name in (parameter.name, *parameter.aclnn)}


def _exact(name: str) -> set[str]:
    return {plain(name)}


def _without_suffixes(name: str) -> set[str]:
    """CANN's generator appends Out, Ref for an in-place tensor, and Optional."""
    required = plain(name).removesuffix("optional")
    return {required, required.removesuffix("out"), required.removesuffix("ref")}


def _type_problem(slot: Slot) -> str | None:
    if slot.c.type in _accepted_types(slot.declared):
        writes_input = isinstance(slot.declared, Input) and slot.c.name.endswith("Out")
        if not writes_input or plain(slot.c.name) in names_of(slot.declared):
            return None
        return f"{slot.c.name} is an output, but {slot.declared.name} is an input"
    return f"{slot.declared.name} cannot be passed as {slot.c.type}"


def _accepted_types(parameter: Parameter) -> set[str]:
    if isinstance(parameter, Input) and parameter.count is None:
        return {TENSOR, *BY_VALUE}
    if isinstance(parameter, Tensor):
        return {TENSOR if parameter.count is None else TENSOR_LIST}
    if isinstance(parameter, Attribute) and parameter.is_list:
        return {ARRAYS[parameter.item_type]}
    assert isinstance(parameter, Attribute | Scalar)
    value = parameter.default if isinstance(parameter, Attribute) else parameter.value
    if isinstance(value, str) or value is FromCommunicator.NAME:
        return {STRING}
    if isinstance(value, bool):
        return {"bool", *INTEGERS}
    if isinstance(value, int | FromCommunicator):
        return set(INTEGERS)
    if isinstance(value, float):
        return set(REALS)
    if value is None:
        return {*BY_VALUE, TENSOR, TENSOR_LIST, STRING}
    return {ARRAYS[type(value[0])]} if value else set(ARRAYS.values())
