"""A call on real tensors. Checks and preparation are remembered by what the tensors look like."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any

import torch

from comm_ops.declaration import Input, Operator
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import ShapeError
from comm_ops.pytorch.checks import (
    CheckedCall,
    Inputs,
    Outputs,
    check_out,
    refuse_gradient,
    refuse_overlap,
)
from comm_ops.pytorch.connection import ALONE, Connection, connection_of, note_alias
from comm_ops.pytorch.extension import shortcut_of
from comm_ops.pytorch.groups import member_group, place_of
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import (
    CpuLauncher,
    Launcher,
    ResizingLauncher,
    StagedLauncher,
    fits_one_call,
    layout_of,
)
from comm_ops.pytorch.npu import NpuLauncher
from comm_ops.pytorch.outputs import in_places, only_present
from comm_ops.pytorch.plans import BoundCall
from comm_ops.pytorch.prepared import for_calls
from comm_ops.pytorch.size_checks import SizeCheck, size_check
from comm_ops.pytorch.tensor_kinds import lazy_kind, require_storage


def run(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    *,
    direct: bool,
) -> Outputs:
    """`direct`: the call has not come through torch's dispatcher, so autograd has not seen it."""
    outputs = shortcut_of(operator).repeat(tuple(inputs), tuple(attributes), group, out, direct)
    return outputs or _checked_run(operator, inputs, tuple(attributes), group, out, direct)


