"""PyTorch modules whose weights are split over the ranks of a group."""

import importlib
from typing import TYPE_CHECKING, Any

from comm_ops.nn.experts import StackedExperts
from comm_ops.nn.moe import ExpertParallelMoE, local_experts

if TYPE_CHECKING:
    from comm_ops.nn.linear import ColumnParallelLinear, RowParallelLinear
    from comm_ops.nn.styles import ColwiseParallel, RowwiseParallel

__all__ = [
    "ColumnParallelLinear",
    "ColwiseParallel",
    "ExpertParallelMoE",
    "RowParallelLinear",
    "RowwiseParallel",
    "StackedExperts",
    "local_experts",
]

# These import torch's compiler or DTensor, which take a second or more.
_LOADED_ON_USE = {
    "ColumnParallelLinear": "linear",
    "RowParallelLinear": "linear",
    "ColwiseParallel": "styles",
    "RowwiseParallel": "styles",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
