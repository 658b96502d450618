"""Refusing a case that cannot fit in memory, before anything is allocated for it."""

import resource
from collections.abc import Callable
from pathlib import Path

import psutil

from comm_ops.cases.blocks import blocks_of, element_count
from comm_ops.cases.calls import CALL_COUNTS, Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.hand_over import partly_filled_inputs
from comm_ops.control.group import Group
from comm_ops.control.network import host_identity
from comm_ops.declaration import Operator
from comm_ops.declaration.resolved import TensorSpec
from comm_ops.errors import UsageError

LONGEST_AXIS = 2**40
# The golden, its bounds and their temporaries, in float64.
BYTES_PER_BLOCK_ELEMENT = 32
# Files that give a control group's limit and use: version 2, then version 1.
_CONTROL_GROUPS = (
    ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    (
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)


def require_host_memory(operator: Operator, cases: list[Case], device: str, group: Group) -> None:
    """Collective, so that all ranks refuse together and with one message."""
    for text in host_shortages(operator, cases, device, group).values():
        raise UsageError(text)


def host_shortages(
    operator: Operator, cases: list[Case], device: str, group: Group
) -> dict[str, str]:
    """Collective. By id, why a case does not fit."""
    hosts = group.all_gather([host_identity(), available_memory(), _address_space_left()])
    shortages: dict[str, str] = {}
    for case in cases:
        # The host holds a copy of each tensor, and the tensor itself unless a card does.
        each = _held_bytes(operator, case, group.size, _filled_bytes)
        each += 0 if device == "npu" else tensor_bytes(operator, case, group.size)
        if each <= max(free for _, free, _ in hosts) and max(case.shape, default=0) <= LONGEST_AXIS:
            each += _checking_bytes(operator, case, group.size)
        # Only an empty tensor fits with such an axis.
        if max(case.shape, default=0) > LONGEST_AXIS:
            shortages[case.id] = f"case {case.id}: no axis may be longer than {LONGEST_AXIS}"
        for host in dict.fromkeys(name for name, _, _ in hosts):
            ranks = [(free, space) for name, free, space in hosts if name == host]
            free = min(min(free, space * len(ranks)) for free, space in ranks)
            if each * len(ranks) > free:
                shortages[case.id] = (
                    f"case {case.id} does not fit in memory: it needs "
                    f"{format_bytes(each * len(ranks))} for {len(ranks)} rank(s) on one host, "
                    f"and {format_bytes(free)} is available. {_remedy(operator, case)}"
                )
                break
    return shortages


def card_shortage(operator: Operator, case: Case, free: int, world_size: int) -> str | None:
    if (needed := tensor_bytes(operator, case, world_size)) <= free:
        return None
    return (
        f"case {case.id} does not fit in a card's memory: it needs "
        f"{format_bytes(needed)}, and {format_bytes(free)} is available"
    )


def _remedy(operator: Operator, case: Case) -> str:
    if not case.edge:
        return "Use a smaller shape or fewer ranks"
    return "Use fewer ranks" if operator.separable else "Use fewer ranks, or declare separable="


def tensor_bytes(operator: Operator, case: Case, world_size: int) -> int:
    """Of one rank's tensors, for all the calls that are held at once."""
    return _held_bytes(operator, case, world_size, _device_bytes)


def _held_bytes(
    operator: Operator, case: Case, world_size: int, of_call: Callable[[Call, int], int]
) -> int:
    members = max(case.groups(world_size), key=len)
    call = calls_of(operator, case, members)[0]
    held = {"delayed": len(members) + 1, "in_a_row": 1, "resized": 1, "wrapping": 1}
    return (held.get(case.sequence) or CALL_COUNTS[case.sequence]) * max(
        of_call(call, rank) for rank in call.distinct_ranks
    )


def _device_bytes(call: Call, rank: int) -> int:
    """An input that is taken from a partly filled output has that output's memory."""
    return sum(
        spec.nbytes
        for step in call.steps
        for name, spec in step.on(rank).tensors.items()
        if name not in partly_filled_inputs(step, rank)
    )


def _filled_bytes(call: Call, rank: int) -> int:
    return sum(spec.nbytes for step in call.steps for spec in _filled_tensors(step, rank))


def _filled_tensors(step: Call, rank: int) -> list[TensorSpec]:
    """Only the data decides how much of the others is copied and checked, and it may be nothing."""
    resolved = step.on(rank)
    partly = {*partly_filled_inputs(step, rank)}
    partly |= {output.name for output in resolved.outputs if output.partly_filled}
    return [spec for name, spec in resolved.tensors.items() if name not in partly]


def available_memory() -> int:
    """What the host has free, or what a container's limit leaves if that is less."""
    free = psutil.virtual_memory().available
    for folder, limit, usage, reclaimable in _CONTROL_GROUPS:
        try:
            most, used = (int((Path(folder) / name).read_text()) for name in (limit, usage))
            facts = dict(map(str.split, (Path(folder) / "memory.stat").read_text().splitlines()))
            free = min(free, most - used + int(facts.get(reclaimable, 0)))
        except (OSError, ValueError):
            continue  # No such control group, or its limit is "max".
    return max(free, 0)


def format_bytes(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{count / 1024**power:.1f} {units[power]}"


def _checking_bytes(operator: Operator, case: Case, world_size: int) -> int:
    call = calls_of(operator, case, max(case.groups(world_size), key=len))[0]
    if operator.separable:
        block = next(blocks_of(operator, call.sizes))
        return BYTES_PER_BLOCK_ELEMENT * element_count(operator, block.sizes)
    tensors = (_filled_tensors(step, rank) for step in call.steps for rank in call.distinct_ranks)
    elements = max(sum(spec.elements for spec in each) for each in tensors)
    return BYTES_PER_BLOCK_ELEMENT * elements


def _address_space_left() -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return 2**63
    return max(0, limit - psutil.Process().memory_info().vms)
