"""A call on real tensors. Checks and preparation are remembered by what the tensors look like."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.distributed.distributed_c10d import _world

from comm_ops.declaration import Input, Operator
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.errors import DeviceError
from comm_ops.pytorch.checks import CheckedCall, Inputs, check_out, refuse_gradient, refuse_overlap
from comm_ops.pytorch.connection import ALONE, CONNECTIONS, Connection, connection_of
from comm_ops.pytorch.groups import member_group, place_of
from comm_ops.pytorch.kernels import choice, library_for
from comm_ops.pytorch.launchers import CpuLauncher, StagedLauncher, fits_one_call
from comm_ops.pytorch.looks import look_function
from comm_ops.pytorch.npu import launch_on_npu

Outputs = Sequence[torch.Tensor]

_REMEMBERED_CALLS = 128
_address = torch.Tensor.data_ptr
_dense_like = partial(torch.empty_like, memory_format=torch.contiguous_format)


class _Prepared:
    def __init__(
        self, checked: CheckedCall, launcher: Any, tensors: Sequence[torch.Tensor]
    ) -> None:
        # empty_like takes half the time of empty. Each model holds one element, however large.
        self._models = [
            torch.empty((), dtype=dtype, device="cpu").expand(shape)
            for shape, dtype in checked.outputs
        ]
        self.launch = launcher.launch
        self.known_apart: tuple[int, ...] = ()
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


def run(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> Outputs:
    connection = CONNECTIONS.get(id(_world.default_pg if group is None else group), ALONE)
    try:
        key, addresses = look_function(operator)(inputs, attributes, out)
        prepared = connection.calls[key]
    except (KeyError, AttributeError, TypeError, ValueError, RuntimeError):
        return _first_run(operator, inputs, attributes, group, out)
    if out is None:
        outputs = prepared.new_outputs()
        addresses += tuple(map(_address, outputs))
    else:
        outputs = out
        if addresses != prepared.known_apart:
            for output, other, above, below in prepared.apart:
                if below < addresses[other] - addresses[output] < above:
                    refuse_overlap(operator, inputs, out)
            prepared.known_apart = addresses
    try:
        prepared.launch(inputs, outputs, addresses)
    except DeviceError:
        # Stage one refuses these before peers hear of the call. Looking first would slow all calls.
        if all(map(_is_aligned, _by_name(operator, inputs, outputs).values())):
            raise
        return _first_run(operator, inputs, attributes, group, out)
    return outputs


def plan(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> Callable[[], Any]:
    if out is not None and torch.is_grad_enabled():
        refuse_gradient(out)
    checked, outputs = _check(operator, inputs, attributes, group, out)
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if tensor is not None and not usable_in_place(declared, tensor):
            raise ValueError(
                f"{declared.name} must be contiguous and aligned: a plan makes no copy"
            )
    result = outputs[0] if len(outputs) == 1 else tuple(outputs)
    if checked.device.type == "npu":

        def launch() -> Any:
            _run_on_npu(operator, inputs, attributes, group, outputs)
            return result

        return launch
    connection = _connection(operator, group)
    launcher = _launcher(checked, connection, inputs, attributes, outputs)
    return launcher.repeater(list(_by_name(operator, inputs, outputs).values()), result)


def _first_run(
    operator: Operator, inputs: Inputs, attributes: tuple[Any, ...], group: Any, out: Outputs | None
) -> Outputs:
    checked, outputs = _check(operator, inputs, attributes, group, out)
    inputs = [
        tensor if tensor is None or usable_in_place(declared, tensor) else dense_copy(tensor)
        for declared, tensor in zip(operator.inputs, inputs, strict=True)
    ]
    if checked.device.type == "npu":
        _run_on_npu(operator, inputs, attributes, group, outputs)
        return outputs
    connection = _connection(operator, group)
    tensors = list(_by_name(operator, inputs, outputs).values())
    # A list attribute has become a tuple, which can be part of a key.
    key, _ = look_function(operator)(inputs, tuple(checked.resolved.attributes.values()), out)
    prepared = connection.calls.get(key)
    if prepared is None:
        launcher = _launcher(checked, connection, inputs, attributes, outputs)
        prepared = connection.calls[key] = _Prepared(checked, launcher, tensors)
        if len(connection.calls) > _REMEMBERED_CALLS:
            del connection.calls[next(iter(connection.calls))]
    prepared.launch(inputs, outputs, tuple(map(_address, tensors)))
    return outputs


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
    if out is None:
        return checked, checked.new_outputs()
    refuse_overlap(operator, inputs, out)
    return checked, out


def usable_in_place(declared: Input, tensor: torch.Tensor) -> bool:
    transposed = declared.transposable and tensor.dim() >= 2 and tensor.mT.is_contiguous()
    return (transposed or tensor.is_contiguous()) and _is_aligned(tensor)


def _is_aligned(tensor: torch.Tensor) -> bool:
    """Weights mapped from a checkpoint file may not be."""
    return tensor.data_ptr() % tensor.element_size() == 0


def dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _connection(operator: Operator, group: Any) -> Connection:
    return connection_of(group) if operator.communicates else ALONE


def _by_name(operator: Operator, inputs: Inputs, outputs: Outputs) -> dict[str, torch.Tensor]:
    pairs = zip(operator.tensors, (*inputs, *outputs), strict=True)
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
