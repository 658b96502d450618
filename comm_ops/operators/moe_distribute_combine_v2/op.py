from collections.abc import Iterator

from comm_ops.declaration import Attribute, Input, Operator, Output, Scalar, Scenario
from comm_ops.operators import moe_family as moe

_UNUSED_TENSORS = ("activation_scale", "weight_scale", "group_list")


def _broken_rule(Sr: int, comm_quant_mode: int, shared_expert_x: int | None) -> str | None:
    if comm_quant_mode not in (0, 2):
        return f"comm_quant_mode must be 0 or 2, not {comm_quant_mode}"
    return "shared_expert_x cannot go with shared expert ranks" if shared_expert_x and Sr else None


def _scenarios(R: int) -> Iterator[Scenario]:
    usual = list(moe.scenarios(R))
    yield from usual
    yield Scenario(shape=usual[0].shape, dtype="float16", given=("shared_expert_x",))
    yield Scenario(
        shape=usual[0].shape, dtype="bfloat16", given=("shared_expert_x", "x_active_mask")
    )
    yield Scenario(shape=usual[0].shape, dtype="float16", attributes={"comm_quant_mode": 2})


def _handed(name: str, shape: str, dtype: str | None, source: str, optional: bool = False) -> Input:
    return Input(name, shape, dtype=dtype, optional=optional, longer=True, taken_from=source)


OPERATOR = Operator(
    name="moe_distribute_combine_v2",
    summary="brings the experts' rows back, and sums each token's with its weights",
    after=("moe_distribute_dispatch_v2",),
    inputs=(
        _handed("expand_x", "A, H", None, "expand_x"),
        moe.EXPERT_IDS,
        _handed("assist_info_for_combine", "128*A", "int32", "assist_info_for_combine"),
        _handed("ep_send_counts", "Counts", "int32", "ep_recv_counts"),
        moe.expert_scales(optional=False),
        _handed("tp_send_counts", "TP", "int32", "tp_recv_counts", optional=True),
        moe.X_ACTIVE_MASK,
        _handed("expand_scales", "A", "float32", "expand_scales", optional=True),
        Input("shared_expert_x", "Bs, H", optional=True),
    ),
    attributes=(
        *moe.EXPERT_ATTRIBUTES,
        moe.GLOBAL_BS,
        Attribute("comm_quant_mode", 0),
        moe.COMM_ALG,
    ),
    scalars=(
        *moe.SCALARS,
        *(Scalar(name, None, tensor=True) for name in _UNUSED_TENSORS),
        Scalar("out_dtype", 0),
        Scalar("group_list_type", 0),
    ),
    outputs=(Output("x_out", "Bs, H", aclnn=("xOut", "x"), terms="Terms", aclnn_const=False),),
    aclnn_order=(
        *("expand_x", "expert_ids", "assist_info_for_combine", "ep_send_counts", "expert_scales"),
        *("tp_send_counts", "x_active_mask", *_UNUSED_TENSORS, "expand_scales", "shared_expert_x"),
        *moe.GROUP_PARAMETERS,
        *("global_bs", "out_dtype", "comm_quant_mode", "group_list_type", "comm_alg", "x_out"),
    ),
    dtypes=("float16", "bfloat16"),
    sizes={**moe.SIZES, "Terms": lambda K, Sn: K + Sn + 1},
    per_rank=("Bs", "x_active_mask", "shared_expert_x"),
    requires=(moe.broken_rule, _broken_rule),
    scenarios=_scenarios,
    limits=moe.chip_limits(
        absent_on_a2=("shared_expert_x",),
        only_on_a2={"comm_quant_mode": (0,)},
        algorithms_on_a5=("",),
    ),
    builtin_gaps=moe.builtin_gaps(
        unchecked=(
            *("expand_x_axis0_shorter", "ep_send_counts_axis0_shorter"),
            *("out_dtype_negative", "group_list_type_negative"),
            *moe.any_shape_of("tp_send_counts", "expand_scales"),
        ),
        unchecked_on_a2=(
            "expert_ids_axis*",
            *moe.any_shape_of("assist_info_for_combine", "ep_send_counts"),
            *moe.any_shape_of("expert_scales", "x_out"),
        ),
    ),
    **moe.COMMON,
)
