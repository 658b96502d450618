"""Mistakes in which a length or a scalar suits another rank count than the communicator's.

An axis that is one too long fails a check such as `rows % R == 0`. These pass it.
"""

import dataclasses
from collections.abc import Iterator, Mapping

from comm_ops.cases.mistake import VALUE_CODES, Mistake
from comm_ops.declaration.parameters import FromCommunicator
from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.shapes import RANKS, Dim, Shape, Sizes
from comm_ops.errors import ShapeError

Shapes = dict[str, Shape]


def wrong_multiples(call: ResolvedCall, valid: Shapes) -> Iterator[tuple[Mistake, Shapes]]:
    """Each with the shapes that it changes. Some may still obey the rules."""
    groups = [group.name for group in call.operator.groups]
    for count in (each for each in (RANKS, *groups) if call.sizes[each]):
        yield from _other_counts(call, valid, count)
        yield from _undivided(call, valid, count)


def _other_counts(
    call: ResolvedCall, valid: Shapes, count: str
) -> Iterator[tuple[Mistake, Shapes]]:
    ranks, scalars = call.sizes[count], _count_scalars(call, count)
    for other in sorted({1, ranks - 1, ranks + 1, 2 * ranks} - {0, ranks}):
        label = f"for_{other}_ranks" if count == RANKS else f"for_{other}_{count}_ranks"
        why = f"as for {other} rank(s) in place of {ranks}"
        shapes = _shapes_with(call, valid, {count: other}, 0)
        for name, shape in shapes.items():
            text = f"{name} has shape {shape}, {why}"
            yield _mistake(f"{name}_{label}", text, {name: shape}), {name: shape}
        listed = " and ".join(shapes)
        if len(shapes) > 1:
            yield _mistake(f"all_{label}", f"{listed} have shapes {why}", shapes), shapes
        unseen = all(_may_stay(call, name, valid[name], shape) for name, shape in shapes.items())
        # One too many is an older case.
        for scalar in scalars if other != ranks + 1 else ():
            alone = _mistake(f"{scalar}_{label}", f"{scalar} is {other}, not {ranks}", {})
            yield dataclasses.replace(alone, values={scalar: other}, is_consistent=unseen), {}
        if shapes and scalars:
            text = f"{' and '.join(scalars)} and the shapes are {why}"
            both = _mistake(f"all_and_{scalars[0]}_{label}", text, shapes)
            values = dict.fromkeys(scalars, other)
            yield dataclasses.replace(both, values=values, is_consistent=True), shapes


def _may_stay(call: ResolvedCall, name: str, shape: Shape, needed: Shape) -> bool:
    """Whether a tensor of this shape also suits a call that needs the other."""
    longer = next(each.longer for each in call.operator.tensors if each.name == name)
    return longer and shape[0] >= needed[0] and shape[1:] == needed[1:]


def _undivided(call: ResolvedCall, valid: Shapes, count: str) -> Iterator[tuple[Mistake, Shapes]]:
    """Every tensor agrees on a length that the ranks cannot share equally."""
    ranks = call.sizes[count]
    dims = [dim for each in call.operator.tensors if each.name in valid for dim in each.rule.dims]
    divided = [symbol for dim in dims if count in dim.over for symbol in dim.times]
    for symbol in dict.fromkeys(each for each in divided if not each.isdigit() and ranks > 1):
        length = call.sizes[symbol] + 1
        for rounding, extra in (("down", 0), ("up", 1)):
            shapes = _shapes_with(call, valid, {symbol: length}, extra)
            name = (
                f"{symbol}_not_divided_by_{'' if count == RANKS else f'{count}_'}ranks_{rounding}"
            )
            text = (
                f"{symbol} is {length} on {ranks} ranks, and a rank's share is rounded {rounding}"
            )
            yield _mistake(name, text, shapes), shapes


def _count_scalars(call: ResolvedCall, count: str) -> list[str]:
    first = next((group.name for group in call.operator.groups), RANKS)
    scalars = (each for each in call.operator.scalars if each.value is FromCommunicator.SIZE)
    return [each.name for each in scalars if (each.group or first) == count]


def _shapes_with(call: ResolvedCall, valid: Shapes, changes: Mapping[str, int], up: int) -> Shapes:
    """The shapes that change with these sizes. With `up`, a quotient is rounded up."""
    sizes = Sizes({**call.sizes.values, **changes})
    shapes = {}
    for tensor in (each for each in (*call.inputs, *call.outputs) if each.name in valid):
        lengths = list(valid[tensor.name])
        for axis, dim in enumerate(tensor.rule.dims, len(lengths) - len(tensor.rule.dims)):
            if axis >= 0 and changes.keys() & dim.symbols:
                lengths[axis] = _rounded(dim, sizes, up)
        # An empty tensor has a meaning of its own in CANN.
        if tuple(lengths) != valid[tensor.name] and all(lengths):
            shapes[tensor.name] = tuple(lengths)
    return shapes


def _rounded(dim: Dim, sizes: Sizes, up: int) -> int:
    try:
        return dim.evaluate(sizes)
    except ShapeError:
        above, below = (Dim("", each, ()).evaluate(sizes) for each in (dim.times, dim.over))
        return above // max(below, 1) + up


def _mistake(name: str, text: str, shapes: Shapes) -> Mistake:
    return Mistake(name, text, VALUE_CODES, shapes=dict(shapes))
