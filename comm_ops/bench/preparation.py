"""Loading what a benchmark times, as `comm-ops run` would."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator
from comm_ops.harness.subject import find_kernel, load_subject
from comm_ops.options import RunOptions


@dataclass(frozen=True)
class Loaded:
    operator: Operator
    torch_device: Any
    torch_group: Any
    function: Callable[..., Any] | None
    """That of `--impl FILE.py:FUNC`. None for a kernel."""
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
    caller = load_subject(operator, provider, options, group, progress).caller

    from comm_ops.harness.torch_caller import TorchCaller

    assert isinstance(caller, TorchCaller)
    function, origin = (None, provider.description) if provider else (caller.function, options.impl)
    notes = provider.notes if provider else ()
    return Loaded(operator, caller.device, caller.process_group, function, origin, notes)
