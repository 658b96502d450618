"""How the CPU kernels of this process run their passes. No setting here changes a result."""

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
    """For later calls, those of existing plans too. None goes back to the default."""
    runtime = load_runtime()
    if runtime.commOpsSetInstructionSet(None if name is None else name.encode()):
        raise UsageError(runtime.recent_error())
