"""What a run lets through, but a card with its chip may refuse."""

from collections.abc import Iterator, Sequence

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.selection import runs_kernel
from comm_ops.declaration import Operator
from comm_ops.declaration.cards import undocumented_ranks
from comm_ops.declaration.chains import steps_of
from comm_ops.options import RunOptions
from comm_ops.results import WARNING


def card_warnings(
    operator: Operator, cases: Sequence[Case], options: RunOptions, ranks: int
) -> list[str]:
    """Notes for the summary. Subgroups are the harness's choice, so they give none."""
    device, soc = options.device, options.soc
    if device == "cpu" or soc is None:
        return []
    by_layout = {tuple(c.group_sizes.items()): c for c in cases if c.split == "whole"}
    kernels = [s for s in steps_of(operator) if runs_kernel(s, operator, options.impl, device)]
    texts: list[str] = []
    for case in by_layout.values():
        for step in calls_of(operator, case, tuple(range(ranks)), soc=soc)[0].steps:
            if step.operator in kernels:
                texts += _of_step(step, soc)
    return [f"{WARNING}{text}" for text in dict.fromkeys(texts)]


def _of_step(step: Call, soc: str) -> Iterator[str]:
    if text := undocumented_ranks(step.operator, soc, len(step.members)):
        yield text
    groups = [name for name, parts in step.group_parts().items() if parts]
    if soc == "ascend910b" and len(groups) > 1:
        yield (
            f"an ascend910b card's Hccl server takes one communicator, but {step.operator.name} "
            f"uses {' and '.join(groups)}: leave the second empty there, or use --soc ascend910_93"
        )
