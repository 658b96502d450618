"""How the CPU kernels of this process run their passes. No setting here changes a result."""

import json
from typing import Any

from comm_ops.devices.runtime import load_runtime
from comm_ops.errors import UsageError


def instruction_sets() -> tuple[str, ...]:
    """Those that this processor runs, widest first."""
    return tuple(load_runtime().commOpsInstructionSets().decode().split(", "))


def instruction_set() -> str:
    """The one in use."""
    runtime = load_runtime()
    name: bytes | None = runtime.commOpsInstructionSet()
    if name is None:
        raise UsageError(runtime.recent_error())
    return name.decode()


def use_instruction_set(name: str | None) -> None:
    """For later calls, those of existing plans too. None undoes it."""
    runtime = load_runtime()
    if runtime.commOpsSetInstructionSet(None if name is None else name.encode()):
        raise UsageError(runtime.recent_error())


def variants() -> tuple[str, ...]:
    """The ways in which a pass can go through memory. Each pass has some of them."""
    return tuple(load_runtime().commOpsPassVariants().decode().split(", "))


def force_variant(name: str | None) -> None:
    """Passes of any size then run it, or "cached" if they lack it. None undoes it."""
    runtime = load_runtime()
    if runtime.commOpsForcePassVariant(None if name is None else name.encode()):
        raise UsageError(runtime.recent_error())


def choices() -> list[dict[str, Any]]:
    """What this thread's large passes have chosen, one for each placement, the latest used first.

    Each has the pass's `name`, the `bytes` that a call of it reads and writes, its `threads`, the
    `variant`, and how many `rounds` of trials are over.
    """
    found: list[dict[str, Any]] = json.loads(load_runtime().commOpsPassChoices())["choices"]
    return found


def forget_choices() -> None:
    load_runtime().commOpsForgetPassChoices()


def threads() -> int:
    """How many a large pass would get now."""
    return int(load_runtime().commOpsPassThreads())
