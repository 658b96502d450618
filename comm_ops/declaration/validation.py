"""The checks on a declaration that need all of its fields. They run as op.py is loaded."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from comm_ops.declaration.functions import Function, mistake_in, parameter_names
from comm_ops.declaration.parameters import FromCommunicator, Output
from comm_ops.declaration.shapes import RANKS, Dim, parse_dim
from comm_ops.declaration.socs import SOCS
from comm_ops.declaration.values import CONTEXT, INDEX, needs_of, sizes_following
from comm_ops.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator

COLLECTIVES = ("all_gather", "reduce_scatter", "all_reduce", "all_to_all")
DEVICES = ("npu", "sim", "cpu")
RESERVED_NAMES = ("group", "group_name", "out")
"""The PyTorch functions take these beside the inputs and attributes."""
CASE_CONTEXT = ("uneven", "by_rank", "rng")
"""What an attribute's `choose` may also take."""


def validate(operator: Operator) -> None:
    _check_names(operator)
    _check_order(operator)
    _check_transposes(operator)
    _check_groups(operator)
    _check_functions(operator)
    _check_sizes(operator)
    _check_ranks(operator)
    for output in operator.outputs:
        _check_in_place(operator, output)
    for tensor in operator.inputs:
        if tensor.taken_from and not operator.after:
            raise UsageError(f"{tensor.name} has taken_from, so after= must name the earlier steps")
    for dtype in operator.dtypes:
        if not any(row.dtype == dtype for row in operator.rows):
            raise UsageError(f"dtypes has {dtype}, but none of dtype_rows is for it")


def _require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(unknown_name(kind, str(name), known))


def _check_names(operator: Operator) -> None:
    name = operator.name
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise UsageError(f"the operator's name must be like all_gather_add, not {name!r}")
    if not operator.dtypes:
        raise UsageError(f"{name} needs at least one dtype")
    names = [each.name for each in (*operator.tensors, *operator.attributes, *operator.scalars)]
    names += [*operator.params, *operator.sizes, *operator.case_sizes]
    for name in names:
        if names.count(name) > 1 or not name.isidentifier():
            raise UsageError(f"parameter {name!r} must be an identifier that is used once")
    for name in (parameter.name for parameter in (*operator.inputs, *operator.attributes)):
        if name in RESERVED_NAMES or keyword.iskeyword(name):
            raise UsageError(
                f"an input or attribute cannot be named {name!r}, which the Python call "
                f"reserves: name it {name}_, which binds to the same C parameter"
            )
    _require_known("collective", filter(None, [operator.collective]), COLLECTIVES)
    places = ["all", *DEVICES, *(f"{kind}/{soc}" for kind in ("npu", "sim") for soc in SOCS)]
    _require_known("key of limits", operator.limits, places)
    for limits in operator.limits.values():
        _require_known("attribute", limits.attributes, [a.name for a in operator.attributes])
    for name, choices in operator.params.items():
        if isinstance(choices, str) or not choices or not all(type(c) is str for c in choices):
            raise UsageError(f"params must give {name} a tuple of words, the usual one first")


def _check_order(operator: Operator) -> None:
    outputs = (each for each in operator.outputs if not each.overwrites)
    names = [
        each.name for each in (*operator.inputs, *operator.attributes, *operator.scalars, *outputs)
    ]
    _require_known("name in aclnn_order", operator.aclnn_order, names)
    for name in names if operator.aclnn_order else ():
        if operator.aclnn_order.count(name) != 1:
            raise UsageError(f"aclnn_order must list {name} once")


def _check_transposes(operator: Operator) -> None:
    inputs = {each.name: each for each in operator.inputs}
    for attribute in operator.attributes:
        if attribute.transposes is None:
            continue
        _require_known("input", [attribute.transposes], inputs)
        tensor = inputs[attribute.transposes]
        is_matrix = len(tensor.rule.dims) - tensor.rule.folded >= 2 and not tensor.or_shape
        if attribute.kind != "bool" or not (tensor.transposable and is_matrix) or tensor.count:
            raise UsageError(
                f"{attribute.name} transposes {tensor.name}, so it must be a bool, and "
                f"{tensor.name} one transposable tensor with two last axes to swap"
            )


