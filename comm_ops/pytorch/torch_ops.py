"""`torch.ops.comm_ops.*`, and the collectives of their derivatives.

Importing this registers the bundled operators. That happens in the middle of `import torch`, so
the kernels are in modules that load at the first call.
"""

import warnings
from typing import Any

import torch

from comm_ops.declaration import Attribute, Operator, find_operator
from comm_ops.declaration.catalog import operator_files
from comm_ops.errors import UsageError
from comm_ops.pytorch.forks import note_groups_at_fork
from comm_ops.pytorch.forms import (
    follows_shapes,
    group_positions,
    is_ordinary,
    options_of,
    other_groups,
    returned_outputs,
)
from comm_ops.pytorch.registration import define, lazily, module
from comm_ops.pytorch.watching import watched

OPERATORS: dict[str, Operator] = {}
# A registration lasts as long as its library object.
_LIBRARIES: dict[str, torch.library.Library] = {}
_COLLECTIVES = torch.library.Library("comm_ops_collectives", "FRAGMENT")


def register(operator: Operator) -> None:
    """Define `torch.ops.comm_ops.<name>`, in place of an earlier operator of that name."""
    if OPERATORS.get(operator.name) is operator:
        return
    if operator.name in _LIBRARIES:
        _LIBRARIES[operator.name]._destroy()
    library = _LIBRARIES[operator.name] = torch.library.Library("comm_ops", "FRAGMENT")
    OPERATORS[operator.name] = operator
    ordinary = is_ordinary(operator)
    define(
        library,
        _schema(operator),
        real=watched(lazily("dispatched", "real" if ordinary else "general_real", operator)),
        fake=lazily("dispatched", "fake" if ordinary else "general_fake", operator),
        autograd=lazily("derivatives", "of_ordinary" if ordinary else "of_general", operator),
        groups={f"{name}_name": index for name, index in group_positions(operator).items()},
        traceable=ordinary,
        operator=operator,
    )


def _schema(operator: Operator) -> str:
    written = [output.overwrites for output in operator.outputs]
    inputs = []
    for each in operator.inputs:
        alias = f"(a{written.index(each.name)}!)" if each.name in written else ""
        suffix = "[]" if each.count is not None else "?" if each.optional else ""
        inputs.append(f"Tensor{alias}{suffix} {each.name}")
    attributes = [f"{_schema_type(each)} {each.name}" for each in operator.attributes]
    groups = [f'str {name}_name=""' for name in ("group", *other_groups(operator))]
    options = [f'str {name}="{values[0]}"' for name, values in options_of(operator).items()]
    parameters = ", ".join([*inputs, *attributes, *groups, *options])
    results = ", ".join(
        ("Tensor" if o.count is None else "Tensor[]") + "?" * bool(o.only_if)
        for o in returned_outputs(operator)
    )
    return f"{operator.name}({parameters}) -> ({results})"


def _schema_type(attribute: Attribute) -> str:
    """torch.compile makes a new graph for each value of an int, but not of a SymInt."""
    item = "SymInt" if follows_shapes(attribute) else attribute.item_type.__name__
    return item + "[]" * attribute.is_list


def _register_collectives() -> None:
    megatrons = ("copy_to_group", "reduce_from_group", "scatter_to_group", "gather_from_group")
    for name in ("all_gather", "all_reduce", "reduce_scatter", "all_to_all", *megatrons):
        counts = ", SymInt[] sent, SymInt[] received" * (name == "all_to_all")
        define(
            _COLLECTIVES,
            f"{name}(Tensor tensor, str group_name, Tensor? origin{counts}) -> Tensor",
            real=lazily("collectives", "real", name),
            fake=lazily("collectives", "fake", name),
            autograd=lazily("collective_derivatives", "of_collective", name),
            groups={"group_name": 1},
        )
    define(
        _COLLECTIVES,
        "last_call(str group_name) -> Tensor",
        real=lazily("collectives", "last_call"),
        fake=lambda group_name: torch.empty((), dtype=torch.int64, device="cpu"),
        autograd=None,
        groups={"group_name": 0},
    )
    define(
        _COLLECTIVES,
        "same_call(str group_name, Tensor? origin, int way=0) -> Tensor",
        real=lazily("collectives", "same_call"),
        fake=lambda *_: torch.empty(0, device="cpu"),
        autograd=None,
        groups={"group_name": 0},
    )


def _register_check_of_out() -> None:
    """It is made of no other operators, so nothing of it is left in a compiled graph."""

    def check(name: str, *arguments: Any) -> None:
        module("dispatched").check_traced_out(OPERATORS[name], *arguments)

    _COLLECTIVES.define("check_out(str name, Tensor?[] out, Tensor?[] results, str group) -> ()")
    _COLLECTIVES.impl("check_out", check, "CompositeImplicitAutograd")


def _register_bundled() -> None:
    # A declaration that someone is editing or copying must not break `import torch`.
    try:
        names = operator_files()
    except UsageError as error:
        warnings.warn(f"torch.ops.comm_ops is left empty: {error}", stacklevel=1)
        return
    for name in names:
        try:
            register(find_operator(name))
        except UsageError as error:
            warnings.warn(f"torch.ops.comm_ops.{name} is left out: {error}", stacklevel=1)


note_groups_at_fork()
_register_collectives()
_register_check_of_out()
_register_bundled()
