"""The lines of a CPU operator's stage one that check its arguments and fill in `Arguments`."""

from comm_ops.build.cpu_header import C_ARRAYS, INT_ARRAY, STRING, c_type
from comm_ops.build.cpu_rules import (
    braced,
    c_string,
    c_value,
    passed_tensors,
    rows_on_cpu,
    symbols_of,
)
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import Attribute, FromCommunicator, Output, Scalar, Tensor

_KINDS = {INT_ARRAY: "array", STRING: "text", "double": "real"}


def is_general(operator: Operator) -> bool:
    """Whether it needs native/cpu/general/. The others have a stage one that allocates nothing."""
    kinds = {c_type(scalar) for scalar in operator.scalars}
    other_arrays = kinds & {C_ARRAYS[float], C_ARRAYS[bool]}
    own_rules = any(limits.requires for limits in operator.limits_on("cpu"))
    return not operator.is_basic or operator.takes_rank or own_rules or bool(other_arrays)


def communicator_fields(operator: Operator) -> list[str]:
    """The members of `Arguments` that hold its groups, in order."""
    others = [f"communicator_{group.name.lower()}" for group in operator.groups[1:]]
    return ["communicator", *others] if operator.communicates else []


def checks_of(operator: Operator) -> list[str]:
    tensors = _general_tensors(operator) if is_general(operator) else _basic_tensors(operator)
    values = [_tensor_value(operator, tensor) for tensor in operator.tensors]
    values += map(_attribute_value, operator.attributes)
    values += [f"checked_.sizes[{index}]" for index in range(len(symbols_of(operator)))]
    values += ["checked_.dtype", *(f"std::move({name}_)" for name in communicator_fields(operator))]
    return [
        *_null_checks(operator),
        *_communicators(operator),
        *(_scalar_check(operator, s) for s in operator.scalars if not _names_group(s)),
        *(line for each in operator.attributes for line in _attribute_checks(operator, each)),
        *tensors,
        f"Arguments args_{braced(values)};",
        *(["if (&cpu::check) cpu::check(args_);"] if is_general(operator) else []),
    ]


def profiled_tensors(operator: Operator) -> str:
    """The inputs and the outputs, as describe_executor takes them."""
    if is_general(operator):
        return "checker_.inputs(), checker_.outputs()"
    return ", ".join(
        braced(f"unwrap({tensor.aclnn_name})" for tensor in tensors)
        for tensors in (operator.inputs, operator.outputs)
    )


def named(parameter: Scalar | Attribute) -> str:
    return f'"{parameter.name}", {parameter.aclnn_name}'


def _null_checks(operator: Operator) -> list[str]:
    required = [tensor for tensor in passed_tensors(operator) if not tensor.optional]
    strings = [each for each in operator.parameters if c_type(each) == STRING]
    lists = [each for each in operator.attributes if each.is_list]
    names = [(each.name, each.aclnn_name) for each in (*required, *strings, *lists)]
    names += [(name, name) for name in ("workspaceSize", "executor")]
    return [f'require_not_null("{name}", {variable});' for name, variable in names]


def _names_group(scalar: Scalar) -> bool:
    return scalar.value is FromCommunicator.NAME


def _communicator_of(operator: Operator, scalar: Scalar) -> str:
    names = [group.name for group in operator.groups]
    fields = communicator_fields(operator)
    return f"{fields[names.index(scalar.group) if scalar.group else 0]}_" if fields else "nullptr"


def _communicators(operator: Operator) -> list[str]:
    names = {_communicator_of(operator, s): s for s in operator.scalars if _names_group(s)}
    lines, sizes = [], []
    for place, field in enumerate(communicator_fields(operator)):
        find = "cpu::find_unless_empty" if place else "find_communicator"
        lines.append(f"auto {field}_ = {find}({names[f'{field}_'].aclnn_name});")
        sizes.append(f"({field}_ ? {field}_->size() : 1)" if place else f"{field}_->size()")
    return [*lines, f"const int64_t ranks_ = {' * '.join(sizes) or 1};"]


def _scalar_check(operator: Operator, scalar: Scalar) -> str:
    if scalar.tensor:
        refusal = f'Error(ACLNN_ERR_PARAM_INVALID, "{scalar.name} is not supported: pass NULL")'
        return f"if ({scalar.aclnn_name}) throw {refusal};"
    if scalar.value is FromCommunicator.SIZE and len(operator.groups) < 2:
        return f"require_rank_count({named(scalar)}, ranks_);"
    if isinstance(scalar.value, FromCommunicator):
        fact = "group_size" if scalar.value is FromCommunicator.SIZE else "own_rank"
        return f"require_{fact}({named(scalar)}, {_communicator_of(operator, scalar)});"
    allowed = braced(map(c_value, (scalar.value, *scalar.also)))
    if c_type(scalar) in (C_ARRAYS[float], C_ARRAYS[bool]):
        return f"require_list({named(scalar)}, {allowed});"
    return f"require_{_KINDS.get(c_type(scalar), 'integer')}({named(scalar)}, {allowed});"


