"""Loading what a benchmark times, as `comm-ops run` would."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import steps_of
from comm_ops.harness.subject import find_earlier_kernels, find_kernel, load_subject
from comm_ops.options import RunOptions


@dataclass(frozen=True)
class Loaded:
    operator: Operator
    torch_device: Any
    torch_group: Any
    functions: dict[str, Callable[..., Any]]
    """By name, the steps that a Python function runs, as with `--impl FILE.py`, and no kernel."""
    origin: str
    notes: tuple[str, ...]
    """Of stale or hidden providers. The caller shows them."""


def load_contender(
    operator: Operator, options: RunOptions, group: Group, progress: Progress
) -> Loaded:
    """Collective. `options` name a real device. For CANN's sake, torch must not be imported yet."""
    if options.impl in ("aclnn", "torch"):
        # Plans belong to the PyTorch API, so that is loaded for both.
        options = dataclasses.replace(options, impl="torch")
    with progress.unhurried("building"):
        provider = find_kernel(operator, options, options.device)
        earlier = find_earlier_kernels(operator, options)
    subject = load_subject(operator, provider, options, group, progress, earlier)

    from comm_ops.harness.torch_caller import TorchCaller

    providers, functions = {**earlier, operator.name: provider}, {}
    for step in steps_of(operator):
        caller = subject.of(step).caller
        assert isinstance(caller, TorchCaller)
        if providers[step.name] is None:
            functions[step.name] = caller.function
    origin = provider.description if provider else options.impl
    notes = tuple(note for each in providers.values() if each for note in each.notes)
    assert isinstance(caller, TorchCaller)
    return Loaded(operator, caller.device, caller.process_group, functions, origin, notes)
