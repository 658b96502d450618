from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import require_same_call
from comm_ops.pytorch.moe_any_order import dispatch_gradient
from comm_ops.pytorch.moe_gradient import Pair, Routing, refuse_quantised


def gradient(
    operator: Operator,
    expert_ids: Tensor,
    x_active_mask: Tensor | None,
    assist_info_for_combine: Tensor,
    ep_recv_counts: Tensor,
    tp_recv_counts: Tensor,
    d_expand_x: Tensor,
    moe_expert_num: int,
    shared_expert_num: int,
    shared_expert_rank_num: int,
    quant_mode: int,
    global_bs: int,
    comm_alg: str,
    group_name: str,
) -> Tensor:
    """A token's gradient is the sum over its copies, which is combine with weights of one."""
    refuse_quantised(operator, "quant_mode", quant_mode)
    tensors = (expert_ids, x_active_mask, (assist_info_for_combine, ep_recv_counts, tp_recv_counts))
    experts = (moe_expert_num, shared_expert_num, shared_expert_rank_num)
    pair = Pair(operator, Routing(*tensors, *experts, global_bs, comm_alg, group_name))
    if expert_ids.is_cpu:
        require_same_call(group_name)
    return pair.combine(d_expand_x) if pair.is_ours else dispatch_gradient(pair, d_expand_x)
