"""Which operators a sweep over bytes says something about."""

from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sizes import chosen_dtypes
from comm_ops.declaration import Operator
from comm_ops.errors import UsageError

_NOT_IN_TORCH = ("int4", "float8_e8m0fnu")


def require_timeable(operator: Operator, settings: BenchSettings) -> None:
    if reason := _why_not(operator, settings):
        raise UsageError(
            f"bench does not support {operator.name}, since {reason}. "
            f"`comm-ops run {operator.name}` checks its results"
        )


def _why_not(operator: Operator, settings: BenchSettings) -> str | None:
    if operator.after:
        return f"it runs in a chain after {', '.join(operator.after)}"
    if operator.scenarios or operator.params:
        return "its cases are scenarios, which a sweep over bytes does not describe"
    if not operator.inputs or not operator.outputs:
        return f"it has no {'output' if operator.inputs else 'input'}"
    if not operator.is_basic:
        return "shape strings and one dtype do not describe its call on every rank"
    dtypes = {*chosen_dtypes(operator, settings), *(each.dtype for each in operator.tensors)}
    return next((f"torch cannot hold {each}" for each in _NOT_IN_TORCH if each in dtypes), None)
