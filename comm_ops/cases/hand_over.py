"""The inputs that a step of a chain takes from the outputs of earlier steps."""

from collections.abc import Iterator, Mapping

import numpy as np

from comm_ops.cases.by_rank import as_golden_sees
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import rounded
from comm_ops.cases.golden import Arrays, call_with_context, checked_array, optional_function
from comm_ops.declaration import Input
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.declaration.functions import mistake_in
from comm_ops.errors import CodeError, unknown_name


def handed_inputs(step: Call, rank: int, earlier: Arrays) -> Arrays:
    """The earlier outputs as they are, but for those that the golden's between_steps replaces."""
    resolved, sources = step.on(rank), dict(_sources(step, rank))
    for tensor, source in sources.items():
        if source not in earlier:
            raise CodeError(f"{step.operator.written_at}: no step gave {source} for {tensor.name}")
    inputs = {tensor.name: earlier[source] for tensor, source in sources.items()}
    partly_filled = partly_filled_inputs(step, rank)
    if sources and (function := optional_function(step.operator, "between_steps")):
        shown = {name: as_golden_sees(values) for name, values in earlier.items()}
        keywords = {"rank": rank, **step.root.on(rank).attributes}
        returned = call_with_context(function, step.root, rank, shown, **keywords)
        if not isinstance(returned, Mapping):
            raise mistake_in(function, f"must return a dict, not {type(returned).__name__}")
        by_name = {tensor.name: tensor for tensor in sources}
        for name, value in returned.items():
            if name not in inputs:
                raise mistake_in(function, f"returned an {unknown_name('input', name, inputs)}")
            spec = resolved.tensors[name]
            tensor, shorter = by_name[name], name in partly_filled
            shape = inputs[name].shape if tensor.longer else spec.shape
            shape = max(shape, spec.shape) if shorter else shape
            array = checked_array(function, tensor, value, shape, resolved.sizes, shorter)
            inputs[name] = rounded(np.asarray(array), spec.dtype)
    for tensor in sources:
        values, spec = inputs[tensor.name], resolved.tensors[tensor.name]
        short = tensor.name in partly_filled and values.shape < spec.shape
        axes = slice(tensor.longer or short, None)
        if values.dtype != numpy_dtype(spec.dtype) or values.shape[axes] != spec.shape[axes]:
            raise CodeError(
                f"{step.operator.written_at}: {tensor.name} is {spec.dtype} {spec.shape}, but "
                f"{tensor.taken_from} is {values.dtype} {values.shape}. Convert it in the "
                "golden's between_steps()"
            )
    return inputs


def blank_inputs(step: Call, rank: int, earlier: Arrays) -> Arrays:
    """For a call whose result will not count: the earlier outputs that fit, or else zeros."""
    inputs = {}
    for tensor, source in _sources(step, rank):
        spec = step.on(rank).tensors[tensor.name]
        fits = source in earlier and earlier[source].dtype == numpy_dtype(spec.dtype)
        inputs[tensor.name] = (
            earlier[source] if fits else np.zeros(spec.shape, numpy_dtype(spec.dtype))
        )
    return inputs


def partly_filled_inputs(step: Call, rank: int) -> dict[str, str]:
    """The inputs that may be handed over without their unwritten rows, each with its source."""
    outputs = (output for each in step.root.steps for output in each.operator.outputs)
    names = {output.name for output in outputs if output.partly_filled}
    return {t.name: source for t, source in _sources(step, rank) if t.taken_from in names}


def _sources(step: Call, rank: int) -> Iterator[tuple[Input, str]]:
    """An element of a list takes the element at the same place."""
    for tensor in step.on(rank).inputs:
        if tensor.taken_from:
            yield tensor, tensor.taken_from + "".join(tensor.name.partition("[")[1:])
