"""Which kernel serves CPU tensors, and the library that holds it."""

import functools
import os
import warnings
from dataclasses import dataclass

import torch

from comm_ops.declaration import Operator
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS, canonical_soc, soc_of_model
from comm_ops.devices import cann
from comm_ops.devices.debugger_gate import under_debugger
from comm_ops.devices.operator import OperatorLibrary
from comm_ops.devices.runtime import load_runtime
from comm_ops.errors import UsageError, unknown_name
from comm_ops.packaging.provider import WARNING, PackageWarning
from comm_ops.packaging.providers import find_provider
from comm_ops.pytorch.connection import ALONE, CONNECTIONS

KERNELS = ("auto", "cpu", "sim")


@dataclass(frozen=True)
class Choice:
    kernel: str
    soc: str
    cores: int
    vendor: str | None
    debug: bool


_chosen: list[Choice] = []


def use_kernel(
    kernel: str,
    *,
    soc: str | None = None,
    cores: int | None = None,
    vendor: str | None = None,
    debug: bool = False,
) -> None:
    """Choose what runs on CPU tensors from now on. All ranks must choose alike.

    `cpu` is the tuned kernel, `sim` the Ascend C source in the simulator, and `auto` the first
    that the operator has. The defaults come from COMM_OPS_KERNEL and COMM_OPS_SOC.
    """
    if kernel not in KERNELS:
        raise ValueError(unknown_name("kernel", kernel, KERNELS))
    try:
        soc = canonical_soc(soc or os.environ.get("COMM_OPS_SOC") or DEFAULT_SOC)
        soc = DEFAULT_SOC if soc == "cpu" else soc
        cores = SOCS[soc].vector_cores(cores)
    except UsageError as error:
        raise ValueError(str(error)) from None
    _chosen[:] = [Choice(kernel, soc, cores, vendor, debug or under_debugger())]
    for connection in (ALONE, *CONNECTIONS.values()):
        connection.forget_calls()


def choice() -> Choice:
    if not _chosen:
        use_kernel(os.environ.get("COMM_OPS_KERNEL") or "auto")
    return _chosen[0]


def kernel_for(operator: Operator) -> str:
    return _own_kernel(operator) if choice().kernel == "auto" else choice().kernel


@functools.cache
def _own_kernel(operator: Operator) -> str:
    """Looking at the operator's folders takes longer than a small call."""
    return "sim" if operator.has_ascendc and not operator.has_cpu_kernel else "cpu"


def kernel_and_soc(operator: Operator, device: torch.device) -> tuple[str, str | None]:
    """What runs the operator on tensors of this device. Shapes and dtypes can depend on both."""
    if device.type == "npu":
        return "npu", _soc_of_card(device)
    kernel = kernel_for(operator)
    return kernel, choice().soc if kernel == "sim" else None


@functools.cache
def _soc_of_card(device: torch.device) -> str | None:
    return soc_of_model(torch.npu.get_device_name(device.index))  # type: ignore[attr-defined]


@functools.cache
def library_for(operator: Operator, device: str, chosen: Choice) -> OperatorLibrary:
    soc = chosen.soc if device == "sim" else None
    if device == "npu":
        soc = soc_of_model(torch.npu.get_device_name())  # type: ignore[attr-defined]
    provider = find_provider(
        operator,
        device,
        soc=soc,
        vendor=chosen.vendor,
        debug=chosen.debug,
        kernels_on_first_use=True,
    )
    for note in provider.notes:
        if note.startswith(WARNING):
            warnings.warn(note.removeprefix(WARNING), PackageWarning, stacklevel=1)
    acl = cann.load_cann() if device == "npu" else load_runtime()
    if device == "sim":
        from comm_ops.devices.simulator import load_simulator

        load_simulator()
    return OperatorLibrary(acl, operator, provider)
