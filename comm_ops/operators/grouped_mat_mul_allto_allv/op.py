from comm_ops.declaration import Operator, Output
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.operators import grouped_family as grouped
from comm_ops.operators.grouped_routing import by_global_expert, by_source


def _card_rule(
    A: int, M2: int, K2: int, N2: int, mm_x: int | None, trans_mm_weight: bool
) -> str | None:
    return grouped.card_rule(
        A, M2, K2, N2, local=bool(mm_x), transposed=trans_mm_weight, most_k2=12288
    )


OPERATOR = Operator(
    name="grouped_mat_mul_allto_allv",
    op_type="GroupedMatMulAlltoAllv",
    summary="each expert's rows @ its weight, sent back to the ranks that the rows came from",
    attributes=grouped.attributes(sent=by_source, received=by_global_expert),
    outputs=(Output("y", "A, N", terms="K", aclnn_const=False), grouped.MM_Y),
    aclnn_order=(*grouped.ACLNN_ORDER, "y", "mm_y"),
    scenarios=lambda R: grouped.scenarios(R, {}),
    limits=grouped.chip_limits(_card_rule, grouped.FEW_EXPERTS),
    builtin_gaps=(*grouped.GAPS, Gap(socs=("ascend950",), mistakes=("*_counts_negative",))),
    **grouped.COMMON,
)