def bind(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> BoundCall:
    """For a plan."""
    if out is not None and torch.is_grad_enabled():
        refuse_gradient(out)
    checked, out = _check(operator, inputs, attributes, group, out)
    outputs = out or in_places(checked.new_outputs(), checked.present)
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if tensor is not None:
            require_usable_in_place(declared, tensor, "a plan makes no copy")
    result = outputs[0] if len(outputs) == 1 else tuple(outputs)
    tensors = _by_name(operator, inputs, outputs)
    connection = _connection(operator, group)
    launcher = _launcher(checked, connection, group, tensors)
    launch = partial(launcher.launch, tuple(tensors.values()))
    # On a card, HCCL tells the peers of a failure.
    connections = [] if checked.kernel == "npu" else [connection]
    return BoundCall(launch, tensors, only_present(outputs), result, connections, launcher)


def _checked_run(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    direct: bool,
) -> Outputs:
    checked, out = _check(operator, inputs, attributes, group, out)
    inputs = tuple(
        each if each is None or usable_in_place(declared, each) else dense_copy(declared, each)
        for declared, each in zip(operator.inputs, inputs, strict=True)
    )
    connection, shortcut = _connection(operator, group), shortcut_of(operator)
    if operator.communicates:
        note_alias(group, connection)
    # It may be known now that its views are copied, and its group has this name.
    if outputs := shortcut.repeat(inputs, attributes, group, out, direct):
        return outputs
    # torch's compilers and opcheck take a call's result for a function of its arguments.
    outputs = out or in_places(checked.new_outputs(defined=not direct), checked.present)
    tensors = _by_name(operator, inputs, outputs)
    check = _size_check(checked, with_out=bool(out))
    launcher: Launcher
    if check and checked.kernel == "cpu":
        values = checked.resolved.attributes
        launcher = ResizingLauncher(host_library(checked), connection, tensors, values)
    else:
        launcher = _shared_launcher(checked, connection, group, tensors)
    key = shortcut.key(inputs, attributes, out, direct=direct, any_sizes=bool(check))
    given = tuple(only_present((*inputs, *(out or ()))))
    prepared = key and for_calls(checked, launcher, given, check, direct)
    try:
        launcher.launch(tuple(tensors.values()))
    finally:
        # Not earlier, or another thread could resize the launcher first.
        if key:
            connection.remember(key, prepared)
    return outputs


def _size_check(checked: CheckedCall, *, with_out: bool) -> SizeCheck | None:
    """Sizes that follow from counts change too often for each to be prepared."""
    operator, kernel = checked.operator, checked.kernel
    if operator.is_basic or operator.leading_axes:
        return None
    can_resize = kernel == "npu" or (kernel == "cpu" and fits_one_call(host_library(checked)))
    return size_check(checked.resolved, kernel, with_out=with_out) if can_resize else None


def check_arguments(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> CheckedCall:
    by_name = {each.name: tensor for each, tensor in zip(operator.outputs, out or (), strict=False)}
    checked = CheckedCall(operator, inputs, attributes, place_of(operator, group), by_name)
    if out is not None:
        check_out(
            operator.outputs, out, in_places(checked.outputs, checked.present), checked.device
        )
    return checked


def require_real_device(checked: CheckedCall) -> None:
    if checked.device.type not in ("cpu", "npu"):
        name = next(iter(checked.inputs), "out")
        raise ValueError(f"{name} is on device {checked.device}, but must be on cpu or npu")


def host_library(checked: CheckedCall) -> OperatorLibrary:
    """For cpu or sim. On a card, CANN knows better which calls its release takes."""
    operator, kernel, soc = checked.operator, checked.kernel, checked.soc
    if reason := checked.resolved.excluded(kernel, soc):
        raise ShapeError(f"{operator.name} on {kernel}{f' ({soc})' if soc else ''}: {reason}")
    return library_for(operator, kernel, choice())


def _check(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> tuple[CheckedCall, Outputs | None]:
    """`out` comes back with None for each output that the call does not have."""
    checked = check_arguments(operator, inputs, attributes, group, out)
    require_real_device(checked)
    require_storages(_by_name(operator, inputs, out or ()))
    if out is None:
        return checked, None
    out = in_places(compress(out, checked.present), checked.present)
    for declared, tensor in zip(checked.resolved.outputs, only_present(out), strict=True):
        require_writable(declared.name, tensor)
    refuse_overlap(operator, inputs, out)
    return checked, out


def require_storages(tensors: Mapping[str, torch.Tensor]) -> None:
    for name, tensor in tensors.items():
        require_storage(name, tensor)


def require_writable(name: str, tensor: torch.Tensor) -> None:
    if kind := lazy_kind(tensor):
        raise ValueError(f"out ({name}) is {kind}, which this call cannot write in place")


def usable_in_place(declared: Input, tensor: torch.Tensor) -> bool:
    if lazy_kind(tensor):
        return False
    transposed = declared.transposable and tensor.dim() >= 2 and tensor.mT.is_contiguous()
    return (transposed or tensor.is_contiguous()) and _is_aligned(tensor)


def require_usable_in_place(declared: Input, tensor: torch.Tensor, why: str) -> None:
    if kind := lazy_kind(tensor):
        raise ValueError(f"{declared.name} is {kind}, but must hold its values: {why}")
    if not usable_in_place(declared, tensor):
        raise ValueError(f"{declared.name} must be contiguous and aligned: {why}")


def _is_aligned(tensor: torch.Tensor) -> bool:
    """Weights mapped from a checkpoint file may not be."""
    return tensor.data_ptr() % tensor.element_size() == 0


def dense_copy(declared: Input, tensor: torch.Tensor) -> torch.Tensor:
    copy = tensor.clone(memory_format=torch.contiguous_format)
    if kind := lazy_kind(copy):
        raise TypeError(f"{declared.name} is {kind}, but this call needs a plain tensor")
    return copy


def _connection(operator: Operator, group: Any) -> Connection:
    return connection_of(group) if operator.communicates else ALONE


def _by_name(operator: Operator, inputs: Inputs, outputs: Outputs) -> dict[str, torch.Tensor]:
    pairs = zip(operator.tensors, (*inputs, *outputs), strict=False)
    return {declared.name: tensor for declared, tensor in pairs if tensor is not None}


def _launcher(
    checked: CheckedCall, connection: Connection, group: Any, tensors: Mapping[str, torch.Tensor]
) -> Launcher:
    operator, attributes = checked.operator, checked.resolved.attributes
    if checked.kernel == "npu":
        groups = [member_group(group)] if operator.communicates else []
        library = library_for(operator, "npu", choice())
        return NpuLauncher(library, groups, checked.device, tensors, attributes)
    library = host_library(checked)
    if checked.kernel == "cpu" and fits_one_call(library):
        return CpuLauncher(library, connection, tensors, attributes)
    written = [output.name for output in operator.outputs]
    return StagedLauncher(library, checked.kernel, [connection], tensors, attributes, written)


def _shared_launcher(
    checked: CheckedCall, connection: Connection, group: Any, tensors: Mapping[str, torch.Tensor]
) -> Launcher:
    """Calls that differ only for torch share a launcher, and so a workspace."""
    layouts = ((name, layout_of(each)) for name, each in tensors.items())
    key = checked.operator, checked.device, repr(checked.resolved.attributes), *layouts
    launcher = connection.launchers.get(key) or _launcher(checked, connection, group, tensors)
    connection.launchers[key] = launcher
    return launcher
