"""Calls with tensor lists, in-place tensors, several groups, no input or no output.

Each is checked and prepared anew, so that the ordinary call need not know of these forms.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from comm_ops.declaration import Operator
from comm_ops.pytorch import eager
from comm_ops.pytorch.checks import CheckedCall, check_out, refuse_gradient, refuse_shared_memory
from comm_ops.pytorch.connection import ALONE, connection_of
from comm_ops.pytorch.forms import returned_outputs
from comm_ops.pytorch.groups import member_groups, place_in
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import StagedLauncher
from comm_ops.pytorch.npu import launch_on_npu


def call(
    operator: Operator, inputs: Sequence[Any], attributes: Sequence[Any], groups: Any, out: Any
) -> Any:
    """`groups` has the first group, and then one for each of `other_groups`."""
    if torch.compiler.is_compiling():
        return torch.compiler.disable(call)(operator, inputs, attributes, groups, out)
    return _prepare(operator, inputs, attributes, groups, out, may_copy=True)()


def plan(
    operator: Operator, inputs: Sequence[Any], attributes: Sequence[Any], groups: Any, out: Any
) -> Callable[[], Any]:
    return _prepare(operator, inputs, attributes, groups, out, may_copy=False)


def _prepare(
    operator: Operator,
    inputs: Sequence[Any],
    attributes: Sequence[Any],
    groups: Any,
    out: Any,
    *,
    may_copy: bool,
) -> Callable[[], Any]:
    members = member_groups(operator, groups)
    returned = returned_outputs(operator)
    out_by_name = {} if out is None else _out_by_name(operator, out)
    place = place_in(operator, members)
    checked = CheckedCall(operator, inputs, attributes, place, out_by_name, _home(members))
    eager.require_real_device(checked)
    resolved = checked.resolved
    tensors = _usable_inputs(checked, may_copy=may_copy)
    fresh = [each for each in resolved.outputs if not each.overwrites]
    if out is None:
        outputs = checked.new_outputs()
    else:
        flat = resolved.unpacked(out_by_name)
        outputs = tuple(flat[each.name] for each in fresh)
        check_out(fresh, outputs, checked.outputs, checked.device)
    tensors |= {each.name: tensor for each, tensor in zip(fresh, outputs, strict=True)}
    written = [each.overwrites or each.name for each in resolved.outputs]
    if torch.is_grad_enabled():
        refuse_gradient(outputs)
        for name in (name for name, tensor in tensors.items() if tensor.requires_grad):
            raise NotImplementedError(
                f"comm_ops.{operator.name} has no gradient, but {name} requires one: call it under "
                "torch.no_grad(), or detach its inputs"
            )
    refuse_shared_memory(tensors, written)
    results = resolved.packed(returned, tensors)
    result = tuple(results) if len(results) > 1 else results[0] if results else None
    run = _runner(checked, members, tensors, written)

    def launch() -> Any:
        run()
        torch._C._increment_version([tensors[name] for name in written])
        return result

    return launch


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
        if eager.usable_in_place(declared, tensors[name]):
            continue
        if name in in_place or not may_copy:
            why = "it is written in place" if name in in_place else "a plan makes no copy"
            raise ValueError(f"{name} must be contiguous and aligned: {why}")
        tensors[name] = eager.dense_copy(tensors[name])
    return tensors


def _runner(
    checked: CheckedCall, members: Sequence[Any], tensors: dict[str, Any], written: list[str]
) -> Callable[[], None]:
    operator, resolved = checked.operator, checked.resolved
    if checked.kernel == "npu":
        library = library_for(operator, "npu", choice())
        group, *others = members or [None]
        return lambda: launch_on_npu(
            library, group, tensors, resolved.attributes, resolved.lists, others, checked.device
        )
    library = eager.host_library(checked)
    connections = [each and connection_of(each) for each in members] or [ALONE]
    launcher = StagedLauncher(
        library, checked.kernel, connections, tensors, resolved.attributes, written, resolved.lists
    )
    return lambda: launcher.launch(list(tensors.values()), (), ())
