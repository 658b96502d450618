"""The sizes, rules, limits and cases that MoE dispatch and combine have in common.

Ranks 0 to Sr-1 hold the shared experts. The others hold L routed experts each, in order.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from comm_ops.declaration import Attribute, FromCommunicator, Group, Input, Limits, Scalar, Scenario
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.declaration.functions import Function
from comm_ops.declaration.shapes import Sizes

MEBIBYTE = 2**20
RANKS_IN_A_SERVER = 8
ROUTINGS = ("uniform", "hot_expert", "starved_rank", "one_rank")
_IN_ONE_SERVER = range(2, RANKS_IN_A_SERVER + 1)
_WHOLE_SERVERS = range(RANKS_IN_A_SERVER, 65, RANKS_IN_A_SERVER)
_FEW_EXPERTS = {"L": (1, 24)}
_A3_ALGORITHMS = ("", "fullmesh_v1", "fullmesh_v2")

EXPERT_IDS = Input("expert_ids", "Bs, K", dtype="int32")
X_ACTIVE_MASK = Input("x_active_mask", "Bs", or_shape="Bs, K", dtype="bool", optional=True)
SCALARS = (
    Scalar("group_ep", FromCommunicator.NAME),
    Scalar("ep_world_size", FromCommunicator.SIZE),
    Scalar("ep_rank_id", FromCommunicator.RANK),
    Scalar("group_tp", FromCommunicator.NAME, group="TP"),
    Scalar("tp_world_size", FromCommunicator.SIZE, group="TP"),
    Scalar("tp_rank_id", FromCommunicator.RANK, group="TP"),
)
EXPERT_ATTRIBUTES = (
    Attribute("moe_expert_num", 0),
    Attribute("expert_shard_type", 0),
    Attribute("shared_expert_num", 1),
    Attribute("shared_expert_rank_num", 0),
)
COMM_ALG = Attribute("comm_alg", "")
GROUP_PARAMETERS = (
    *("group_ep", "ep_world_size", "ep_rank_id", "moe_expert_num"),
    *("group_tp", "tp_world_size", "tp_rank_id"),
    *("expert_shard_type", "shared_expert_num", "shared_expert_rank_num"),
)
"""What follows the inputs in both of CANN's prototypes."""


def expert_scales(*, optional: bool) -> Input:
    return Input("expert_scales", "Bs, K", dtype="float32", optional=optional, values=(0, 1))


def _global_batch(R: int, by_rank: Sequence[Sizes], uneven: bool) -> int:
    return R * max(sizes["Bs"] for sizes in by_rank) if uneven else 0


GLOBAL_BS = Attribute("global_bs", 0, choose=_global_batch)


