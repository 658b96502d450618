from functools import partial

from comm_ops.declaration import Attribute, Input, Operator, Output
from comm_ops.operators import moe_family as moe

_output = partial(Output, aclnn_const=False)


def _broken_rule(quant_mode: int, expert_token_nums_type: int, scales: int | None) -> str | None:
    if quant_mode not in (0, 2):
        return f"quant_mode must be 0 or 2, not {quant_mode}"
    if expert_token_nums_type not in (0, 1):
        return f"expert_token_nums_type must be 0 or 1, not {expert_token_nums_type}"
    return "scales needs quant_mode 2" if scales and not quant_mode else None


OPERATOR = Operator(
    name="moe_distribute_dispatch_v2",
    summary="sends each token to the ranks of its top-k experts, as it is or in int8",
    inputs=(
        Input("x", "Bs, H"),
        moe.EXPERT_IDS,
        Input("scales", "Scaled, H", dtype="float32", optional=True),
        moe.X_ACTIVE_MASK,
        moe.expert_scales(optional=True),
    ),
    attributes=(
        *moe.EXPERT_ATTRIBUTES,
        Attribute("quant_mode", 0),
        moe.GLOBAL_BS,
        Attribute("expert_token_nums_type", 1),
        moe.COMM_ALG,
    ),
    scalars=moe.SCALARS,
    outputs=(
        _output(
            "expand_x",
            "A, H",
            longer=True,
            partly_filled=True,
            moved=lambda quant_mode: quant_mode == 0,
        ),
        _output("dynamic_scales", "A", dtype="float32", longer=True),
        _output("assist_info_for_combine", "128*A", dtype="int32", longer=True, opaque=True),
        _output("expert_token_nums", "L", dtype="int64", moved=True),
        _output(
            "ep_recv_counts",
            "Counts",
            aclnn=("epRecvCountsOut", "epRecvCount"),
            dtype="int32",
            longer=True,
            opaque=True,
        ),
        _output(
            "tp_recv_counts",
            "TP",
            aclnn=("tpRecvCountsOut", "tpRecvCount"),
            dtype="int32",
            longer=True,
            opaque=True,
        ),
        _output("expand_scales", "A", dtype="float32", longer=True, opaque=True),
    ),
    aclnn_order=(
        *("x", "expert_ids", "scales", "x_active_mask", "expert_scales"),
        *moe.GROUP_PARAMETERS,
        *("quant_mode", "global_bs", "expert_token_nums_type", "comm_alg"),
        *("expand_x", "dynamic_scales", "assist_info_for_combine", "expert_token_nums"),
        *("ep_recv_counts", "tp_recv_counts", "expand_scales"),
    ),
    dtype_rows=(
        {"x": "float16", "quant_mode": 0},
        {"x": "float16", "expand_x": "int8", "quant_mode": 2},
        {"x": "bfloat16", "quant_mode": 0},
        {"x": "bfloat16", "expand_x": "int8", "quant_mode": 2},
    ),
    sizes={**moe.SIZES, "Scaled": lambda Sn, E: Sn + E},
    per_rank=("Bs", "x_active_mask"),
    requires=(moe.broken_rule, _broken_rule),
    params={"routing": moe.ROUTINGS},
    scenarios=moe.scenarios,
    limits=moe.chip_limits(a2_rule=moe.a2_dispatch_rule),
    builtin_gaps=moe.builtin_gaps(
        unchecked=(
            "expand_x_axis0_shorter",
            "assist_info_for_combine_axis0_shorter",
            *moe.any_shape_of("dynamic_scales", "expand_scales"),
        ),
        unchecked_on_a2=(
            *("x_axis0_*", "expert_ids_axis0_*"),
            *moe.any_shape_of("expand_x", "assist_info_for_combine", "expert_token_nums"),
            *moe.any_shape_of("ep_recv_counts", "tp_recv_counts"),
        ),
    ),
    **moe.COMMON,
)
