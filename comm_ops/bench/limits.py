"""Which operators a benchmark can call again and again on the same torch tensors."""

from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sizes import chosen_dtypes
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import steps_of
from comm_ops.errors import UsageError

_NOT_IN_TORCH = ("int4", "float8_e8m0fnu")


def require_timeable(operator: Operator, settings: BenchSettings) -> None:
    if settings.only and not operator.after:
        raise UsageError(f"--only picks a part of a chain, but nothing runs before {operator.name}")
    dtypes = chosen_dtypes(operator, settings)
    for step in steps_of(operator):
        if reason := _why_not(step, "it" if step is operator else step.name, dtypes):
            raise UsageError(
                f"bench does not support {operator.name}, since {reason}. "
                f"`comm-ops run {operator.name}` checks its results"
            )


def _why_not(step: Operator, it: str, dtypes: tuple[str, ...]) -> str | None:
    if not step.inputs or not step.outputs:
        return f"{it} has no {'output' if step.inputs else 'input'}"
    if any(each.count for each in step.tensors):
        return f"{it} takes a list of tensors"
    if any(each.overwrites for each in step.outputs):
        return f"{it} writes in place, so each call would have other inputs"
    if any(any(group.sizes) for group in step.groups[1:]):
        return f"{it} has several groups"
    # A case takes the first row of dtypes that suits it.
    rows = (next((row for row in step.rows if row.dtype == dtype), None) for dtype in dtypes)
    used = {each for row in rows if row for each in row.tensors.values()}
    return next((f"torch cannot hold {each}" for each in _NOT_IN_TORCH if each in used), None)
