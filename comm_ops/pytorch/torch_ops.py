"""`torch.ops.comm_ops.*`: schemas, fake-tensor rules and gradients.

Importing this registers the bundled operators. That happens in the middle of `import torch`, so
whatever is slow to import, or imports the device layer, waits for the first call.
"""

import functools
import importlib
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import torch

from comm_ops.declaration import Operator, find_operator
from comm_ops.declaration.catalog import companion_file, load_function, operator_files
from comm_ops.errors import UsageError
from comm_ops.pytorch.forms import is_ordinary, other_groups, returned_outputs
from comm_ops.pytorch.watching import watched

OPERATORS: dict[str, Operator] = {}
# A registration lasts as long as its library object.
_LIBRARIES: dict[str, torch.library.Library] = {}


def register(operator: Operator) -> None:
    """Define `torch.ops.comm_ops.<name>`, in place of an earlier operator of that name."""
    if OPERATORS.get(operator.name) is operator:
        return
    if operator.name in _LIBRARIES:
        _LIBRARIES[operator.name]._destroy()
    library = _LIBRARIES[operator.name] = torch.library.Library("comm_ops", "FRAGMENT")
    OPERATORS[operator.name] = operator
    name = f"comm_ops::{operator.name}"
    if not is_ordinary(operator):
        library.define(_schema(operator))
        real = watched(functools.partial(_general, operator))
        library.impl(operator.name, real, "CompositeExplicitAutograd")
        torch.library.register_fake(name, functools.partial(_untraceable, operator), lib=library)
        return
    library.define(_schema(operator), tags=(torch.Tag.pt2_compliant_tag,))
    real = watched(functools.partial(_real, operator))
    library.impl(operator.name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(name, functools.partial(_fake, operator), lib=library)
    torch.library.register_autograd(
        name,
        functools.partial(_backward, operator),
        setup_context=functools.partial(_save, operator),
        lib=library,
    )


def _schema(operator: Operator) -> str:
    written = [output.overwrites for output in operator.outputs]
    inputs = []
    for each in operator.inputs:
        alias = f"(a{written.index(each.name)}!)" if each.name in written else ""
        suffix = "[]" if each.count is not None else "?" if each.optional else ""
        inputs.append(f"Tensor{alias}{suffix} {each.name}")
    attributes = [f"{a.item_type.__name__}{'[]' * a.is_list} {a.name}" for a in operator.attributes]
    groups = [f'str {name}_name=""' for name in ("group", *other_groups(operator))]
    parameters = ", ".join([*inputs, *attributes, *groups])
    results = ", ".join(
        ("Tensor" if o.count is None else "Tensor[]") + "?" * bool(o.only_if)
        for o in returned_outputs(operator)
    )
    return f"{operator.name}({parameters}) -> ({results})"


def _split(operator: Operator, arguments: tuple[Any, ...]) -> tuple[Any, Any, str]:
    """The dispatcher leaves out a group name that equals its default."""
    inputs, attributes = len(operator.inputs), len(operator.attributes)
    group_name = arguments[-1] if len(arguments) > inputs + attributes else ""
    return arguments[:inputs], arguments[inputs : inputs + attributes], group_name


@functools.cache
def _module(name: str) -> Any:
    return importlib.import_module(f"comm_ops.pytorch.{name}")


def _real(operator: Operator, *arguments: Any) -> Any:
    inputs, attributes, group_name = _split(operator, arguments)
    group = _module("groups").member_group(group_name) if operator.communicates else None
    outputs = _module("eager").run(operator, inputs, attributes, group, None)
    return outputs[0] if len(outputs) == 1 else outputs


def _fake(operator: Operator, *arguments: Any) -> Any:
    inputs, attributes, group_name = _split(operator, arguments)
    place = _module("groups").place_of(operator, group_name)
    outputs = _module("checks").CheckedCall(operator, inputs, attributes, place).new_outputs()
    return outputs[0] if len(outputs) == 1 else outputs


def _general(operator: Operator, *arguments: Any) -> Any:
    inputs, attributes, _ = _split(operator, arguments)
    names = [*arguments[len(inputs) + len(attributes) :], *[""] * (len(operator.groups) + 1)]
    # A schema has no optional list, so an empty one stands for None.
    inputs = [
        None if each.optional and each.count is not None and not value else value
        for each, value in zip(operator.inputs, inputs, strict=True)
    ]
    groups = names[: 1 + len(other_groups(operator))]
    return _module("general").call(operator, inputs, attributes, groups, None)


def _untraceable(operator: Operator, *arguments: Any) -> None:
    raise NotImplementedError(
        f"torch.ops.comm_ops.{operator.name} does not support tracing or meta tensors. Under "
        f"torch.compile, call comm_ops.{operator.name}, which runs outside the graph"
    )


@functools.cache
def _gradient(operator: Operator) -> tuple[Callable[..., Any] | None, tuple[str, ...]]:
    """The operator's gradient(), and the names of what it takes."""
    path = companion_file(operator, "gradient.py")
    if path is None:
        return None, ()
    function = load_function(path, "gradient")
    return function, tuple(inspect.signature(function).parameters)


def _save(operator: Operator, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    tensors, attributes, group_name = _split(operator, inputs)
    tensors += output if isinstance(output, tuple) else (output,)
    _, wanted = _gradient(operator)
    pairs = zip(operator.tensors, tensors, strict=True)
    kept = {declared.name: tensor for declared, tensor in pairs if declared.name in wanted}
    ctx.save_for_backward(*kept.values())
    ctx.kept_names = list(kept)
    names = [each.name for each in operator.attributes]
    ctx.constants = {**dict(zip(names, attributes, strict=True)), "group_name": group_name}


def _backward(operator: Operator, ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
    function, wanted = _gradient(operator)
    if function is None:
        raise NotImplementedError(
            f"comm_ops.{operator.name} has no gradient, so it cannot be differentiated: call it "
            "under torch.no_grad(), or detach its inputs"
        )
    known = {**ctx.constants, **dict(zip(ctx.kept_names, ctx.saved_tensors, strict=True))}
    known.update((f"d_{each.name}", d) for each, d in zip(operator.outputs, gradients, strict=True))
    results = function(**{name: known[name] for name in wanted})
    results = results if isinstance(results, tuple) else (results,)
    padded = (*results, *[None] * len(ctx.needs_input_grad))
    return tuple(
        d if needed else None for d, needed in zip(padded, ctx.needs_input_grad, strict=False)
    )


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


_register_bundled()