def _check_groups(operator: Operator) -> None:
    names = [group.name for group in operator.groups]
    _require_known("group", filter(None, (each.group for each in operator.scalars)), names)
    for place, group in enumerate(operator.groups):
        if bool(group.sizes) != bool(place):
            rule = "needs sizes, such as (0, 2)" if place else "is the first, so it takes no sizes"
            raise UsageError(f"group {group.name} {rule}")
        naming = [s for s in operator.scalars if s.value is FromCommunicator.NAME]
        if names.count(group.name) > 1 or group.name not in {s.group or names[0] for s in naming}:
            raise UsageError(
                f"group {group.name} must be listed once, and needs a scalar for its name: "
                f'Scalar("...", FromCommunicator.NAME, group="{group.name}")'
            )


def _check_functions(operator: Operator) -> None:
    """Each may take only names that have a value when it is called."""
    attributes = {each.name: each for each in operator.attributes}
    of_case = [*operator.base_sizes, *attributes, *CONTEXT]
    given = [
        name for name in (*of_case, *operator.case_sizes) if name not in operator.case_only_sizes
    ]
    by_index = sizes_following(operator, {INDEX})

    def check(function: Function | None, known: Collection[str]) -> None:
        if function is not None and not callable(function):
            raise UsageError(f"{function!r} must be a function")
        for name in parameter_names(function) if function else ():
            if function and name not in known:
                raise mistake_in(function, f"takes an {unknown_name('name', name, known)}")

    for size, source in operator.sizes.items():
        if not isinstance(source, str):
            check(source, [*given, *operator.sizes, INDEX])
            if size in operator.base_sizes:
                raise UsageError(
                    f"size {size} is given by shape= or a group, so it has no function"
                )
        elif source not in attributes or attributes[source].kind != "int":
            raise UsageError(f"size {size} must be a function or name an int attribute: {source!r}")
    for size, function in operator.case_sizes.items():
        check(function, of_case)
        if size in operator.base_sizes or not any(size in e.rule.symbols for e in operator.inputs):
            raise UsageError(f"{size} is in case_sizes, so an input must have it, and shape= not")
    for size in operator.sizes:
        if size in sizes_following(operator, {size}):
            raise UsageError(f"size {size} depends on itself")
    known = [*given, *(size for size in operator.sizes if size not in by_index)]
    with_inputs = [*known, *(each.name for each in operator.inputs)]
    for requirement in operator.requirements:
        check(requirement, with_inputs)
    check(operator.mistakes, with_inputs)
    check(operator.scenarios, [RANKS])
    for limits in operator.limits.values():
        check(limits.requires, [*with_inputs, "dtypes"])
        check(limits.window_bytes, with_inputs)
    for output in operator.outputs:
        check(output.moved if callable(output.moved) else None, known)
        check(output.only_if, with_inputs)
    waiting = {name for name, each in attributes.items() if each.choose}
    for attribute in operator.attributes:
        late = {*waiting, *operator.case_sizes}
        late |= sizes_following(operator, late)
        ready = [name for name in (*known, *operator.case_only_sizes) if name not in late]
        check(attribute.choose, [*ready, *operator.params, *CASE_CONTEXT])
        waiting.discard(attribute.name)
    for tensor in operator.tensors:
        for symbol in by_index.intersection(tensor.rule.symbols) if tensor.count is None else ():
            raise UsageError(f"{symbol} depends on index, but {tensor.name} is no list")


def _check_sizes(operator: Operator) -> None:
    rule = operator.shape_rule
    counts = {RANKS, *(group.name for group in operator.groups)}
    given = _revealed(operator, rule.dims, counts, "the shape", in_order=True)
    given |= operator.case_sizes.keys()
    known = given | _derivable(operator, given)
    if operator.inputs and not operator.parts:
        required = [each for each in operator.inputs if not each.optional]
        dims = [dim for each in required for dim in each.rule.dims[each.longer :]]
        dims += [parse_dim(str(each.count)) for each in required if each.count is not None]
        shown = _revealed(operator, dims, counts, "the inputs", in_order=False)
        known &= shown | operator.case_sizes.keys()
    used = [dim.text for tensor in operator.tensors for dim in tensor.rule.dims]
    used += [str(tensor.count) for tensor in operator.tensors if tensor.count is not None]
    forms = (form for each in operator.inputs for form in each.other_shapes.values())
    used += [dim.text for form in forms for dim in form.rule.dims]
    used += [output.terms for output in operator.outputs] + [*operator.tiles, *operator.separable]
    used += [size for each in operator.limits.values() for size in (*each.sizes, *each.multiples)]
    for symbol in (symbol for text in used for symbol in parse_dim(text).symbols):
        if symbol not in known:
            raise UsageError(
                f"size {symbol} must appear both in a required input and in shape={rule.text!r}, "
                "or follow from such sizes and the attributes by an entry in sizes="
            )
    for shape in (operator.sample, *operator.shapes):
        if not rule.min_axes <= len(shape) <= rule.max_axes:
            raise UsageError(f"the declared shape {shape} does not fit ({rule.text})")
    derived = operator.sizes or operator.case_sizes
    whole_only = derived or operator.after or any(each.count for each in operator.tensors)
    if operator.separable and (whole_only or set(operator.per_rank or ()) & given):
        raise UsageError(
            "separable cannot go with derived sizes, sizes that differ by rank, lists or a chain"
        )
    if operator.separable and any(output.partly_filled for output in operator.outputs):
        raise UsageError("separable cannot go with an output that is partly_filled")
    if operator.scenarios and (operator.shapes or operator.tiles):
        raise UsageError("scenarios replace the derived cases, so shapes and tiles have no effect")


