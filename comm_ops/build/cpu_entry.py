"""The C++ between an operator's aclnn functions and its CPU kernel, from its declaration."""

import math

from comm_ops.build.cpu_header import (
    INT_ARRAY,
    STRING,
    c_type,
    header_name,
    stage_one_prototype,
    stage_two_prototype,
)
from comm_ops.build.cpu_rules import braced, c_string, rules_table, symbols_of
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Attribute, FromCommunicator, Scalar, ScalarValue

_SIGNATURE_FIELDS = {bool: "integer", int: "integer", float: "real", str: "text"}


def gemm_flag_name(operator: Operator) -> str:
    """The symbol that a library exports if the operator's kernel calls the GEMM."""
    return f"commOpsNeedsGemm{operator.op_type}"


def arguments_text(operator: Operator) -> str:
    """arguments.h, which the kernel includes."""
    fields = [
        f"{'std::optional<Tensor>' if tensor.optional else 'Tensor'} {tensor.name};"
        f"  // ({tensor.shape})"
        for tensor in operator.tensors
    ]
    fields += [
        f"{'std::string' if c_type(attribute) == STRING else c_type(attribute)} {attribute.name};"
        for attribute in operator.attributes
    ]
    fields += [f"int64_t {', '.join(symbols_of(operator))};", "aclDataType dtype;"]
    fields += ["std::shared_ptr<Communicator> communicator;"] if operator.communicates else []
    return f"""\
// Generated from op.py.
#pragma once

#include "kernel.h"

namespace comm_ops::cpu {{

// A call that has passed every check of the declaration.
struct Arguments {{
{_lines(fields, 2)}
}};

// The kernel. It fails by throwing.
void run(const Arguments& args{", Call& call" if operator.communicates else ""});

}}  // namespace comm_ops::cpu
"""


def entry_text(operator: Operator, *, uses_gemm: bool) -> str:
    """Both aclnn functions. Locals end in _, so that no declared name can clash with one."""
    gemm_flag = f"""
extern "C" __attribute__((visibility("default"))) const int {gemm_flag_name(operator)} = 1;
"""
    stage_one = [
        f"Span span_(Activity::kStageOne, {c_string(operator.op_type)});",
        *_null_checks(operator),
        *_scalar_checks(operator),
        *_tensor_checks(operator),
        *(["require_gemm();"] if uses_gemm else []),
        *_executor(operator),
    ]
    includes = [header_name(operator), "arguments.h", "checks.h", "comm_ops/executor.h"]
    includes += ["matmul/product.h"] if uses_gemm else []
    return f"""\
// Generated from op.py.
{_lines([f'#include "{name}"' for name in includes], 0)}

using namespace comm_ops;
using namespace comm_ops::cpu;

static_assert({len(symbols_of(operator))} <= kMaxSymbols, "op.py has too many sizes");
static const Rules kRules = {rules_table(operator)};
{gemm_flag if uses_gemm else ""}
{stage_one_prototype(operator)} {{
  return guarded([&] {{
{_lines(stage_one, 4)}
  }});
}}

{stage_two_prototype(operator)} {{
  return launch(workspace, workspaceSize, executor, stream);
}}
"""


def _null_checks(operator: Operator) -> list[str]:
    required = [tensor for tensor in operator.tensors if not tensor.optional]
    strings = [each for each in operator.parameters if c_type(each) == STRING]
    names = [(each.name, each.aclnn_name) for each in (*required, *strings)]
    names += [(name, name) for name in ("workspaceSize", "executor")]
    return [f'require_not_null("{name}", {variable});' for name, variable in names]


def _scalar_checks(operator: Operator) -> list[str]:
    lines = ["const int64_t ranks_ = 1;"]
    for scalar in operator.scalars:
        if scalar.value is FromCommunicator.NAME:
            lines = [
                f"auto communicator_ = find_communicator({scalar.aclnn_name});",
                "const int64_t ranks_ = communicator_->size();",
            ]
    lines += [_scalar_check(s) for s in operator.scalars if s.value is not FromCommunicator.NAME]
    for attribute in operator.attributes:
        if attribute.between:
            low, high = (_c_value(float(bound)) for bound in attribute.between)
            lines.append(f"cpu::require_between({_named(attribute)}, {low}, {high});")
    return lines


def _scalar_check(scalar: Scalar) -> str:
    if scalar.value is FromCommunicator.SIZE:
        return f"require_rank_count({_named(scalar)}, ranks_);"
    kind = {INT_ARRAY: "array", STRING: "text", "double": "real"}.get(c_type(scalar), "integer")
    allowed = braced(map(_c_value, (scalar.value, *scalar.also)))
    return f"require_{kind}({_named(scalar)}, {allowed});"


def _tensor_checks(operator: Operator) -> list[str]:
    places = {tensor.name: f"tensors_[{index}]" for index, tensor in enumerate(operator.tensors)}
    copies = braced(f"copy_of({tensor.aclnn_name})" for tensor in operator.tensors)
    values = [("" if t.optional else "*") + places[t.name] for t in operator.tensors]
    values += [attribute.aclnn_name for attribute in operator.attributes]
    values += [f"checked_.sizes[{index}]" for index in range(len(symbols_of(operator)))]
    values += ["checked_.dtype", *(["std::move(communicator_)"] if operator.communicates else [])]
    return [
        f"std::optional<Tensor> tensors_[] = {copies};",
        *(
            f"if ({scalar.aclnn_name}) cpu::transpose({places[scalar.transposes]});"
            for scalar in operator.scalars
            if scalar.transposes
        ),
        "const Checked checked_ = check_tensors(kRules, tensors_, ranks_);",
        f"Arguments args_{braced(values)};",
    ]


def _executor(operator: Operator) -> list[str]:
    op_type = c_string(operator.op_type)
    lines, kernel = [], "[args_ = std::move(args_)](void*) { cpu::run(args_); }"
    if operator.communicates:
        # Ranks may differ in which optional tensors they pass, such as a bias on rank 0 alone.
        agreed = [tensor.name for tensor in operator.inputs if not tensor.optional]
        lines = [f"Signature signature_({op_type});"]
        lines += [f'signature_.tensor("{name}", &args_.{name});' for name in agreed]
        lines += [
            f"signature_.{_SIGNATURE_FIELDS[type(attribute.default)]}({_named(attribute)});"
            for attribute in operator.attributes
        ]
        kernel = (
            "[args_ = std::move(args_), signature_](void*) {\n"
            "      Call call(*args_.communicator, signature_);\n"
            "      cpu::run(args_, call);\n"
            "    }"
        )
    inputs, outputs = (
        braced(f"unwrap({tensor.aclnn_name})" for tensor in tensors)
        for tensors in (operator.inputs, operator.outputs)
    )
    return [
        *lines,
        "*workspaceSize = 0;",
        f"*executor = make_executor({op_type}, 0, {kernel});",
        f"if (profiling()) describe_executor(*executor, {inputs}, {outputs});",
    ]


def _named(parameter: Scalar | Attribute) -> str:
    return f'"{parameter.name}", {parameter.aclnn_name}'


def _c_value(value: ScalarValue) -> str:
    if value is None:
        return "std::nullopt"
    if isinstance(value, tuple):
        return "std::vector<int64_t>" + braced(map(str, value))
    if isinstance(value, str):
        return c_string(value)
    if isinstance(value, float) and math.isinf(value):
        return "-__builtin_inf()" if value < 0 else "__builtin_inf()"
    return str(int(value) if isinstance(value, bool) else value)


def _lines(lines: list[str], indent: int) -> str:
    return "\n".join(" " * indent + line for line in lines)