def capacity(R: int, B: int, K: int, L: int, Sn: int, Sr: int, rank: int) -> int:
    """The most rows that this rank can receive."""
    if rank < Sr:
        return B * math.ceil(R / (Sr // Sn))
    return B * R * min(L, K)


def is_hierarchy_on_a2(R: int, comm_alg: str) -> bool:
    """With no comm_alg, the tiling goes by two variables."""
    links = [os.environ.get(f"HCCL_INTRA_{link}_ENABLE") for link in ("PCIE", "ROCE")]
    return comm_alg == "hierarchy" or (
        not comm_alg and R > RANKS_IN_A_SERVER and links == ["1", "0"]
    )


def _count_length(R: int, E: int, B: int, K: int, L: int, comm_alg: str, soc: str | None) -> int:
    """No more than torch_npu allocates, so that its outputs can be handed on."""
    if soc == "ascend910b" and is_hierarchy_on_a2(R, comm_alg):
        return E + 2 * B * R * K * math.ceil(R / RANKS_IN_A_SERVER)
    return R * L


SIZES: dict[str, Any] = {
    "E": "moe_expert_num",
    "Sr": "shared_expert_rank_num",
    "Sn": lambda shared_expert_num, Sr: shared_expert_num if Sr else 0,
    "B": lambda Bs, R, global_bs: global_bs // R if global_bs else Bs,
    "L": lambda R, E, Sr, rank: 1 if rank < Sr else E // (R - Sr),
    "A": capacity,
    "Counts": _count_length,
}
COMMON: dict[str, Any] = {
    "groups": (Group("EP"), Group("TP", sizes=(0,))),
    "collective": "all_to_all",
    "shape": "Bs, H, K, E",
    "sample": (8, 1024, 2, 8),
    "builtin": True,
    # CANN's documents demand it: the layout of the flags in a window follows from these.
    "fixed_per_communicator": tuple(
        each.name for each in (*EXPERT_ATTRIBUTES, GLOBAL_BS, COMM_ALG)
    ),
}


def broken_rule(
    R: int,
    rank: int,
    Bs: int,
    K: int,
    E: int,
    Sr: int,
    shared_expert_num: int,
    expert_shard_type: int,
    global_bs: int,
    x_active_mask: int | None,
) -> str | None:
    if not 1 <= K <= E:
        return f"top-k must be 1 to moe_expert_num = {E}, not {K}"
    if not 0 <= Sr < R:
        return f"shared_expert_rank_num must be less than the rank count {R}, not {Sr}"
    if E % (R - Sr):
        return f"moe_expert_num = {E} must be a multiple of the {R - Sr} ranks that hold experts"
    if Sr and (shared_expert_num < 1 or Sr % shared_expert_num):
        return f"shared_expert_num = {shared_expert_num} must divide shared_expert_rank_num = {Sr}"
    if not Sr and shared_expert_num not in (0, 1):
        return f"shared_expert_num = {shared_expert_num} needs shared_expert_rank_num above 0"
    if expert_shard_type:
        return f"expert_shard_type must be 0, not {expert_shard_type}"
    if global_bs < 0 or global_bs % R:
        return f"global_bs must be 0, or {R} times the largest batch, not {global_bs}"
    if 0 < global_bs < R * Bs:
        return (
            f"global_bs must be 0, or {R} times the largest batch, not {global_bs}: "
            f"rank {rank} has {Bs} tokens, so token {global_bs // R} has no room"
        )
    if x_active_mask and global_bs > R * Bs:
        return "x_active_mask cannot go with unequal batches"
    return None


def _rounded_up(count: int, step: int) -> int:
    return math.ceil(count / step) * step


def _a2_rule(R: int, Sr: int, comm_alg: str, x_active_mask: int | None) -> str | None:
    if Sr:
        return "ascend910b has no ranks for shared experts"
    if x_active_mask == 2:
        return "ascend910b takes x_active_mask only with one axis"
    if comm_alg == "hierarchy" and R <= RANKS_IN_A_SERVER:
        return "hierarchy needs several servers"
    if x_active_mask and is_hierarchy_on_a2(R, comm_alg):
        return "hierarchy takes no x_active_mask"
    return None


def a2_dispatch_rule(
    R: int,
    Sr: int,
    comm_alg: str,
    x_active_mask: int | None,
    scales: int | None,
    expert_scales: int | None,
) -> str | None:
    if is_hierarchy_on_a2(R, comm_alg) and (scales or not expert_scales):
        return "hierarchy needs expert_scales, and takes no scales"
    return _a2_rule(R, Sr, comm_alg, x_active_mask)


def _a2_window(R: int, B: int, H: int, K: int, E: int, L: int, comm_alg: str) -> int:
    if is_hierarchy_on_a2(R, comm_alg):
        return E * B * (2 * H + 16 * _rounded_up(K, 8)) + 104 * MEBIBYTE
    return 4 * B * R * min(L, K) * H + 4 * MEBIBYTE


def _a3_rule(Bs: int, B: int, comm_alg: str, x_active_mask: int | None) -> str | None:
    if comm_alg == "fullmesh_v2" and (x_active_mask or Bs != B):
        return "fullmesh_v2 takes neither x_active_mask nor unequal batches"
    return None


def _a3_card_rule(Bs: int, B: int, K: int, comm_alg: str, x_active_mask: int | None) -> str | None:
    if comm_alg == "fullmesh_v2" and (Bs > 256 or K > 12):
        return "fullmesh_v2 takes at most 256 tokens and top-12"
    return _a3_rule(Bs, B, comm_alg, x_active_mask)


def _a3_window(R: int, B: int, H: int, K: int, E: int, Sn: int, Sr: int, comm_alg: str) -> int:
    """Two halves, each with what dispatch and then combine send to one rank."""
    row = _rounded_up(2 * H, 32) + 64
    sent = math.ceil(row / (480 if comm_alg == "fullmesh_v2" else 512)) * 512
    return 2 * B * (E // (R - Sr) * R * sent + (K + Sn) * _rounded_up(2 * H, 512))


def _a5_window(R: int, B: int, H: int, K: int, E: int, Sn: int, Sr: int, comm_alg: str) -> int:
    """The flags take the first MiB of the window."""
    return MEBIBYTE + _a3_window(R, B, H, K, E, Sn, Sr, comm_alg)


def chip_limits(
    *,
    absent_on_a2: tuple[str, ...] = (),
    only_on_a2: Mapping[str, tuple[int, ...]] | None = None,
    a2_rule: Function = _a2_rule,
    algorithms_on_a5: tuple[str, ...] = _A3_ALGORITHMS,
) -> dict[str, Limits]:
    """On cards, what CANN 9.0 takes. The simulator also runs other releases of the sources."""
    a2_sizes = {"Bs": (1, 256), "H": (32, 7168), "K": (1, 16), "E": (1, 512)}
    a2 = Limits(
        ranks=(*_IN_ONE_SERVER, *_WHOLE_SERVERS[1:]),
        one_host=_IN_ONE_SERVER,
        sizes=a2_sizes,
        multiples={"H": 32},
        absent=absent_on_a2,
        attributes={"comm_alg": ("", "fullmesh", "hierarchy"), **(only_on_a2 or {})},
        requires=a2_rule,
        window_bytes=_a2_window,
    )
    a3_sizes = {"Bs": (1, 512), "H": (1024, 8192), "K": (1, 16), "Sn": (0, 4)}
    a3 = Limits(
        ranks=range(2, 769),
        sizes={**a3_sizes, "E": (1, 1024), "L*R": (1, 2048)},
        attributes={"comm_alg": _A3_ALGORITHMS},
        requires=_a3_card_rule,
        window_bytes=_a3_window,
    )
    a5 = replace(a3, attributes={"comm_alg": algorithms_on_a5}, window_bytes=_a5_window)
    return {
        "npu/ascend910b": a2,
        "sim/ascend910b": replace(
            a2, ranks=_WHOLE_SERVERS, one_host=False, sizes={**a2_sizes, **_FEW_EXPERTS}
        ),
        "npu/ascend910_93": a3,
        "sim/ascend910_93": replace(a3, requires=_a3_rule),
        "npu/ascend950": a5,
        "sim/ascend950": replace(
            a3, sizes={**a3_sizes, "E": (1, 2048)}, requires=_a3_rule, window_bytes=_a5_window
        ),
    }


def builtin_gaps(
    *, unchecked: tuple[str, ...], unchecked_on_a2: tuple[str, ...]
) -> tuple[Gap, ...]:
    # The older kernels always use BatchWrite, which the server refuses within one host.
    before_9 = Limits(ranks=_WHOLE_SERVERS[1:], sizes=_FEW_EXPERTS)
    return (
        Gap(socs=("ascend910b",), before=(9, 0), limits=before_9),
        Gap(mistakes=unchecked),
        Gap(socs=("ascend910b",), mistakes=unchecked_on_a2),
    )


def any_shape_of(*tensors: str) -> tuple[str, ...]:
    """The patterns for L2's mistakes in the shapes of these tensors."""
    return tuple(f"{name}_{form}" for name in tensors for form in ("axis*", "*_axis"))


def scenarios(R: int) -> Iterator[Scenario]:
    """The cases of dispatch, and of the chain. Those with no dtype run in both."""
    local = max(2, math.ceil(8 / R))
    shape = (8, 1024, 2, local * R)
    half, brain = (partial(Scenario, shape=shape, dtype=each) for each in ("float16", "bfloat16"))
    int8, sums = {"quant_mode": 2}, {"expert_token_nums_type": 0}
    mask = ("x_active_mask",)

    yield Scenario(shape=shape, gate=True)
    yield Scenario(shape=shape, gate=True, attributes=int8, given=("scales", *mask))
    yield Scenario(shape=shape, attributes=int8 | sums)
    yield half(attributes=sums | {"global_bs": 8 * R})
    yield half(params={"routing": "hot_expert"})
    yield brain(params={"routing": "starved_rank"})
    yield half(params={"routing": "one_rank"})
    yield brain(params={"routing": "one_rank"}, attributes=int8, given=("scales",))
    yield brain(given=mask)
    yield half(given=mask, other_shape=mask)
    yield half(uneven=True)
    yield brain(uneven=True, attributes=int8, params={"routing": "hot_expert"})

    for experts, ranks, make, attributes, given in (
        (1, 1, half, {}, ()),
        (1, 1, brain, int8, ("scales", *mask)),
        (2, 2, half, int8 | sums, ("scales",)),
        (1, 2, brain, {}, ()),
        (2, 4, half, {}, ()),
    ):
        shared = {"shared_expert_num": experts, "shared_expert_rank_num": ranks}
        if ranks < R:
            with_shared = (8, 1024, 2, local * (R - ranks))
            yield make(shape=with_shared, attributes=attributes | shared, given=given)
            if (experts, ranks, given) == (1, 1, ()):
                yield brain(shape=with_shared, attributes=shared, given=mask, other_shape=mask)

    yield half(shape=(1, 1024, 1, R))
    yield brain(shape=(37, 1056, 8, _rounded_up(32, R)))
    yield half(shape=(3, 7168, 4, local * R), attributes=int8)
    yield brain(shape=(5, 1024, 16, _rounded_up(16, R)))
    yield half(shape=(5, 1030, 3, local * R))
    yield brain(shape=(7, 96, 3, local * R), attributes=int8)
    yield half(data="nan")
    yield brain(data="wide")
    yield half(sequence="back_to_back")
    yield brain(sequence="overwritten", attributes=int8)
    yield half(layout="offset", data="exact")
    # With one token, a kernel may run on one core, which must then do what the others usually do.
    yield brain(shape=(1, 1024, 1, R), sequence="back_to_back")
    # This mask ends one byte into a block.
    yield brain(shape=(33, 1024, 1, R), given=mask)
    # Some tokens this short are all zeros, and have no scale to divide by.
    yield half(shape=(64, 1, 1, R), attributes=int8, data="subnormal")
    yield brain(idle=True)
    yield half(idle=True, attributes=int8 | sums, given=("scales",))
    yield half(shape=(0, *shape[1:]))
    if R > 1:
        shared = {"shared_expert_num": 1, "shared_expert_rank_num": 1}
        yield half(shape=(8, 1024, 2, local * (R - 1)), idle=True, attributes=shared)
        halves = math.lcm(R // 2, R - R // 2)
        yield brain(shape=(8, 1024, 2, 2 * halves), split="interleaved")
