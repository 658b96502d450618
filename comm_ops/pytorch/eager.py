"""A call on real tensors. Checks and preparation are remembered by what the tensors look like."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from comm_ops.declaration import Input, Operator
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import DeviceError
from comm_ops.pytorch.checks import CheckedCall, Inputs, check_out, refuse_gradient, refuse_overlap
from comm_ops.pytorch.connection import ALONE, Connection, connection_of
from comm_ops.pytorch.groups import member_group, place_of
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import CpuLauncher, StagedLauncher, fits_one_call
from comm_ops.pytorch.looks import Tensors, layout_of, likeness_test, look_function
from comm_ops.pytorch.npu import launch_on_npu
from comm_ops.pytorch.plans import BoundCall
from comm_ops.pytorch.tensor_kinds import lazy_kind, require_storage

Outputs = Sequence[torch.Tensor]

_REMEMBERED_CALLS = 128
# The address of a tensor whose storage was freed is its offset. Real ones are seldom this low.
_SUSPECT_ADDRESS = 1 << 40
_is_dynamo_compiling = torch.compiler.is_dynamo_compiling
_grad_enabled = torch.is_grad_enabled
_address = torch.Tensor.data_ptr
_dense_like = partial(torch.empty_like, memory_format=torch.contiguous_format)


class _Prepared:
    def __init__(
        self, checked: CheckedCall, launcher: Any, given: Tensors, tensors: Sequence[torch.Tensor]
    ) -> None:
        self.fits = likeness_test(given)
        self.requires_grad = any(tensor.requires_grad for tensor in given)
        # empty_like takes half the time of empty. Each model holds one element, however large.
        self._models = [
            torch.empty((), dtype=dtype, device="cpu").expand(shape)
            for shape, dtype in checked.outputs
        ]
        self.launch = launcher.launch
        self.known_good: tuple[int, ...] = ()
        sizes = [tensor.nbytes for tensor in tensors]
        # Pairs that must not overlap, with how far apart each may start on either side.
        self.apart = [
            (output, other, sizes[output], -sizes[other])
            for output in range(len(tensors) - len(checked.outputs), len(tensors))
            for other in range(output)
            if sizes[output] and sizes[other]
        ]

    def new_outputs(self) -> Outputs:
        return tuple(map(_dense_like, self._models))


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
        for prepared in connection.calls[key]:
            if prepared.fits(*given):
                break
        else:
            return None
    except (KeyError, AttributeError, TypeError, ValueError, RuntimeError):
        return None
    if direct and prepared.requires_grad and _grad_enabled():
        return None
    addresses = tuple(map(_address, given))
    if addresses != prepared.known_good:
        if min(addresses) < _SUSPECT_ADDRESS:
            require_storages(_by_name(operator, inputs, out or ()))
        if out is not None:
            for output, other, above, below in prepared.apart:
                if below < addresses[other] - addresses[output] < above:
                    refuse_overlap(operator, inputs, out)
        prepared.known_good = addresses
    if out is None:
        out = prepared.new_outputs()
        addresses += tuple(map(_address, out))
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
    checked, outputs = _check(operator, inputs, attributes, group, out)
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if tensor is not None:
            require_usable_in_place(declared, tensor, "a plan makes no copy")
    result = outputs[0] if len(outputs) == 1 else tuple(outputs)
    tensors = _by_name(operator, inputs, outputs)
    if checked.device.type == "npu":
        on_npu = partial(_run_on_npu, operator, inputs, attributes, group, outputs)
        return BoundCall(on_npu, tensors, outputs, result)
    connection = _connection(operator, group)
    launcher = _launcher(checked, connection, inputs, attributes, outputs)
    launch = partial(launcher.launch, inputs, outputs, tuple(map(_address, tensors.values())))
    return BoundCall(launch, tensors, outputs, result, [connection], launcher)


def _checked_run(
    operator: Operator,
    inputs: Inputs,
    attributes: tuple[Any, ...],
    group: Any,
    out: Outputs | None,
    direct: bool,
) -> Outputs:
    checked, outputs = _check(operator, inputs, attributes, group, out)
    inputs = [
        each if each is None or usable_in_place(declared, each) else dense_copy(declared, each)
        for declared, each in zip(operator.inputs, inputs, strict=True)
    ]
    if checked.device.type == "npu":
        _run_on_npu(operator, inputs, attributes, group, outputs)
        return outputs
    connection = _connection(operator, group)
    tensors = _by_name(operator, inputs, outputs)
    # A list attribute has become a tuple, which can be part of a key.
    values = tuple(checked.resolved.attributes.values())
    member = member_group(group) if operator.communicates else None
    _, key, given = look_function(operator)(inputs, values, member, out, direct)
    prepared = next((each for each in connection.calls.get(key, ()) if each.fits(*given)), None)
    if prepared is None:
        # Calls that differ only for torch share a launcher, and so a workspace.
        layout = operator, values, *((name, layout_of(each)) for name, each in tensors.items())
        launcher = connection.launchers.get(layout)
        if launcher is None:
            launcher = _launcher(checked, connection, inputs, attributes, outputs)
            connection.launchers[layout] = launcher
        prepared = _Prepared(checked, launcher, given, list(tensors.values()))
        _remember(connection.calls, key, prepared)
    prepared.launch(inputs, outputs, tuple(map(_address, tensors.values())))
    return outputs


def _remember(calls: dict[Any, list[_Prepared]], key: Any, prepared: _Prepared) -> None:
    calls[key] = [*calls.get(key, ())[1 - _REMEMBERED_CALLS :], prepared]
    while sum(map(len, list(calls.values()))) > _REMEMBERED_CALLS:
        calls.pop(next(iter(calls)), None)


def check_arguments(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> CheckedCall:
    by_name = {each.name: tensor for each, tensor in zip(operator.outputs, out or (), strict=False)}
    checked = CheckedCall(operator, inputs, attributes, place_of(operator, group), by_name)
    if out is not None:
        check_out(operator.outputs, out, checked.outputs, checked.device)
    return checked


def require_real_device(checked: CheckedCall) -> None:
    if checked.device.type not in ("cpu", "npu"):
        name = next(iter(checked.inputs), "out")
        raise ValueError(f"{name} is on device {checked.device}, but must be on cpu or npu")


def host_library(checked: CheckedCall) -> OperatorLibrary:
    """For cpu or sim. On a card, CANN knows better which calls its release takes."""
    operator, kernel, soc = checked.operator, checked.kernel, checked.soc
    if reason := checked.resolved.excluded(kernel, soc):
        raise ValueError(f"{operator.name} on {kernel}{f' ({soc})' if soc else ''}: {reason}")
    return library_for(operator, kernel, choice())


def _check(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> tuple[CheckedCall, Outputs]:
    checked = check_arguments(operator, inputs, attributes, group, out)
    require_real_device(checked)
    require_storages(_by_name(operator, inputs, out or ()))
    if out is None:
        return checked, checked.new_outputs()
    for declared, tensor in zip(operator.outputs, out, strict=True):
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
