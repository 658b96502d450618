"""What a call's tensors look like and where they lie, read as quickly as Python can."""

import functools
from collections.abc import Callable
from typing import Any

from comm_ops.declaration import Operator

Look = Callable[[Any, Any, Any], tuple[Any, tuple[int, ...]]]


@functools.cache
def look_function(operator: Operator) -> Look:
    """`look(inputs, attributes, out)` gives a key for the call, and its tensors' addresses.

    It is compiled from text, since a loop over the tensors would cost more than a small kernel.
    """

    def facts(name: str) -> str:
        return f"{name}.size(), {name}.stride(), {name}.dtype, {name}.is_cpu, "

    inputs = [f"input{index}" for index in range(len(operator.inputs))]
    outputs = [f"output{index}" for index in range(len(operator.outputs))]
    key, addresses = "operator, attributes, ", ""
    for name, declared in zip(inputs, operator.inputs, strict=True):
        if declared.optional:
            key += f"None if {name} is None else ({facts(name)}), "
            addresses += f"*(() if {name} is None else ({name}.data_ptr(),)), "
        else:
            key += facts(name)
            addresses += f"{name}.data_ptr(), "
    output_addresses = "".join(f"{name}.data_ptr(), " for name in outputs)
    source = f"""
def look(inputs, attributes, out):
    {", ".join(inputs)}, = inputs
    if out is None:
        return ({key}), ({addresses})
    {", ".join(outputs)}, = out
    return ({key}{"".join(map(facts, outputs))}), ({addresses}{output_addresses})
"""
    scope: dict[str, Any] = {"operator": operator}
    exec(compile(source, f"<look of {operator.name}>", "exec"), scope)
    return scope["look"]
