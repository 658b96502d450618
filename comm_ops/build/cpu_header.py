"""The aclnn header of an operator's CPU kernel, generated from its declaration."""

from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import (
    Attribute,
    FromCommunicator,
    Input,
    Output,
    Parameter,
    Scalar,
    Tensor,
)

INT_ARRAY = "const aclIntArray*"
STRING = "const char*"
C_ARRAYS: dict[type, str] = {
    int: INT_ARRAY,
    float: "const aclFloatArray*",
    bool: "const aclBoolArray*",
}
_C_TYPES = {bool: "bool", int: "int64_t", float: "double", str: STRING}


def c_type(parameter: Parameter) -> str:
    if isinstance(parameter, Attribute):
        return (C_ARRAYS if parameter.is_list else _C_TYPES)[parameter.item_type]
    if isinstance(parameter, Tensor):
        const = not isinstance(parameter, Output) or parameter.aclnn_const
        return "const " * const + ("aclTensor*" if parameter.count is None else "aclTensorList*")
    assert isinstance(parameter, Scalar)
    if parameter.tensor:
        return "const aclTensor*"
    if isinstance(parameter.value, FromCommunicator):
        return STRING if parameter.value is FromCommunicator.NAME else "int64_t"
    if isinstance(parameter.value, tuple) and parameter.value:
        return C_ARRAYS[type(parameter.value[0])]
    return _C_TYPES.get(type(parameter.value), INT_ARRAY)


def shape_note(tensor: Tensor) -> str:
    note = f"({tensor.shape})"
    if isinstance(tensor, Input):
        note += "".join(f" or ({rule})" for rule in tensor.other_rules)
    note = f"at least {note}" if tensor.longer else note
    return note if tensor.count is None else f"a list of {tensor.count}, each {note}"


def header_name(operator: Operator) -> str:
    return operator.aclnn_header


def stage_one_prototype(operator: Operator) -> str:
    parameters = [f"{c_type(each)} {each.aclnn_name}" for each in operator.parameters]
    parameters += ["uint64_t* workspaceSize", "aclOpExecutor** executor"]
    listed = ",\n    ".join(parameters)
    return f"aclnnStatus {operator.aclnn_name}GetWorkspaceSize(\n    {listed})"


def stage_two_prototype(operator: Operator) -> str:
    return (
        f"aclnnStatus {operator.aclnn_name}(\n"
        "    void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream)"
    )


def header_text(operator: Operator) -> str:
    notes = operator.summary.splitlines()
    written = {output.overwrites for output in operator.outputs}
    notes += [
        f"  {tensor.aclnn_name}: {shape_note(tensor)}{', or NULL' if tensor.optional else ''}"
        + (", written in place" if tensor.name in written else "")
        for tensor in operator.parameters
        if isinstance(tensor, Tensor)
    ]
    notes += ["R is the rank count."] if operator.communicates else []
    comment = "".join(f"// {note}\n" for note in notes)
    return f"""\
// Generated from op.py.
#pragma once

#include <stdbool.h>

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {{
#endif

{comment}\
__attribute__((visibility("default")))
{stage_one_prototype(operator)};

__attribute__((visibility("default")))
{stage_two_prototype(operator)};

#ifdef __cplusplus
}}
#endif
"""
