"""The kernels of `torch.ops.comm_ops.*`, for real and for fake tensors."""

from typing import Any

from comm_ops.declaration import Operator
from comm_ops.pytorch import eager, general
from comm_ops.pytorch.checks import CheckedCall, Outputs, check_options, check_out_like
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.failures import Telling
from comm_ops.pytorch.forms import options_of, other_groups
from comm_ops.pytorch.graph_caches import add_to_cache_keys
from comm_ops.pytorch.groups import PLACE_MARK, member_group, place_of
from comm_ops.pytorch.inductor_order import keep_order_in_inductor
from comm_ops.pytorch.ordering import NOWHERE, running_call
from comm_ops.pytorch.outputs import in_places


def split(operator: Operator, arguments: tuple[Any, ...]) -> tuple[Any, Any, str, int]:
    """Inputs, attributes, group name and place. The dispatcher leaves out trailing defaults."""
    inputs, end = len(operator.inputs), len(operator.inputs) + len(operator.attributes)
    group_name, _, place = (arguments[end] if len(arguments) > end else "").partition(PLACE_MARK)
    return arguments[:inputs], arguments[inputs:end], group_name, int(place or NOWHERE)


def options_in(operator: Operator, arguments: tuple[Any, ...]) -> dict[str, str]:
    """Those that the dispatcher passed. They follow the group's name."""
    values = arguments[len(operator.inputs) + len(operator.attributes) + 1 :]
    options = dict(zip(options_of(operator), values, strict=False)) if values else {}
    check_options(operator, options)
    return options


def real(operator: Operator, *arguments: Any) -> Any:
    options_in(operator, arguments)
    inputs, attributes, group_name, place = split(operator, arguments)
    group = member_group(group_name) if operator.communicates else None
    if place != NOWHERE and all(each is None or each.is_cpu for each in inputs):
        with running_call(connection_of(group), place):
            outputs = eager.run(operator, inputs, attributes, group, None, direct=False)
    else:
        outputs = eager.run(operator, inputs, attributes, group, None, direct=False)
    return outputs[0] if len(outputs) == 1 else outputs


def fake(operator: Operator, *arguments: Any) -> Any:
    add_to_cache_keys(operator)
    keep_order_in_inductor()
    options_in(operator, arguments)
    inputs, attributes, group_name, _ = split(operator, arguments)
    checked = CheckedCall(operator, inputs, attributes, place_of(operator, group_name))
    outputs = in_places(checked.new_outputs(), checked.present)
    return outputs[0] if len(outputs) == 1 else outputs


def check_traced_out(operator: Operator, out: Outputs, results: Outputs, group_name: str) -> None:
    """An error in an operator ends the tracing, and peers can be told of it.

    One in traced Python only breaks the graph, so it comes after the call: too late to reject that,
    and never where no break is allowed.
    """
    if operator.per_rank or _forbids_graph_breaks():
        with Telling(lambda: [connection_of(group_name)], operator):
            check_out_like(operator, out, results)


def _forbids_graph_breaks() -> bool:
    from torch._dynamo.symbolic_convert import tls

    return bool(getattr(getattr(tls, "current_tx", None), "one_graph", False))


def general_real(operator: Operator, *arguments: Any) -> Any:
    count, end = len(operator.inputs), len(operator.inputs) + len(operator.attributes)
    # A schema has no optional list, so an empty one stands for None.
    inputs = [
        None if each.optional and each.count is not None and not value else value
        for each, value in zip(operator.inputs, arguments[:count], strict=True)
    ]
    names = [*arguments[end:], *[""] * (len(operator.groups) + 1)]
    groups = names[: 1 + len(other_groups(operator))]
    return general.call(operator, inputs, arguments[count:end], groups, None)


def general_fake(operator: Operator, *arguments: Any) -> None:
    raise NotImplementedError(
        f"torch.ops.comm_ops.{operator.name} does not support tracing or meta tensors. Under "
        f"torch.compile, call comm_ops.{operator.name}, which runs outside the graph"
    )
