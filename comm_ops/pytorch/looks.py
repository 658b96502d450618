"""What a call's tensors look like, read as quickly as Python can."""

import functools
from collections.abc import Callable, Container
from itertools import compress
from typing import Any

import torch
from torch._C._dynamo.guards import TensorGuards
from torch.distributed.distributed_c10d import _world

from comm_ops.declaration import Operator
from comm_ops.pytorch.connection import ALONE, CONNECTIONS, Connection

Tensors = tuple[torch.Tensor, ...]
Look = Callable[[Any, Any, Any, Any, bool], tuple[Connection, Any, Tensors]]
KIND = 2
_is_contiguous = torch.Tensor.is_contiguous


@functools.cache
def look_function(operator: Operator) -> Look:
    """`look(inputs, attributes, group, out, direct)` gives the connection, a key and the tensors.

    The key narrows the remembered calls down to a few. From `KIND` on, it is the same for any
    sizes. The function is compiled from text, since a loop over the tensors would cost more than a
    small kernel.
    """
    inputs = {f"input{index}": each for index, each in enumerate(operator.inputs)}
    first = next(name for name, each in inputs.items() if not each.optional)
    absent = "".join(f"{name} is None, " for name, each in inputs.items() if each.optional)
    given = "".join(
        f"*(() if {name} is None else ({name},)), " if each.optional else f"{name}, "
        for name, each in inputs.items()
    )
    values = "".join(
        f"tuple(value) if type(value := attributes[{index}]) is list else value, "
        if each.is_list
        else f"attributes[{index}], "
        for index, each in enumerate(operator.attributes)
    )
    values = f"({values})" if any(each.is_list for each in operator.attributes) else "attributes"
    out_form, written = "out is None", "out"
    if any(each.only_if for each in operator.outputs):
        out_form = "out is None or (*[each is None for each in out],)"
        written = "[each for each in out if each is not None]"
    found = "CONNECTIONS[id(world.default_pg if group is None else group)]"
    source = f"""
def look(inputs, attributes, group, out, direct):
    {", ".join(inputs)}, = inputs
    return (
        {found if operator.communicates else "ALONE"},
        ({values}, {first}.shape, operator, direct, {out_form}, {absent}),
        ({given}) if out is None else ({given}*{written},),
    )
"""
    scope: dict[str, Any] = {"operator": operator, "world": _world}
    scope.update(ALONE=ALONE, CONNECTIONS=CONNECTIONS)
    exec(compile(source, f"<look of {operator.name}>", "exec"), scope)
    return scope["look"]


def likeness_test(tensors: Tensors, any_sizes: Container[int] = ()) -> Callable[..., bool]:
    """Whether other tensors are like these.

    It compares class, dtype, device, shape, strides and `requires_grad`, and all that would make
    torch dispatch otherwise: lazy flags, wrappers, and this thread's tracers, transforms and modes.
    Those at the places in `any_sizes` may have other lengths and strides.
    """
    identities = list(map(id, tensors))
    firsts = [identities.index(each) for each in identities]
    distinct = sorted(set(firsts))
    once = [(tensors[index], index in any_sizes) for index in distinct]
    sizes: list[Any] = [[None if free else n for n in each.shape] for each, free in once]
    strides: list[Any] = [[None if free else n for n in each.stride()] for each, free in once]
    check = TensorGuards(
        *(each for each, _ in once), dynamic_dims_sizes=sizes, dynamic_dims_strides=strides
    ).check
    if len(distinct) == len(tensors):
        return check
    # The guards turn down an object that is given twice.
    repeats = [(index, first) for index, first in enumerate(firsts) if index != first]

    def check_each_once(*others: torch.Tensor) -> bool:
        if len(others) != len(firsts):
            return False
        for index, first in repeats:
            if others[index] is not others[first]:
                return False
        return check(*[others[index] for index in distinct])

    return check_each_once


def likeness_test_for_any_sizes(tensors: Tensors) -> Callable[[Tensors], bool]:
    """Those that are contiguous may have any lengths, but must be contiguous again."""
    dense = [tensor.is_contiguous() for tensor in tensors]
    check = likeness_test(tensors, {*compress(range(len(tensors)), dense)})
    return lambda others: check(*others) and all(map(_is_contiguous, compress(others, dense)))


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype
