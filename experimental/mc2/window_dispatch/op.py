import math

from comm_ops.declaration import Group, Limits, find_operator
from comm_ops.declaration.fused_helpers import FUSED_HELPERS

_SHIPPED = find_operator("moe_distribute_dispatch_v2")


def _window_bytes(R: int, B: int, H: int, K: int, E: int, Sr: int, quant_mode: int) -> int:
    """The flags, and a mailbox for each rank: counts, then rows with their labels."""
    local = E // (R - Sr)
    slot = 64 + 32 * math.ceil(H * (1 if quant_mode else 2) / 32)
    return 4096 + R * (32 * math.ceil(local / 8) + B * min(local, K) * slot)


_LIMITS = Limits(
    ranks=range(1, 33),
    sizes={
        "Bs": (1, 512),
        "B": (1, 512),
        "H": (1, 8192),
        "K": (1, 16),
        "E": (1, 1024),
        "Sn": (0, 4),
        "L*R": (1, 2048),
    },
    attributes={"comm_alg": ("",)},
    window_bytes=_window_bytes,
    exact=True,
)

# The kernels use the server's windows, but none of its collectives.
_ON_CARDS = {
    "npu/ascend910b": Limits(ranks=(2, 4, 8), one_host=True, exact=True),
    "npu/ascend910_93": Limits(ranks=range(2, 33), exact=True),
    "npu/ascend950": Limits(unsupported="Hccl gives a kernel no peer windows on ascend950"),
}

OPERATOR = _SHIPPED.variant(
    "window_dispatch",
    summary="MoE dispatch in Ascend C: each rank writes its tokens into its peers' windows",
    # There is no tensor-parallel group, and ep_recv_counts has one length on every chip.
    groups=(Group("EP"),),
    scalars=tuple(each for each in _SHIPPED.scalars if each.group != "TP"),
    sizes={**_SHIPPED.sizes, "TP": lambda: 0, "Counts": lambda R, L: R * L},
    limits={"all": _LIMITS, **_ON_CARDS},
    fixed_per_communicator=(),
    include_dirs=("../window_common", FUSED_HELPERS),
)