def _derivable(operator: Operator, known: set[str]) -> set[str]:
    found: set[str] = set()
    sizes = {*operator.base_sizes, *operator.sizes, *operator.case_sizes}
    for _ in operator.sizes:
        missing = sizes - known - found
        found |= {size for size in operator.sizes if not missing & set(needs_of(operator, size))}
    return found


def _revealed(
    operator: Operator, dims: Iterable[Dim], counts: set[str], where: str, *, in_order: bool
) -> set[str]:
    """The symbols that these dims give a value, each dim revealing at most one."""
    known, pending = set(counts), list(dims)
    derived = () if in_order else operator.sizes
    while True:
        known |= set() if in_order else _derivable(operator, known)
        for dim in pending[:1] if in_order else pending:
            new = [symbol for symbol in dim.symbols if symbol not in known]
            if len(new) <= 1 and not set(new) & {*dim.over, *derived}:
                known.update(new)
                pending.remove(dim)
                break
        else:
            break
    for dim in pending:
        new = [symbol for symbol in dim.symbols if symbol not in known]
        raise UsageError(
            f"{' and '.join(new)} cannot be told from {dim.text} in {where}: give "
            f"{new[0]} a dimension of its own, or take it from an attribute with sizes="
        )
    return known


def _check_ranks(operator: Operator) -> None:
    optional = [each.name for each in operator.inputs if each.optional]
    attributes = [each.name for each in operator.attributes]
    own = [size for size in operator.shape_rule.symbols if size != RANKS]
    own += operator.case_sizes
    listed = operator.per_rank or ()
    _require_known("name in per_rank", listed, [*own, *operator.sizes, *attributes, *optional])
    fixed = operator.fixed_per_communicator
    if not operator.parts:
        _require_known(
            "name in fixed_per_communicator", fixed, [*own, *operator.sizes, *attributes]
        )
    for attribute in operator.attributes:
        takes_rank = attribute.choose and "rank" in parameter_names(attribute.choose)
        if takes_rank and attribute.name not in listed:
            raise UsageError(f"{attribute.name} is chosen by rank, so list it in per_rank")
    for tensor in operator.inputs:
        if tensor.replicated and operator.differing.intersection(tensor.rule.symbols):
            raise UsageError(f"{tensor.name} is replicated, so its shape cannot differ by rank")


def _check_in_place(operator: Operator, output: Output) -> None:
    if output.overwrites is None:
        return
    inputs = {each.name: each for each in operator.inputs}
    _require_known("input", [output.overwrites], inputs)
    source = inputs[output.overwrites]
    if source.optional and not output.only_if:
        raise UsageError(
            f"{output.name} overwrites {source.name}, which is no required input. So give it "
            f"optional=True, only_if=lambda {source.name}: {source.name} is not None"
        )
    same_dtype = all(row.tensors[source.name] == row.tensors[output.name] for row in operator.rows)
    if (source.rule.dims, source.count) != (output.rule.dims, output.count) or not same_dtype:
        raise UsageError(f"{output.name} overwrites {source.name}, so it needs its shape and dtype")
    overwriting = [each.overwrites for each in operator.outputs].count(source.name)
    if overwriting > 1 or output.optional != source.optional:
        raise UsageError(f"only one output can overwrite {source.name}, and it cannot be optional")
