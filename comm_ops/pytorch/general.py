"""Calls with tensor lists, in-place tensors, several groups, no input or no output.

Each is checked and prepared anew, so that the ordinary call need not know of these forms.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch

from comm_ops.declaration import Operator
from comm_ops.pytorch import autocast, eager
from comm_ops.pytorch.checks import CheckedCall, check_out, refuse_gradient, refuse_shared_memory
from comm_ops.pytorch.connection import ALONE, Connection, connection_of
from comm_ops.pytorch.forms import returned_outputs
from comm_ops.pytorch.groups import member_groups, place_in
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import StagedLauncher
from comm_ops.pytorch.npu import NpuLauncher
from comm_ops.pytorch.plans import BoundCall, make_plan
from comm_ops.pytorch.tensor_kinds import has_tangent, refuse_tracing


def call(
    operator: Operator, inputs: Sequence[Any], attributes: Sequence[Any], groups: Any, out: Any
) -> Any:
    """`groups` has the first group, and then one for each of `other_groups`."""
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(call)(operator, inputs, attributes, groups, out)
    refuse_tracing(f"comm_ops.{operator.name}", "its form has no place in a graph")
    if out is None:
        inputs = autocast.cast_inputs(operator, inputs)
    bound = _bind(operator, inputs, attributes, groups, out, may_copy=True)
    bound.run()
    torch._C._increment_version(bound.written)
    return bound.result


def plan(
    operator: Operator, inputs: Sequence[Any], attributes: Sequence[Any], groups: Any, out: Any
) -> Callable[[], Any]:
    # The caller may go on to change a list.
    inputs, attributes = (
        [list(each) if isinstance(each, list) else each for each in values]
        for values in (inputs, attributes)
    )
    bind = partial(_bind, operator, inputs, attributes, groups, may_copy=False)
    return make_plan(operator, bind, out)


def refuse_derivatives(operator: Operator, tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
    for name, tensor in tensors:
        if tensor.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError(
                f"comm_ops.{operator.name} has no gradient, but {name} requires one: call it under "
                "torch.no_grad(), or detach its inputs"
            )
        if has_tangent(tensor):
            raise NotImplementedError(
                f"comm_ops.{operator.name} has no tangent, but {name} has one: forward-mode AD "
                "cannot pass through it"
            )


def _bind(
    operator: Operator,
    inputs: Sequence[Any],
    attributes: Sequence[Any],
    groups: Any,
    out: Any,
    *,
    may_copy: bool,
) -> BoundCall:
    members = member_groups(operator, groups)
    returned = returned_outputs(operator)
    out_by_name = {} if out is None else _out_by_name(operator, out)
    place = place_in(operator, members)
    checked = CheckedCall(operator, inputs, attributes, place, out_by_name, _home(members))
    eager.require_real_device(checked)
    resolved = checked.resolved
    refuse_derivatives(operator, checked.inputs.items())
    eager.require_storages(checked.inputs)
    tensors = _usable_inputs(checked, may_copy=may_copy)
    fresh = [each for each in resolved.outputs if not each.overwrites]
    if out is None:
        outputs = checked.new_outputs()
    else:
        flat = resolved.unpacked(out_by_name)
        outputs = tuple(flat[each.name] for each in fresh)
        check_out(fresh, outputs, checked.outputs, checked.device)
    by_name = {each.name: tensor for each, tensor in zip(fresh, outputs, strict=True)}
    if torch.is_grad_enabled():
        refuse_gradient(outputs)
    refuse_derivatives(operator, by_name.items())
    for name, tensor in by_name.items():
        eager.require_writable(name, tensor)
    eager.require_storages(by_name)
    tensors |= by_name
    written = [each.overwrites or each.name for each in resolved.outputs]
    refuse_shared_memory(tensors, written)
    results = resolved.packed(returned, tensors)
    result = tuple(results) if len(results) > 1 else results[0] if results else None
    run, connections = _runner(checked, members, tensors, written)
    return BoundCall(run, tensors, [tensors[name] for name in written], result, connections)


def _out_by_name(operator: Operator, out: Any) -> dict[str, Any]:
    names = [each.name for each in returned_outputs(operator)]
    values = [out] if len(names) == 1 and not isinstance(out, tuple) else out
    if not isinstance(values, tuple | list) or len(values) != len(names):
        raise ValueError(f"out must hold {len(names)} value(s): {', '.join(names) or 'none'}")
    return dict(zip(names, values, strict=True))


def _home(members: Sequence[Any]) -> torch.device:
    """Where a call with no tensor runs."""
    on_card = members and "hccl" in str(torch.distributed.get_backend(members[0]))
    return torch.empty(0, device="npu" if on_card else "cpu").device


def _usable_inputs(checked: CheckedCall, *, may_copy: bool) -> dict[str, torch.Tensor]:
    tensors = dict(checked.inputs)
    in_place = {each.overwrites for each in checked.resolved.outputs}
    for declared in checked.resolved.inputs:
        name = declared.name
        if name in in_place or not may_copy:
            why = "it is written in place" if name in in_place else "a plan makes no copy"
            eager.require_usable_in_place(declared, tensors[name], why)
        elif not eager.usable_in_place(declared, tensors[name]):
            tensors[name] = eager.dense_copy(declared, tensors[name])
    return tensors


def _runner(
    checked: CheckedCall, members: Sequence[Any], tensors: dict[str, Any], written: list[str]
) -> tuple[Callable[[], None], list[Connection]]:
    operator, resolved = checked.operator, checked.resolved
    if checked.kernel == "npu":
        library = library_for(operator, "npu", choice())
        values = tensors, resolved.attributes, resolved.lists
        on_card = NpuLauncher(library, members, checked.device, *values)
        return partial(on_card.launch, tuple(tensors.values())), []
    library = eager.host_library(checked)
    connections = [each and connection_of(each) for each in members] or [ALONE]
    launcher = StagedLauncher(
        library, checked.kernel, connections, tensors, resolved.attributes, written, resolved.lists
    )
    run = partial(launcher.launch, tuple(tensors.values()))
    return run, [each for each in connections if each]
