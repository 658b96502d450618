"""Loading what `--impl` names, on the chosen device."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from comm_ops.build import address_sanitizer
from comm_ops.build.compiler import NoCompiler
from comm_ops.build.extension import extension_library
from comm_ops.build.operators import device_libraries
from comm_ops.cases.selection import runs_kernel
from comm_ops.control.group import Group
from comm_ops.control.progress import OPENING, Progress
from comm_ops.declaration import HostFunction, Operator
from comm_ops.declaration.catalog import load_unfused
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.socs import SOCS
from comm_ops.devices import AclnnOperator, Device, choose_card, open_device, runtime_facts
from comm_ops.devices.debugger_gate import under_debugger, wait_for_debugger
from comm_ops.devices.device import limit_hccl_wait
from comm_ops.devices.kernel_finder import compile_within
from comm_ops.errors import UsageError
from comm_ops.harness.aclnn_caller import AclnnCaller
from comm_ops.harness.caller import Caller
from comm_ops.harness.device_caller import Buffers, Communicators, DeviceCaller
from comm_ops.harness.function_caller import FunctionCaller
from comm_ops.harness.python_function import python_function
from comm_ops.options import BUILTIN_IMPLS, RunOptions
from comm_ops.packaging.direct import direct_provider
from comm_ops.packaging.provider import WARNING, PackageWarning, Provider, require_same_binaries
from comm_ops.packaging.providers import find_provider

if TYPE_CHECKING:
    from comm_ops.devices.simulator import Simulator


@dataclass
class Subject:
    """The implementation under test, and what the report should say of it."""

    caller: Caller
    baseline: Caller | None = None
    """The unfused form, for `--standard dual`."""
    device: Device | None = None
    simulator: "Simulator | None" = None
    provider: dict[str, Any] | None = None
    transport: str | None = None
    notes: list[str] = field(default_factory=list)
    earlier: dict[str, "Subject"] = field(default_factory=dict)
    """In a chain, the steps before it, by operator."""

    def of(self, operator: Operator) -> "Subject":
        return self.earlier.get(operator.name, self)

    def close(self) -> None:
        """Collective."""
        for caller in self.callers():
            if isinstance(caller, DeviceCaller):
                caller.close()
        if self.device:
            self.device.close()

    def callers(self) -> list[Caller]:
        steps = (*self.earlier.values(), self)
        return [caller for step in steps for caller in (step.caller, step.baseline) if caller]


def find_kernel(operator: Operator, options: RunOptions, device: str) -> Provider | None:
    """The binary that `--impl` runs, built if need be. None for a function written in Python."""
    if options.asan:
        if (device, options.impl) != ("cpu", "aclnn"):
            raise UsageError(
                "--asan checks a CPU kernel, so it needs --device cpu and --impl aclnn"
            )
        address_sanitizer.require_loaded()
    if options.impl not in ("aclnn", "torch"):
        return None
    if operator.direct and device == "sim" and options.impl == "aclnn":
        debug = options.debug or under_debugger()
        return direct_provider(operator, options.soc, vendor=options.vendor_name, debug=debug)
    return find_provider(
        operator,
        device,
        soc=None if device == "cpu" else options.soc,
        vendor=options.vendor_name,
        project=options.project,
        debug=options.debug or under_debugger(),
        kernels_on_first_use=True,
        asan=options.asan,
    )


def find_earlier_kernels(operator: Operator, options: RunOptions) -> dict[str, Provider | None]:
    """The same for each step that runs before the operator in its chain."""
    found = {}
    for step in steps_of(operator)[:-1]:
        try:
            found[step.name] = find_kernel(
                step, _options_for(step, operator, options), options.device
            )
        except UsageError as error:
            raise UsageError(f"{operator.name} runs after {step.name}, but: {error}") from None
    return found


def build_device_libraries(device: str, progress: Progress) -> None:
    """Ahead of opening the device, so that only the build is exempt from `--timeout`."""
    if device != "npu":
        with progress.unhurried("building"):
            device_libraries(device)


def load_subject(
    operator: Operator,
    provider: Provider | None,
    options: RunOptions,
    group: Group,
    progress: Progress,
    earlier: Mapping[str, Provider | None] | None = None,
) -> Subject:
    """Collective. `options` name a real device and chip, not `auto`."""
    earlier = earlier or {}
    # The summary has the provider's notes; the PyTorch API would repeat them on every rank.
    warnings.simplefilter("ignore", PackageWarning)
    compile_within(progress.unhurried)
    if provider or any(earlier.values()):
        build_device_libraries(options.device, progress)
        if options.impl != "aclnn":
            with progress.unhurried("building"), contextlib.suppress(NoCompiler):
                extension_library()
    progress.step(OPENING if provider else "loading the operator")
    # Loading a kernel waits for gdb to attach, which takes as long as its user likes.
    with progress.unhurried("waiting for gdb") if under_debugger() else contextlib.nullcontext():
        shared = _Shared(options, group.local_rank)
        subject = _load(operator, provider, options, shared)
        for step in steps_of(operator)[:-1] if earlier else ():
            own = _options_for(step, operator, options)
            subject.earlier[step.name] = _load(step, earlier[step.name], own, shared)
            subject.notes += [_about(step, note) for note in subject.earlier[step.name].notes]
        wait_for_debugger()
    for step in steps_of(operator) if options.standard == "dual" else ():
        subject.of(step).baseline = _torch_caller(load_unfused(step), options, group.local_rank)
    records = [each.provider for each in (subject, *subject.earlier.values()) if each.provider]
    for record in records:
        require_same_binaries(group.all_gather(record))
    if records:
        progress.watch(runtime_facts)
    progress.step("making the communicator")
    if options.device == "npu" and operator.communicates:
        progress.connecting()
    for caller in subject.callers():
        caller.connect(group)
    if operator.communicates:
        subject.transport = _transport(subject.caller, options)
    return subject


def _about(step: Operator, note: str) -> str:
    kind = WARNING if note.startswith(WARNING) else ""
    return f"{kind}for {step.name}, {note.removeprefix(kind)}"


def _transport(caller: Caller, options: RunOptions) -> str | None:
    """Collective."""
    if isinstance(caller, DeviceCaller):
        communicator = caller.communicators[0]
    elif options.device == "npu":
        return "hccl"
    elif options.impl != "torch":
        return "gloo"
    else:
        from comm_ops.harness.torch_caller import TorchCaller
        from comm_ops.pytorch.connection import connection_of

        assert isinstance(caller, TorchCaller)
        communicator = connection_of(caller.process_group).communicator()
    return communicator.transport if communicator else None


@dataclass
class _Shared:
    """What the steps of a chain have in common."""

    options: RunOptions
    local_rank: int
    communicators: Communicators = field(default_factory=dict)
    buffers: Buffers = field(default_factory=dict)

    @functools.cached_property
    def device(self) -> Device:
        return open_device(self.options.device, self.options, self.local_rank)


def _options_for(step: Operator, named: Operator, options: RunOptions) -> RunOptions:
    """Beside a Python function, a kernel runs through PyTorch, so that both use one group."""
    if options.impl in BUILTIN_IMPLS or options.impl.endswith(".py"):
        return options
    has_kernel = runs_kernel(step, named, options.impl, options.device)
    return dataclasses.replace(options, impl="torch" if has_kernel else "unfused")


def _load(
    operator: Operator, provider: Provider | None, options: RunOptions, shared: _Shared
) -> Subject:
    if provider is None:
        function = python_function(operator, options.impl)
        caller = _torch_caller(function, options, shared.local_rank)
        ran = "the unfused form" if options.impl == "unfused" else options.impl
        return Subject(caller, notes=[f"ran: {ran}", *_other_kernels(operator, None)])
    notes = [_kernel_note(provider, options), *_other_kernels(operator, options.device)]
    notes += provider.notes
    if options.impl == "torch":
        return _through_torch_ops(operator, provider, options, shared, notes)
    device = shared.device
    return Subject(
        _kernel_caller(operator, provider, options, shared),
        device=device,
        simulator=device.simulator,
        provider=provider.record(),
        notes=notes + device.notes,
    )


def _kernel_caller(
    operator: Operator, provider: Provider, options: RunOptions, shared: _Shared
) -> Caller:
    device, common = shared.device, (shared.communicators, shared.buffers)
    if not operator.direct or options.device != "sim":
        entry = AclnnOperator(device, operator, provider)
        return AclnnCaller(operator, entry, *common, asan=options.asan)
    if isinstance(operator.direct, HostFunction):
        return FunctionCaller(operator, device, provider, *common)
    from comm_ops.harness.torch_op_caller import TorchOpCaller

    return TorchOpCaller(operator, device, provider, *common)


def _through_torch_ops(
    operator: Operator, provider: Provider, options: RunOptions, shared: _Shared, notes: list[str]
) -> Subject:
    from comm_ops.harness.torch_caller import TorchCaller
    from comm_ops.pytorch import api

    on_card = options.device == "npu"
    torch_device = _torch_device(options, shared.local_rank)
    # On a card, torch_npu owns the device. The API makes its own communicators in either case.
    device = None if on_card else shared.device
    api.register(operator)
    api.use_kernel(
        "auto" if on_card else options.device,
        soc=options.soc,
        cores=options.cores,
        vendor=options.vendor_name,
        debug=options.debug or under_debugger(),
    )
    return Subject(
        TorchCaller(api.through_torch_ops(operator), torch_device, options.device),
        simulator=device.simulator if device else None,
        provider=provider.record(),
        notes=notes,
    )


def _torch_caller(function: Callable[..., Any], options: RunOptions, local_rank: int) -> Caller:
    from comm_ops.harness.torch_caller import TorchCaller

    return TorchCaller(function, _torch_device(options, local_rank))


def _torch_device(options: RunOptions, local_rank: int) -> str:
    if options.device != "npu":
        return "cpu"
    limit_hccl_wait(options.timeout)
    try:
        import torch_npu
    except Exception as error:  # It raises plain ones for a CUDA build of torch, or an unfit CANN.
        raise UsageError(
            f"torch tensors on an NPU need torch_npu, which did not import: {error}. "
            "`comm-ops doctor` checks the set-up"
        ) from None
    card = choose_card("npu", options, local_rank)
    torch_npu.npu.set_device(card)
    return f"npu:{card}"


def _kernel_note(provider: Provider, options: RunOptions) -> str:
    kernel = "the CPU kernel" if options.device == "cpu" else "the NPU kernel"
    if options.asan:
        kernel += ", under AddressSanitizer,"
    if options.device == "sim":
        assert options.soc
        cores = SOCS[options.soc].vector_cores(options.cores)
        chip = f"{SOCS[options.soc].models[cores]} ({cores // 2} cube and {cores} vector cores)"
        sanitizer = "on" if options.sanitize else "off"
        kernel = f"the Ascend C kernel on a simulated {chip}, sanitizer {sanitizer},"
    return f"ran: {kernel} from {provider.description}"


def _other_kernels(operator: Operator, device: str | None) -> list[str]:
    kernels = (
        (operator.has_ascendc and device not in ("sim", "npu"), "Ascend C (--device sim or npu)"),
        (bool(operator.direct) and device != "sim", "Ascend C (--device sim)"),
        (operator.has_cpu_kernel and device != "cpu", "the CPU kernel (--device cpu)"),
        (operator.builtin and device != "npu", "CANN's built-in operator (--device npu)"),
    )
    others = [kernel for exists, kernel in kernels if exists]
    return [f"other kernels, not run: {', '.join(others)}"] if others else []
