# For type checkers, which cannot see functions made from declarations. A test keeps the two alike.
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.distributed import ProcessGroup

from comm_ops.pytorch.api import empty as empty
from comm_ops.pytorch.api import load_project as load_project
from comm_ops.pytorch.api import plan as plan
from comm_ops.pytorch.api import use_kernel as use_kernel

__version__: str

def __getattr__(name: str) -> Callable[..., Any]: ...
def abs(x: Tensor, group: ProcessGroup | None = None, out: Tensor | None = None) -> Tensor: ...
def all_gather_add(
    a: Tensor,
    b: Tensor,
    group: ProcessGroup | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def all_gather_matmul(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def allto_all_matmul(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def matmul_all_reduce(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def matmul_all_reduce_add_rms_norm(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    residual: Tensor,
    gamma: Tensor,
    epsilon: float = 1e-06,
    group: ProcessGroup | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def matmul_allto_all(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def matmul_reduce_scatter(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
