"""The backward pass of one fused operator is often another. This says when that one can serve."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.api import function_of
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.kernels import choice, kernel_and_soc
from comm_ops.pytorch.resolving import dtype_name
from comm_ops.pytorch.torch_ops import OPERATORS


def counterpart(
    operator: Operator, name: str, rows: Tensor, weight: Tensor, group_name: str, **attributes: Any
) -> Callable[[], Any] | None:
    """A call of the bundled operator `name` for the gradient of `operator`, if it can run here."""
    other = OPERATORS.get(name)
    if other is None or not other.bundled or choice().vendor:
        return None
    kernel, soc = kernel_and_soc(other, rows.device)
    if kernel == "npu":
        if not _fits_on_card(operator, other, rows, weight, group_name, soc):
            return None
        if any(limits.contiguous for limits in other.limits_on(kernel, soc)):
            weight = weight.contiguous()
    elif kernel != "cpu" or not rows.is_cpu:
        return None
    return partial(function_of(name), rows, weight, group=str(group_name), **attributes)


def _fits_on_card(
    operator: Operator,
    other: Operator,
    rows: Tensor,
    weight: Tensor,
    group_name: str,
    soc: str | None,
) -> bool:
    # Ranks with sizes of their own could decide differently.
    if soc is None or other.per_rank:
        return False
    # A release of CANN that has one operator of a pair has the other.
    if not operator.builtin and any(gap.limits for gap in other.builtin_gaps):
        return False
    first, second, *_ = other.inputs
    shapes = {first.name: tuple(rows.shape), second.name: tuple(weight.shape)}
    sizes = other.match_inputs(shapes, member_group(group_name).size())
    return other.excludes("npu", soc, dtype_name(rows), sizes) is None
