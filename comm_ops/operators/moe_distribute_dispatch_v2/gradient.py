import torch
from torch import Tensor

import comm_ops
from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import require_same_call
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.moe_gradient import refuse_quantised, require_own_pair


def gradient(
    operator: Operator,
    expert_ids: Tensor,
    x_active_mask: Tensor | None,
    assist_info_for_combine: Tensor,
    ep_recv_counts: Tensor,
    d_expand_x: Tensor,
    moe_expert_num: int,
    shared_expert_num: int,
    shared_expert_rank_num: int,
    quant_mode: int,
    global_bs: int,
    group_name: str,
) -> Tensor:
    """A token's gradient is the sum over its copies, which is combine with weights of one."""
    refuse_quantised(operator, "quant_mode", quant_mode)
    require_own_pair(operator, expert_ids.device)
    require_same_call(group_name)
    return comm_ops.moe_distribute_combine_v2(
        d_expand_x,
        expert_ids,
        assist_info_for_combine,
        ep_recv_counts,
        torch.ones_like(expert_ids, dtype=torch.float32),
        x_active_mask=x_active_mask,
        moe_expert_num=moe_expert_num,
        shared_expert_num=shared_expert_num,
        shared_expert_rank_num=shared_expert_rank_num,
        global_bs=global_bs,
        group=member_group(group_name),
    )