def _attribute_value(attribute: Attribute) -> str:
    return f"unwrap({attribute.aclnn_name})->values" if attribute.is_list else attribute.aclnn_name


def _attribute_checks(operator: Operator, attribute: Attribute) -> list[str]:
    lines = []
    if attribute.between and attribute.item_type is not str:
        bounds = ", ".join(c_value(float(bound)) for bound in attribute.between)
        lines.append(
            f"for (double item_ : {_attribute_value(attribute)}) "
            f'cpu::require_between("{attribute.name}", item_, {bounds});'
            if attribute.is_list
            else f"cpu::require_between({named(attribute)}, {bounds});"
        )
    for limits in operator.limits_on("cpu"):
        if attribute.name in limits.attributes:
            kind = "list" if attribute.is_list else _KINDS.get(c_type(attribute), "integer")
            allowed = (_literal(attribute, each) for each in limits.attributes[attribute.name])
            lines.append(f"require_{kind}({named(attribute)}, {braced(allowed)});")
    return lines


def _literal(attribute: Attribute, value: object) -> str:
    """An empty list does not tell the type of its items, so the attribute does."""
    checked = attribute.checked(value) if attribute.is_list else value
    if isinstance(checked, tuple):
        return (
            f"std::decay_t<decltype({_attribute_value(attribute)})>{braced(map(c_value, checked))}"
        )
    assert isinstance(checked, bool | int | float | str)
    return c_value(checked)


def _place(operator: Operator, name: str) -> int:
    return [tensor.name for tensor in passed_tensors(operator)].index(name)


def _tensor_value(operator: Operator, tensor: Tensor) -> str:
    passed_as = tensor.overwrites if isinstance(tensor, Output) else None
    place = _place(operator, passed_as or tensor.name)
    if tensor.count is not None:
        return f"checker_.list({place})"
    held = f"checker_.tensor({place})" if is_general(operator) else f"tensors_[{place}]"
    return held if tensor.optional else f"*{held}"


def _transposes(operator: Operator, holder: str) -> list[str]:
    flags: tuple[Scalar | Attribute, ...] = (*operator.scalars, *operator.attributes)
    return [
        f"if ({each.aclnn_name}) "
        f"cpu::transpose({holder.format(_place(operator, each.transposes))});"
        for each in flags
        if each.transposes
    ]


def _basic_tensors(operator: Operator) -> list[str]:
    copies = braced(f"copy_of({tensor.aclnn_name})" for tensor in passed_tensors(operator))
    return [
        f"std::optional<Tensor> tensors_[] = {copies};",
        *_transposes(operator, "tensors_[{}]"),
        "const Checked checked_ = check_tensors(kRules, tensors_, ranks_);",
    ]


def _general_tensors(operator: Operator) -> list[str]:
    symbols = symbols_of(operator)
    attributes = {each.name: each for each in operator.attributes}
    lines = ["Checker checker_(kRules, kForms, ranks_);"]
    for group, field in zip(operator.groups, communicator_fields(operator), strict=False):
        size = f"{field}_ ? {field}_->size() : 0"
        lines.append(f'checker_.set_size({symbols.index(group.name)}, "{group.name}", {size});')
    lines += [
        f"checker_.set_size({symbols.index(size)}, {named(attributes[source])});"
        for size, source in operator.sizes.items()
        if isinstance(source, str)
    ]
    lines += [f"checker_.add({tensor.aclnn_name});" for tensor in passed_tensors(operator)]
    lines += _transposes(operator, "checker_.tensor({})")
    rows = rows_on_cpu(operator)
    conditions = [
        " && ".join(_equals(attributes[name], value) for name, value in row.attributes.items())
        or "true"
        for row in rows
    ]
    deciding = " and ".join(dict.fromkeys(name for row in rows for name in row.attributes))
    check = f"checker_.check({braced(conditions)}, {c_string(deciding)})"
    return [*lines, f"const Checked checked_ = {check};"]


def _equals(attribute: Attribute, value: object) -> str:
    given = _attribute_value(attribute)
    given = f"std::string_view({given})" if attribute.item_type is str else given
    return f"{given} == {_literal(attribute, value)}"
