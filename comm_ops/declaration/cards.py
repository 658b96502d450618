"""The communicators that each chip's Hccl server can serve."""

from comm_ops.declaration.limits import Limits, listed_counts
from comm_ops.declaration.operator import Operator

HCCL_SERVER_LIMITS = {
    # Between hosts, this server maps no windows and runs no collective.
    "npu/ascend910b": Limits(ranks=(2, 4, 8), one_host=True),
    "npu/ascend910_93": Limits(ranks=(2, 4, 8, 16, 32)),
    "npu/ascend950": Limits(ranks=(2, 4, 8, 16, 32, 64)),
}
"""The `limits` of an operator that gives the server collectives. The rank counts are those that
CANN documents for its own such operators."""


def undocumented_ranks(operator: Operator, soc: str, ranks: int) -> str | None:
    """A warning if a communicator of this size is not known to work on a card with this chip."""
    if not operator.communicates:
        return None
    keys = ("npu", f"npu/{soc}")
    own = [operator.limits[key].ranks for key in keys if key in operator.limits]
    stated = [each for each in own if each is not None]
    for counts in stated or [HCCL_SERVER_LIMITS[f"npu/{soc}"].ranks or ()]:
        if ranks not in counts:
            source = f"{operator.name} is declared" if stated else "Hccl's server is documented"
            return f"on an {soc} card, {source} for {listed_counts(counts)} ranks, not {ranks}"
    return None
