"""When a refusal, or the lack of one, is no fault of the operator.

Declared limits tell cases to skip. Unless they are `exact`, they may be wider or narrower than what
the kernel takes, and a call that stage one turns down does no harm.
"""

from dataclasses import dataclass

from comm_ops.cases.case import PAST_OFFSET, Case
from comm_ops.cases.mistake import Mistake
from comm_ops.declaration import Operator
from comm_ops.options import RunOptions


@dataclass(frozen=True)
class Leniency:
    kind: str
    """That of the Problem which makes the case skip, and not fail."""
    reason: str
    warns: bool = False


def limits_are_exact(operator: Operator, options: RunOptions) -> bool:
    stated = operator.limits_on(options.device, options.soc)
    return bool(stated) and all(limits.exact for limits in stated)


def leniency_for(
    operator: Operator, case: Case, mistake: Mistake | None, options: RunOptions
) -> Leniency | None:
    exact = limits_are_exact(operator, options)
    # The checks of a CPU kernel are generated from the declaration.
    generated = options.device == "cpu"
    if case.edge.startswith(PAST_OFFSET):
        return Leniency("refused", "the operator refuses a call this large")
    if case.edge and not exact:
        return Leniency("refused", "the operator refuses a call that op.py allows", warns=True)
    if case.is_past_a_limit and not (exact or generated):
        reason = "stage one accepts a call outside the declared limits, which are not exact=True"
        return Leniency("accepted", reason)
    if mistake and mistake.is_consistent and not generated:
        reason = "stage one believes a rank count that fits the shapes, and does not ask the group"
        return Leniency("accepted", reason)
    return None
