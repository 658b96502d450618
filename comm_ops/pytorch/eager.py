"""A call on real tensors. Checks and preparation are remembered by what the tensors look like."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any

import torch

from comm_ops.declaration import Input, Operator
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import DeviceError, ShapeError
from comm_ops.pytorch.checks import (
    CheckedCall,
    Inputs,
    Outputs,
    check_out,
    refuse_gradient,
    refuse_overlap,
)
from comm_ops.pytorch.connection import ALONE, Connection, connection_of
from comm_ops.pytorch.groups import member_group, place_of
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import CpuLauncher, ResizingLauncher, StagedLauncher, fits_one_call
from comm_ops.pytorch.looks import KIND, Tensors, layout_of, look_function
from comm_ops.pytorch.npu import launch_on_npu
from comm_ops.pytorch.outputs import in_places, only_present
from comm_ops.pytorch.plans import BoundCall
from comm_ops.pytorch.prepared import OfAnySizes, of_fixed_sizes
from comm_ops.pytorch.size_checks import size_check, varying_attributes
from comm_ops.pytorch.tensor_kinds import lazy_kind, require_storage

_REMEMBERED_CALLS = 128
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_grad_enabled = torch.is_grad_enabled
_address = torch.Tensor.data_ptr
_mark_written = torch._C._increment_version


def repeat(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    direct: bool,
) -> Outputs | None:
    """Run a call that is like an earlier one. None if there was none, and nothing has run.

    `direct`: the call has not come through torch's dispatcher, so autograd has not seen it.
    """
    if _is_dynamo_compiling():
        # It has given up on the caller's frame, and would try each of ours in turn.
        return torch.compiler.disable(repeat)(operator, inputs, attributes, group, out, direct)
    try:
        connection, key, given = look_function(operator)(inputs, attributes, group, out, direct)
        for prepared in connection.calls.get(key, ()):
            if prepared.fits(*given):
                break
        else:
            for kind in connection.calls[key[KIND:]]:
                if (prepared := kind.prepare(given, attributes)) and not kind.has_settled:
                    break
            else:
                return None
    except (KeyError, AttributeError, TypeError, ValueError, RuntimeError):
        return None
    if direct and prepared.requires_grad and _grad_enabled():
        return None
    addresses = tuple(map(_address, given))
    if addresses != prepared.known_good:
        if prepared.may_lack_storage(addresses):
            require_storages(_by_name(operator, inputs, out or ()))
        if out is not None and prepared.has_overlap(addresses):
            refuse_overlap(operator, inputs, out)
        prepared.known_good = addresses
    if out is None:
        out = prepared.new_outputs()
        addresses += tuple([_address(each) for each in out if each is not None])
    else:
        _mark_written(given[prepared.input_count :])
    try:
        prepared.launch(inputs, out, addresses)
    except DeviceError:
        # Stage one refuses these before peers hear of the call. Looking first would slow all calls.
        if all(map(_is_aligned, given)):
            raise
        return None
    return out


def run(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    *,
    direct: bool,
) -> Outputs:
    outputs = repeat(operator, inputs, attributes, group, out, direct)
    return outputs or _checked_run(operator, inputs, attributes, group, out, direct)


def bind(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> BoundCall:
    """For a plan."""
    if out is not None and torch.is_grad_enabled():
        refuse_gradient(out)
    checked, outputs = _check(operator, inputs, attributes, group, out, direct=True)
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if tensor is not None:
            require_usable_in_place(declared, tensor, "a plan makes no copy")
    result = outputs[0] if len(outputs) == 1 else tuple(outputs)
    tensors = _by_name(operator, inputs, outputs)
    if checked.device.type == "npu":
        on_npu = partial(_run_on_npu, operator, inputs, attributes, group, outputs)
        return BoundCall(on_npu, tensors, only_present(outputs), result)
    connection = _connection(operator, group)
    launcher = _launcher(checked, connection, inputs, attributes, outputs)
    launch = partial(launcher.launch, inputs, outputs, tuple(map(_address, tensors.values())))
    return BoundCall(launch, tensors, only_present(outputs), result, [connection], launcher)


def _checked_run(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    direct: bool,
) -> Outputs:
    checked, outputs = _check(operator, inputs, attributes, group, out, direct=direct)
    inputs = [
        each if each is None or usable_in_place(declared, each) else dense_copy(declared, each)
        for declared, each in zip(operator.inputs, inputs, strict=True)
    ]
    if checked.device.type == "npu":
        _run_on_npu(operator, inputs, attributes, group, outputs)
        return outputs
    connection = _connection(operator, group)
    tensors = _by_name(operator, inputs, outputs)
    values = tuple(checked.resolved.attributes.values())
    member = member_group(group) if operator.communicates else None
    _, key, given = look_function(operator)(inputs, values, member, out and outputs, direct)
    prepared = next((each for each in connection.calls.get(key, ()) if each.fits(*given)), None)
    if prepared is None:
        # Calls that differ only for torch share a launcher, and so a workspace.
        layout = operator, values, *((name, layout_of(each)) for name, each in tensors.items())
        launcher = connection.launchers.get(layout)
        if launcher is None:
            launcher = _launcher(checked, connection, inputs, attributes, outputs)
            connection.launchers[layout] = launcher
        prepared = of_fixed_sizes(checked, launcher, given, direct)
        _remember(connection.calls, key, prepared)
        if isinstance(launcher, CpuLauncher) and not operator.is_basic:
            _remember_kind(checked, connection, key[KIND:], given, tensors, direct)
    prepared.launch(inputs, outputs, tuple(map(_address, tensors.values())))
    return outputs


def _remember_kind(
    checked: CheckedCall,
    connection: Connection,
    key: Any,
    given: Tensors,
    tensors: Mapping[str, torch.Tensor],
    direct: bool,
) -> None:
    """Sizes that follow from counts change too often for each to be remembered."""
    attributes = checked.resolved.attributes
    for kind in connection.calls.get(key, ()):
        if kind.prepare(given, tuple(attributes.values())):
            kind.unsettle()
            return
    if check := size_check(checked.resolved, with_out=len(given) == len(tensors)):
        varying = varying_attributes(checked.operator)
        launcher = ResizingLauncher(host_library(checked), connection, tensors, attributes, varying)
        _remember(connection.calls, key, OfAnySizes(checked, check, launcher, given, direct))


def _remember(calls: dict[Any, list[Any]], key: Any, prepared: Any) -> None:
    calls[key] = [*calls.get(key, ())[1 - _REMEMBERED_CALLS :], prepared]
    while sum(map(len, list(calls.values()))) > _REMEMBERED_CALLS:
        calls.pop(next(iter(calls)), None)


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
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    *,
    direct: bool,
) -> tuple[CheckedCall, Outputs]:
    checked = check_arguments(operator, inputs, attributes, group, out)
    require_real_device(checked)
    require_storages(_by_name(operator, inputs, out or ()))
    if out is None:
        # torch's compilers and opcheck take a call's result for a function of its arguments.
        return checked, in_places(checked.new_outputs(defined=not direct), checked.present)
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


def _attributes_by_name(operator: Operator, values: tuple[Any, ...]) -> dict[str, Any]:
    return {each.name: value for each, value in zip(operator.attributes, values, strict=True)}


def _launcher(
    checked: CheckedCall,
    connection: Connection,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    outputs: Outputs,
) -> CpuLauncher | StagedLauncher:
    operator, library = checked.operator, host_library(checked)
    tensors, values = _by_name(operator, inputs, outputs), _attributes_by_name(operator, attributes)
    if checked.kernel == "cpu" and fits_one_call(library):
        return CpuLauncher(library, connection, tensors, values)
    written = [output.name for output in operator.outputs]
    return StagedLauncher(library, checked.kernel, [connection], tensors, values, written)


def _run_on_npu(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, outputs: Outputs
) -> None:
    launch_on_npu(
        library_for(operator, "npu", choice()),
        member_group(group) if operator.communicates else None,
        _by_name(operator, inputs, outputs),
        _attributes_by_name(operator, attributes),
    )
