"""Calling an operator's golden, and reporting its mistakes as bad input."""

import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import golden_file, load_function, load_module
from comm_ops.declaration.shapes import Sizes
from comm_ops.errors import UsageError

Inputs = Mapping[str, Sequence[np.ndarray] | None]
"""By name, each rank's values in float64. None for an input that is left out."""
Arrays = dict[str, np.ndarray]


def run_golden(
    operator: Operator, inputs: Inputs, rank: int, attributes: Mapping[str, Any], sizes: Sizes
) -> Arrays:
    """This rank's outputs in float64, by name."""
    path = _golden_file(operator)
    returned = _call(path, load_function(path, "golden"), *inputs.values(), rank=rank, **attributes)
    values = returned if isinstance(returned, tuple | list) else (returned,)
    if len(values) != len(operator.outputs):
        names = ", ".join(output.name for output in operator.outputs)
        raise UsageError(f"{path}: golden() must return {names}, but returned {len(values)} values")
    outputs = {}
    for output, value in zip(operator.outputs, values, strict=True):
        array, shape = np.asarray(value), output.rule.shape(sizes)
        if array.shape != shape or array.dtype.kind not in "fiub":
            given = f"shape {array.shape}" if array.dtype.kind in "fiub" else repr(value)[:60]
            raise UsageError(
                f"{path}: golden() returned {given} for {output.name}, which is declared as "
                f"({output.shape}) = {shape} with {sizes}"
            )
        outputs[output.name] = array.astype(np.float64, copy=False)
    return outputs


def carried_errors(
    operator: Operator,
    inputs: Inputs,
    rank: int,
    attributes: Mapping[str, Any],
    outputs: Arrays,
    bounds: Arrays,
) -> Arrays:
    """For outputs made from other outputs, the error that they inherit, if the golden says."""
    path = _golden_file(operator)
    function = getattr(load_module(path), "carried_error", None)
    if function is None:
        return {}
    keywords = {"rank": rank, "outputs": outputs, "bounds": bounds, **attributes}
    return dict(_call(path, function, *inputs.values(), **keywords))


@functools.cache
def _golden_file(operator: Operator) -> Path:
    return golden_file(operator)


def _call(path: Path, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        # The data holds NaN and infinities on purpose.
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)
    except (MemoryError, UsageError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}:{lines[-1]}" if lines else str(path)
        name = getattr(function, "__name__", "golden")
        raise UsageError(f"{where}: {name}() raised {type(error).__name__}: {error}") from None
