"""The aclnn header of an operator's CPU kernel, generated from its declaration."""

from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Attribute, FromCommunicator, Parameter, Scalar

INT_ARRAY = "const aclIntArray*"
STRING = "const char*"
_C_TYPES = {bool: "bool", int: "int64_t", float: "double", str: STRING}


def c_type(parameter: Parameter) -> str:
    if isinstance(parameter, Attribute):
        return _C_TYPES[type(parameter.default)]
    if not isinstance(parameter, Scalar):
        return "const aclTensor*"
    if isinstance(parameter.value, FromCommunicator):
        return STRING if parameter.value is FromCommunicator.NAME else "int64_t"
    return _C_TYPES.get(type(parameter.value), INT_ARRAY)


def header_name(operator: Operator) -> str:
    return f"aclnn_{operator.name}.h"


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
    notes += [
        f"  {tensor.aclnn_name}: ({tensor.shape}){', or NULL' if tensor.optional else ''}"
        for tensor in operator.tensors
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
