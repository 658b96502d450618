import dataclasses
import math

from comm_ops.declaration import find_operator

_SHIPPED = find_operator("moe_distribute_combine_v2")
_DISPATCH = find_operator("window_dispatch")


def _window_bytes(B: int, H: int, K: int, Sn: int) -> int:
    """The flags, and a row for each expert of each token."""
    return 4096 + B * (K + Sn) * 32 * math.ceil(2 * H / 32)


_LIMITS = dataclasses.replace(
    _DISPATCH.limits["all"],
    attributes={"comm_alg": ("",), "comm_quant_mode": (0,)},
    window_bytes=_window_bytes,
)

OPERATOR = _SHIPPED.variant(
    "window_combine",
    summary="MoE combine in Ascend C: the experts' rows return through the peers' windows",
    after=("window_dispatch",),
    groups=_DISPATCH.groups,
    scalars=_DISPATCH.scalars,
    sizes={**_SHIPPED.sizes, **{name: _DISPATCH.sizes[name] for name in ("TP", "Counts")}},
    limits={**_DISPATCH.limits, "all": _LIMITS},
    fixed_per_communicator=(),
    include_dirs=_DISPATCH.include_dirs,
)
