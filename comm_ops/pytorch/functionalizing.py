"""The step of a compilation in which torch gives a call its effect."""

import sys
import traceback
from typing import Any

from torch._subclasses.functional_tensor import PythonFunctionalizeAPI

from comm_ops.pytorch.groups import PLACE_MARK
from comm_ops.pytorch.ordering import current_tracer, tracing_call

_CONTROL_FLOW = frozenset(
    f"torch._higher_order_ops.{name}"
    for name in ("cond", "while_loop", "map", "scan", "associative_scan")
)


def functionalize(mode: Any, overload: Any, types: Any, arguments: Any, keywords: Any) -> Any:
    if _is_in_control_flow():
        # torch cannot pass an effect through such a body, so the call goes without.
        api = PythonFunctionalizeAPI(mode)
        return api.wrap_tensors(overload(*api.unwrap_tensors(arguments), **keywords))
    if overload.namespace == "comm_ops" and (tracer := current_tracer()):
        at = [each.name for each in overload._schema.arguments].index("group_name")
        group_name = arguments[at] if len(arguments) > at else ""
        # The Autograd kernel gives it a place, but inference mode may have skipped that.
        if PLACE_MARK not in group_name:
            with tracing_call(tracer, group_name) as placed_name:
                placed = (*arguments[:at], placed_name, *arguments[at + 1 :])
                return mode.__torch_dispatch__(overload, types, placed, keywords)
    return mode.__torch_dispatch__(overload, types, arguments, keywords)


def _is_in_control_flow() -> bool:
    """torch keeps no other record of being in the body of torch.cond or its kin."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") in _CONTROL_FLOW for frame, _ in frames)
