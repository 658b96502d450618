"""Inputs with preconditions, such as indices, which the golden's make_inputs provides."""

import dataclasses
import functools
import hashlib
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.formats import integer_range, is_float, rounded, widened
from comm_ops.cases.golden import Arrays, call_with_context, checked_array, optional_function
from comm_ops.cases.requests import params_of
from comm_ops.declaration import Input, Operator
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.functions import Function, mistake_in, parameter_names, takes_any_keyword
from comm_ops.declaration.limits import MAX_RANKS
from comm_ops.errors import unknown_name


def makes_inputs(operator: Operator) -> bool:
    steps = operator.parts or steps_of(operator)
    return any(optional_function(step, "make_inputs") for step in steps)


def made_input(call: Call, tensor: Input, rank: int) -> np.ndarray | None:
    """In the dtype that its values are drawn in. None if it is left to the seeded pools."""
    if not makes_inputs(call.root.operator):
        return None
    return _made(call.root, 0 if tensor.replicated else rank).get(tensor.name)


def made_names(call: Call) -> frozenset[str]:
    """The inputs that make_inputs provides on any rank. Nothing may alter their values."""
    if not makes_inputs(call.root.operator):
        return frozenset()
    return frozenset(name for rank in range(len(call.members)) for name in _made(call.root, rank))


def fingerprint(operator: Operator, case: Case, world_size: int, repeat: int = 1) -> str:
    """Of what op.py's and the golden's own functions decide in a case. Empty if there are none."""
    steps = steps_of(operator)
    if not makes_inputs(operator) and not any(a.choose for step in steps for a in step.attributes):
        return ""
    digest = hashlib.sha256()
    for seed in range(case.seed, case.seed + repeat):
        for members in case.groups(world_size):
            for call in calls_of(operator, dataclasses.replace(case, seed=seed), members):
                for rank in range(len(members)):
                    values = call.on(rank).attributes
                    chosen = [values[a.name] for a in call.operator.attributes if a.choose]
                    digest.update(repr(chosen).encode())
                    for name, array in sorted(_made(call, rank).items()):
                        digest.update(f"{name} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]


def require_repeatable(call: Call, rank: int) -> None:
    """Every rank makes its peers' inputs for the golden, so two tries must give the same."""
    for step in call.steps:
        first, second = _made_by(step, rank), _made_by(step, rank)
        for name in first:
            if name not in second or first[name].tobytes() != second[name].tobytes():
                function = optional_function(step.operator, "make_inputs")
                assert function
                raise mistake_in(function, f"gives another {name} each time: draw only from rng")


@functools.lru_cache(maxsize=MAX_RANKS + 8)
def _made(call: Call, rank: int) -> Arrays:
    """In a chain, the first step that makes an input decides it."""
    return {name: v for step in call.steps[::-1] for name, v in _made_by(step, rank).items()}


def _made_by(step: Call, rank: int) -> Arrays:
    function = optional_function(step.operator, "make_inputs")
    if function is None:
        return {}
    resolved, case = step.on(rank), step.case
    stream = [zlib.crc32(case.id.encode()), case.seed, step.number]
    stream.append(step.root.steps.index(step))
    keywords = {"rank": rank, **resolved.attributes}
    if takes_any_keyword(function):
        keywords |= params_of(step.root.operator, case)
    if "shared_rng" in parameter_names(function):
        keywords["shared_rng"] = np.random.default_rng([*stream, 0])
    if "earlier" in parameter_names(function):
        before = step.root.steps[: step.root.steps.index(step)]
        keywords["earlier"] = {n: v for s in before[::-1] for n, v in _made_by(s, rank).items()}
    rng = np.random.default_rng([*stream, 1 + step.members[rank]])
    returned = call_with_context(function, step, rank, rng, resolved.sizes, **keywords)
    if not isinstance(returned, Mapping):
        raise mistake_in(function, f"must return a dict of arrays, not {type(returned).__name__}")
    known = [each.name for each in step.operator.inputs if not each.taken_from]
    for name in returned:
        if name not in known:
            raise mistake_in(function, f"returned an {unknown_name('input', str(name), known)}")
        if name in case.ranges:
            raise mistake_in(function, f"makes {name}, so case {case.id} cannot give it a range")
    try:
        flat = resolved.unpacked({n: v for n, v in returned.items() if v is not None})
    except ValueError as error:
        raise mistake_in(function, f"returned another length, but {error}") from None
    # It need not know which optional inputs the case leaves out.
    return {
        tensor.name: _stored(function, step, rank, tensor, flat[tensor.name])
        for tensor in resolved.inputs
        if tensor.name in flat
    }


def _stored(function: Function, step: Call, rank: int, tensor: Input, value: Any) -> np.ndarray:
    resolved = step.on(rank)
    spec = resolved.tensors[tensor.name]
    array = np.asarray(checked_array(function, tensor, value, spec.shape, resolved.sizes))
    if is_float(spec.data_dtype):
        stored = rounded(widened(array), spec.data_dtype)
    else:
        low, high = integer_range(spec.data_dtype)
        numbers = array if array.dtype.kind in "iu" else widened(array)
        unfit = ~((low <= numbers) & (numbers <= high) & (numbers == np.rint(numbers)))
        if unfit.any():
            text = f"returned {numbers[unfit][0]} in {tensor.name}, which is {spec.data_dtype}"
            raise mistake_in(function, text)
        stored = rounded(numbers, spec.data_dtype)
    if tensor.values:
        outside = (widened(stored) < tensor.values[0]) | (widened(stored) > tensor.values[1])
        if outside.any():
            text = f"returned {stored[outside][0]} in {tensor.name}, outside values={tensor.values}"
            raise mistake_in(function, text)
    stored = np.array(stored, order="C")
    stored.flags.writeable = False
    return stored
