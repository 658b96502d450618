"""Makes inductor keep calls that have an effect in their order.

torch 2.13 notes what each must wait for under the name of its buffer, but the scheduler asks under
the name of its operation. So it finds nothing, and reorders the calls where that saves memory.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch


def keep_order_in_inductor() -> None:
    """Called as a call is traced. If inductor is the backend, it has been imported by then."""
    if lowering := sys.modules.get("torch._inductor.lowering"):
        _mend(lowering)


@functools.cache
def _mend(lowering: ModuleType) -> None:
    with_effects = torch.ops.higher_order.with_effects
    if original := lowering.lowerings.get(with_effects):
        lowering.lowerings[with_effects] = _under_both_names(original, lowering)


def _under_both_names(original: Callable[..., Any], lowering: ModuleType) -> Callable[..., Any]:
    @functools.wraps(original)
    def lower(*arguments: Any, **keywords: Any) -> Any:
        graph = lowering.V.graph
        start = len(graph.operations)
        result = original(*arguments, **keywords)
        # Older releases keep the order in another way.
        if awaited := getattr(graph, "additional_star_deps", None):
            for each in graph.operations[start:]:
                if isinstance(each, lowering.ir.FallbackKernel):
                    awaited[each.get_operation_name()].update(awaited[each.get_name()])
        return result

    return lower
