"""Checks that an operator's OpDef and its declaration describe the same call."""

from collections.abc import Iterator, Sequence

from comm_ops.abi.binding import plain
from comm_ops.build.sim_opdef import GE_TYPES, OpDef, SocConfig, TensorDef
from comm_ops.declaration.dtypes import DTYPES, FLOAT8_DTYPES
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.parameters import (
    FromCommunicator,
    Input,
    Output,
    Parameter,
    ScalarValue,
    Tensor,
)
from comm_ops.declaration.rows import Row
from comm_ops.errors import UsageError


def require_agreement(
    operator: Operator, opdef: OpDef, config: SocConfig, *, has_op_api: bool
) -> None:
    """Hand-written op_api code may give callers other parameters than the OpDef has."""
    problems: list[str] = []
    if not has_op_api:
        filled = filled_outputs(operator, config)
        inputs = [each for each in operator.inputs if each.name not in filled]
        problems += _tensor_problems("input", inputs, config.inputs)
        problems += _tensor_problems("output", operator.outputs, config.outputs)
        problems += _attribute_problems(operator, opdef)
    if operator.communicates != bool(opdef.groups):
        problems.append(
            "op.py takes GROUP, but the OpDef lacks MC2().HcclGroup"
            if operator.communicates
            else "the OpDef has MC2().HcclGroup, but op.py lacks the scalar GROUP"
        )
    elif operator.groups and len(operator.groups) != len(opdef.groups):
        problems.append(
            f"op.py has {len(operator.groups)} groups, but HcclGroup names {len(opdef.groups)}"
        )
    problems = problems or list(_dtype_problems(operator, config))
    if problems:
        raise UsageError(
            f"the OpDef in {operator.source_dir / 'op_host'} and {operator.directory / 'op.py'} "
            "disagree:" + "".join(f"\n  {problem}" for problem in problems)
        )


def declared_combinations(operator: Operator, config: SocConfig) -> list[int]:
    """The OpDef's combinations of types that op.py allows on this SoC: those worth compiling."""
    rows = _rows_on(operator, config.soc)
    return [
        index
        for index in range(config.combinations)
        if all(tensor.types[index] in GE_TYPES for tensor in config.tensors)
        and any(_fits(operator, config, index, row, widened=True) for row in rows)
    ]


def filled_outputs(operator: Operator, config: SocConfig) -> dict[str, str]:
    """By the input that gives its first values, each in-place tensor that is only an output."""
    return {
        declared.overwrites: defined.name
        for declared in operator.outputs
        for defined in config.outputs
        if declared.overwrites
        and is_named(declared, defined.name)
        and not any(is_named(declared, each.name) for each in config.inputs)
    }


def is_named(parameter: Parameter, name: str) -> bool:
    known = {plain(each) for each in (parameter.name, *parameter.aclnn)}
    if isinstance(parameter, Output) and parameter.overwrites:
        # An OpDef gives both sides of an in-place tensor one name.
        known = {plain(parameter.overwrites)}
    return bool(known & {plain(name) + suffix for suffix in ("", "out", "ref", "optional")})


def _tensor_problems(
    role: str, declared: Sequence[Tensor], defined: Sequence[TensorDef]
) -> Iterator[str]:
    pairs = list(zip(declared, defined, strict=False))
    if len(declared) != len(defined) or not all(is_named(a, b.name) for a, b in pairs):
        yield (
            f"the {role}s are ({', '.join(each.name for each in defined)}) in the OpDef, but "
            f"({', '.join(each.name for each in declared)}) in op.py"
        )
        return
    for ours, theirs in pairs:
        # A tensor in place is as optional as its input.
        if ours.optional != theirs.optional and not getattr(ours, "overwrites", None):
            where = "op.py" if ours.optional else "the OpDef"
            yield f"{role} {ours.name} is optional only in {where}"
        if (ours.count is not None) != theirs.is_list:
            where = "the OpDef" if ours.count is None else "op.py"
            yield f"{role} {ours.name} is a tensor list only in {where}"


