# For type checkers, which cannot see functions made from declarations. A test keeps the two alike.
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.distributed import ProcessGroup
from torch.distributed.device_mesh import DeviceMesh

from comm_ops import nn as nn
from comm_ops.pytorch.api import empty as empty
from comm_ops.pytorch.api import load_project as load_project
from comm_ops.pytorch.api import plan as plan
from comm_ops.pytorch.api import use_kernel as use_kernel

__version__: str

def __getattr__(name: str) -> Callable[..., Any]: ...
def abs(
    x: Tensor, group: ProcessGroup | DeviceMesh | None = None, out: Tensor | None = None
) -> Tensor: ...
def all_gather_add(
    a: Tensor,
    b: Tensor,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def all_gather_matmul(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def allto_allv_grouped_mat_mul(
    gmm_x: Tensor,
    gmm_weight: Tensor,
    mm_x: Tensor | None = None,
    mm_weight: Tensor | None = None,
    send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (),
    trans_gmm_weight: bool = False,
    trans_mm_weight: bool = False,
    permute_out_flag: bool = False,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor | None, Tensor | None] | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]: ...
def allto_all_matmul(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]: ...
def grouped_mat_mul_allto_allv(
    gmm_x: Tensor,
    gmm_weight: Tensor,
    mm_x: Tensor | None = None,
    mm_weight: Tensor | None = None,
    send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (),
    trans_gmm_weight: bool = False,
    trans_mm_weight: bool = False,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor | None] | None = None,
) -> tuple[Tensor, Tensor | None]: ...
def matmul_all_reduce(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: Tensor | None = None,
    *,
    all_reduce_backward: str = "sum",
) -> Tensor: ...
def matmul_all_reduce_add_rms_norm(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    residual: Tensor,
    gamma: Tensor,
    epsilon: float = 1e-06,
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor] | None = None,
    *,
    all_reduce_backward: str = "sum",
) -> tuple[Tensor, Tensor]: ...
def matmul_allto_all(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def matmul_reduce_scatter(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def moe_distribute_combine_v2(
    expand_x: Tensor,
    expert_ids: Tensor,
    assist_info_for_combine: Tensor,
    ep_send_counts: Tensor,
    expert_scales: Tensor,
    tp_send_counts: Tensor | None = None,
    x_active_mask: Tensor | None = None,
    expand_scales: Tensor | None = None,
    shared_expert_x: Tensor | None = None,
    moe_expert_num: int = 0,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    global_bs: int = 0,
    comm_quant_mode: int = 0,
    comm_alg: str = "",
    group: ProcessGroup | DeviceMesh | None = None,
    out: Tensor | None = None,
) -> Tensor: ...
def moe_distribute_dispatch_v2(
    x: Tensor,
    expert_ids: Tensor,
    scales: Tensor | None = None,
    x_active_mask: Tensor | None = None,
    expert_scales: Tensor | None = None,
    moe_expert_num: int = 0,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    quant_mode: int = 0,
    global_bs: int = 0,
    expert_token_nums_type: int = 1,
    comm_alg: str = "",
    group: ProcessGroup | DeviceMesh | None = None,
    out: tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]: ...
def quant_matmul_all_reduce(
    x1: Tensor,
    x2: Tensor,
    dequant_scale: Tensor,
    bias: Tensor | None = None,
    x3: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    group: ProcessGroup | DeviceMesh | None = None,
    out: Tensor | None = None,
    *,
    all_reduce_backward: str = "sum",
) -> Tensor: ...
