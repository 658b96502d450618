"""The communicators that each chip's Hccl server can serve."""

from comm_ops.declaration.limits import Limits, listed_counts
from comm_ops.declaration.operator import Operator

_DOCUMENTED_RANKS = {
    "ascend910b": (2, 4, 8),
    "ascend910_93": (2, 4, 8, 16, 32),
    "ascend950": (2, 4, 8, 16, 32, 64),
}
HCCL_SERVER_LIMITS = {
    # Between hosts, ascend910b's server maps no windows and runs no collective.
    f"npu/{soc}": Limits(ranks=(1, *counts), one_host=soc == "ascend910b")
    for soc, counts in _DOCUMENTED_RANKS.items()
}
"""The `limits` of an operator that gives the server collectives. The rank counts are those that
CANN documents for its own such operators, and 1, which is all that a host with one card can try."""


def undocumented_ranks(operator: Operator, soc: str, ranks: int) -> str | None:
    """A warning if a communicator of this size is not known to work on a card with this chip."""
    if not operator.communicates:
        return None
    keys = ("npu", f"npu/{soc}")
    own = [operator.limits[key] for key in keys if key in operator.limits]
    usual = HCCL_SERVER_LIMITS[f"npu/{soc}"]
    stated = [each.ranks for each in own if each is not usual and each.ranks is not None]
    for counts in stated or [_DOCUMENTED_RANKS[soc]]:
        if ranks not in counts:
            source = f"{operator.name} is declared" if stated else "Hccl's server is documented"
            return f"on an {soc} card, {source} for {listed_counts(counts)} ranks, not {ranks}"
    return None
