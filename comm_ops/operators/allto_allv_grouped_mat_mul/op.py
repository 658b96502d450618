from comm_ops.declaration import Attribute, Operator, Output
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.operators import grouped_family as grouped
from comm_ops.operators.grouped_routing import by_global_expert, by_source


def _card_rule(
    S: int, M2: int, K2: int, N2: int, mm_x: int | None, trans_mm_weight: bool
) -> str | None:
    if M2 and S % M2:
        return f"the {S} rows of gmm_x must be a multiple of the {M2} of mm_x"
    # The document allows a K2 of 12288, but the tiling of 9.0 does not.
    return grouped.card_rule(
        S, M2, K2, N2, local=bool(mm_x), transposed=trans_mm_weight, most_k2=12287
    )


OPERATOR = Operator(
    name="allto_allv_grouped_mat_mul",
    op_type="AlltoAllvGroupedMatMul",
    summary="sends rows to the ranks of their experts; gmm_y = each expert's rows @ its weight",
    attributes=(
        *grouped.attributes(sent=by_global_expert, received=by_source),
        Attribute("permute_out_flag", False),
    ),
    outputs=(
        Output("gmm_y", "A, N", terms="K", aclnn_const=False),
        grouped.MM_Y,
        Output(
            "permute_out",
            "A, K",
            moved=True,
            optional=True,
            only_if=lambda permute_out_flag: permute_out_flag,
            aclnn=("permuteOutOptional",),
            aclnn_const=False,
        ),
    ),
    aclnn_order=(*grouped.ACLNN_ORDER, "permute_out_flag", "gmm_y", "mm_y", "permute_out"),
    scenarios=lambda R: grouped.scenarios(R, {"permute_out_flag": True}),
    limits=grouped.chip_limits(_card_rule, {"L": (1, 48), "R*L": (1, 384)}),
    builtin_gaps=(*grouped.GAPS, Gap(mistakes=("gmm_y_axis1_*", "mm_y_axis1_*"))),
    **grouped.COMMON,
)
