"""The C++ between an operator's aclnn functions and its CPU kernel, from its declaration."""

from comm_ops.build.cpu_checks import (
    checks_of,
    communicator_fields,
    is_general,
    named,
    profiled_tensors,
)
from comm_ops.build.cpu_header import (
    STRING,
    c_type,
    header_name,
    shape_note,
    stage_one_prototype,
    stage_two_prototype,
)
from comm_ops.build.cpu_rules import c_string, c_vector, forms_table, rules_table, symbols_of
from comm_ops.declaration.agreement import agreement_of
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Attribute, FromCommunicator, Tensor

_SIGNATURE_FIELDS = {bool: "integer", int: "integer", float: "real", str: "text"}
_OWN_CHECK = """
// Optional. Stage one calls it last, to check what op.py says in Python functions. It refuses a
// call by throwing Error(ACLNN_ERR_PARAM_INVALID, ...), or RankError for a fault in what per_rank
// lists.
__attribute__((weak)) void check(const Arguments& args);
"""


def gemm_flag_name(operator: Operator) -> str:
    """The symbol that a library exports if the operator's kernel calls the GEMM."""
    return f"commOpsNeedsGemm{operator.op_type}"


def arguments_text(operator: Operator) -> str:
    """arguments.h, which the kernel includes."""
    fields = [
        f"{_field_type(each)} {each.name};  // {shape_note(each)}" for each in operator.tensors
    ]
    fields += [f"{_field_type(each)} {each.name};" for each in operator.attributes]
    fields += [f"int64_t {', '.join(symbols_of(operator))};", "aclDataType dtype;"]
    fields += [f"std::shared_ptr<Communicator> {name};" for name in communicator_fields(operator)]
    calls = ", Call& call" if operator.communicates else ""
    calls += "".join(f", Call* call_{group.name.lower()}" for group in operator.groups[1:])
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
void run(const Arguments& args{calls});
{_OWN_CHECK if is_general(operator) else ""}
}}  // namespace comm_ops::cpu
"""


def entry_text(operator: Operator, *, uses_gemm: bool) -> str:
    """Both aclnn functions. Locals end in _, so that no declared name can clash with one."""
    gemm_flag = f"""
extern "C" __attribute__((visibility("default"))) const int {gemm_flag_name(operator)} = 1;
"""
    stage_one = [
        f"Span span_(Activity::kStageOne, {c_string(operator.op_type)});",
        *checks_of(operator),
        *(["require_gemm();"] if uses_gemm else []),
        *_executor(operator),
    ]
    includes = [header_name(operator), "arguments.h", "checks.h", "comm_ops/refusal.h"]
    includes += ["matmul/product.h"] if uses_gemm else []
    tables = f"static const Rules kRules = {rules_table(operator)};"
    if is_general(operator):
        includes += ["general/checker.h", "general/group_calls.h", "general/values.h"]
        tables += f"\nstatic const std::vector<Form> kForms = {forms_table(operator)};"
    return f"""\
// Generated from op.py.
{_lines([f'#include "{name}"' for name in includes], 0)}

using namespace comm_ops;
using namespace comm_ops::cpu;

static_assert({len(symbols_of(operator))} <= kMaxSymbols, "op.py has too many sizes");
{tables}
{gemm_flag if uses_gemm else ""}
{stage_one_prototype(operator)} {{
{_stage_one_body(operator, stage_one)}
}}

{stage_two_prototype(operator)} {{
  return launch{"_collective" * operator.communicates}(workspace, workspaceSize, executor, stream);
}}
"""


def _stage_one_body(operator: Operator, lines: list[str]) -> str:
    body = f"[&] {{\n{_lines(lines, 4)}\n  }}"
    checked = f"guarded({body})"
    if not operator.communicates:
        return f"  return {checked};"
    places = [group.name for group in operator.groups]
    names = sorted(
        (places.index(scalar.group) if scalar.group else 0, scalar.aclnn_name)
        for scalar in operator.scalars
        if scalar.value is FromCommunicator.NAME
    )
    groups = ", ".join(name for _, name in names)
    if operator.per_rank:
        return f"  return StageOne().run({c_string(operator.op_type)}, {{{groups}}}, {body});"
    return f"""\
  const StageOne stage_one_;
  const aclnnStatus status_ = {checked};
  return stage_one_.end(status_, {c_string(operator.op_type)}, {{{groups}}});"""


def _field_type(parameter: Tensor | Attribute) -> str:
    if isinstance(parameter, Tensor):
        single = "std::optional<Tensor>" if parameter.optional else "Tensor"
        return single if parameter.count is None else "std::vector<Tensor>"
    if parameter.is_list:
        return c_vector(parameter.item_type)
    return "std::string" if c_type(parameter) == STRING else c_type(parameter)


def _signature(operator: Operator) -> list[str]:
    agreement = agreement_of(operator)
    lines = [f"Signature signature_({c_string(operator.op_type)});"]
    for tensor in operator.inputs:
        if (agreed := agreement.tensors.get(tensor.name)) is None:
            continue
        field = f"args_.{tensor.name}"
        words = [f"{field} ? &*{field} : nullptr" if tensor.optional else f"&{field}"]
        if agreed.any_shape:
            words.append("Signature::kAnyShape")
        elif agreed.free_axes:
            words.append(str(sum(1 << ~axis for axis in set(agreed.free_axes))))
        lines.append(f'signature_.tensor("{tensor.name}", {", ".join(words)});')
    # With rows of dtypes, the inputs may not settle the type in which partial results travel.
    for output in operator.outputs if is_general(operator) else ():
        if not output.optional and output.count is None:
            name = output.name
            lines.append(f'signature_.tensor("{name}", &args_.{name}, Signature::kAnyShape);')
    for each in (each for each in operator.attributes if each.name in agreement.values):
        if each.is_list:
            lines.append(f'cpu::add_list(signature_, "{each.name}", args_.{each.name});')
        else:
            lines.append(f"signature_.{_SIGNATURE_FIELDS[each.item_type]}({named(each)});")
    return lines


def _executor(operator: Operator) -> list[str]:
    lines, kernel = [], "[args_ = std::move(args_)](void*) { cpu::run(args_); }"
    make = f"make_executor({c_string(operator.op_type)}, 0"
    if operator.communicates:
        fields = ", ".join(f"args_.{field}" for field in communicator_fields(operator))
        lines = _signature(operator)
        lines.append(f"const std::vector<std::shared_ptr<Communicator>> groups_ = {{{fields}}};")
        make = f"make_collective_executor({c_string(operator.op_type)}, 0, groups_"
        body = ["Call call(*args_.communicator, signature_);", "cpu::run(args_, call);"]
        if len(operator.groups) > 1:
            pairs = zip(operator.groups, communicator_fields(operator), strict=True)
            groups = ", ".join(f'{{"{group.name}", args_.{field}.get()}}' for group, field in pairs)
            others = "".join(f", calls[{place}]" for place in range(1, len(operator.groups)))
            body = [
                f"GroupCalls calls({{{groups}}}, signature_);",
                f"cpu::run(args_, *calls[0]{others});",
                "calls.finish();",
            ]
        kernel = f"[args_ = std::move(args_), signature_](void*) {{\n{_lines(body, 6)}\n    }}"
    return [
        *lines,
        "*workspaceSize = 0;",
        f"*executor = {make}, {kernel});",
        f"if (profiling()) describe_executor(*executor, {profiled_tensors(operator)});",
    ]


def _lines(lines: list[str], indent: int) -> str:
    return "\n".join(" " * indent + line for line in lines)