def _kinds_of(value: ScalarValue) -> tuple[str, ...]:
    if isinstance(value, FromCommunicator):
        return ("str",) if value is FromCommunicator.NAME else ("int",)
    if value is None:
        return ("listInt", "listFloat", "listBool", "str")
    if isinstance(value, tuple):
        return (f"list{type(value[0]).__name__.capitalize()}",) if value else _kinds_of(None)[:3]
    return (type(value).__name__,)


def _attribute_problems(operator: Operator, opdef: OpDef) -> Iterator[str]:
    unmatched = list(opdef.attributes)
    values: list[tuple[Parameter, tuple[str, ...]]] = [(a, (a.kind,)) for a in operator.attributes]
    for declared, kinds in [*values, *((each, _kinds_of(each.value)) for each in operator.scalars)]:
        defined = next((each for each in unmatched if is_named(declared, each.name)), None)
        if defined is None:
            yield f"{declared.name} is in op.py, but is no attribute of the OpDef"
            continue
        unmatched.remove(defined)
        if defined.kind not in kinds:
            yield f"{defined.name} is {defined.kind} in the OpDef, but {kinds[0]} in op.py"
    others = {plain(name) for name in operator.other_scalars}
    for defined in unmatched:
        if plain(defined.name) not in others:
            yield f"attribute {defined.name} is in the OpDef, but not in op.py"


def _rows_on(operator: Operator, soc: str) -> list[Row]:
    limits = [each.dtypes for each in operator.limits_on("sim", soc) if each.dtypes is not None]
    return [row for row in operator.rows if all(row.dtype in allowed for allowed in limits)]


def _dtype_in(operator: Operator, tensor: Tensor, row: Row, soc: str) -> str:
    return operator.device_dtype(tensor, row.dtype, "sim", soc) or row.tensors[tensor.name]


def _fits(operator: Operator, config: SocConfig, index: int, row: Row, *, widened: bool) -> bool:
    for declared, defined in _same_tensors(operator, config):
        allowed = {_dtype_in(operator, declared, row, config.soc)}
        if widened and isinstance(declared, Input) and declared.or_float32:
            allowed.add("float32")
        if defined.dtypes[index] not in allowed:
            return False
    return True


def _same_tensors(operator: Operator, config: SocConfig) -> list[tuple[Tensor, TensorDef]]:
    sides = ((operator.inputs, config.inputs), (operator.outputs, config.outputs))
    return [
        (declared, defined)
        for ours, theirs in sides
        for declared in ours
        for defined in theirs
        if is_named(declared, defined.name)
    ]


def _dtype_problems(operator: Operator, config: SocConfig) -> Iterator[str]:
    def is_defined(row: Row) -> bool:
        combinations = range(config.combinations)
        return any(_fits(operator, config, i, row, widened=False) for i in combinations)

    tensors = [declared for declared, _ in _same_tensors(operator, config)]
    for row in _rows_on(operator, config.soc):
        if not is_defined(row):
            call = ", ".join(f"{t.name} {_dtype_in(operator, t, row, config.soc)}" for t in tensors)
            yield f"op.py allows {row.dtype}, but on {config.soc} the OpDef does not take: {call}"
    if operator.dtype_rows or all(tensor.dtype for tensor in tensors):
        return
    # Leaving these out is no oversight: few goldens serve them too.
    rare = ("int4", "uint16", "uint32", "uint64", *FLOAT8_DTYPES)
    undeclared = [
        dtype
        for dtype in DTYPES
        if dtype not in (*operator.dtypes, *rare)
        and is_defined(Row(dtype, {each.name: each.dtype or dtype for each in tensors}, {}))
    ]
    if undeclared:
        yield (
            f"the OpDef allows {', '.join(undeclared)}, but op.py does not. Write dtypes="
            f"{(*operator.dtypes, *undeclared)}; to check only some, add "
            f"limits={{'all': Limits(dtypes={operator.dtypes})}}"
        )
