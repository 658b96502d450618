"""The parameters, rules, limits and cases that the two grouped operators have in common.

Each rank holds L experts. It sends the S rows of gmm_x, or their products, and A rows arrive.
Both lists of counts are indexed by peer, and then by local expert of the rank that holds it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from comm_ops.declaration import (
    GROUP,
    Attribute,
    FromCommunicator,
    Input,
    Limits,
    Output,
    Scalar,
    Scenario,
)
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.declaration.functions import Function
from comm_ops.operators.grouped_routing import ROUTINGS
from comm_ops.operators.matmul_family import HALF_DTYPES

SAMPLE = (96, 256, 128, 4)
MOST_ROWS = 52_428_799
MOST_COLUMNS = 65_535
FEW_EXPERTS = {"L": (1, 32), "R*L": (1, 256)}

MM_Y = Output(
    "mm_y",
    "M2, N2",
    terms="K2",
    optional=True,
    only_if=lambda mm_x: mm_x is not None,
    aclnn=("mmYOptional",),
    aclnn_const=False,
)
ACLNN_ORDER = (
    *("gmm_x", "gmm_weight", "send_counts_tensor", "recv_counts_tensor", "mm_x", "mm_weight"),
    *("group", "ep_world_size", "send_counts", "recv_counts"),
    *("trans_gmm_weight", "trans_mm_weight"),
)


def attributes(*, sent: Function, received: Function) -> tuple[Attribute, ...]:
    return (
        Attribute("send_counts", (), choose=sent),
        Attribute("recv_counts", (), choose=received),
        Attribute("trans_gmm_weight", False, transposes="gmm_weight"),
        Attribute("trans_mm_weight", False, transposes="mm_weight"),
    )


def _broken_rule(
    R: int,
    L: int,
    S: int,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    mm_x: int | None,
    mm_weight: int | None,
    rank: int,
) -> str | None:
    if (mm_x is None) != (mm_weight is None):
        return "mm_x and mm_weight must be given together"
    for name, counts in (("send_counts", send_counts), ("recv_counts", recv_counts)):
        if len(counts) != R * L:
            return (
                f"{name} of rank {rank} has {len(counts)} counts, but must have one for each of "
                f"{R} ranks times {L} experts"
            )
        for index, count in enumerate(counts):
            if count < 0:
                return (
                    f"{name}[{index}] of rank {rank}, for rank {index // L} and local expert "
                    f"{index % L}, is {count}, but no count may be negative"
                )
    if sum(send_counts) != S:
        return (
            f"send_counts of rank {rank} add up to {sum(send_counts)}, but must add up to the "
            f"{S} rows of gmm_x"
        )
    return None


def _mistakes(
    L: int,
    S: int,
    K: int,
    N: int,
    send_counts: Sequence[int],
    recv_counts: Sequence[int],
    mm_x: int | None,
) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {
        "gmm_x_axis0_longer": {"gmm_x": (S + 1, K)},
        "gmm_weight_axis0_longer": {"gmm_weight": (L + 1, K, N)},
    }
    if S > 1:
        found["gmm_x_axis0_shorter"] = {"gmm_x": (S - 1, K)}
    for name, counts in (("send_counts", send_counts), ("recv_counts", recv_counts)):
        found[f"{name}_longer"] = {name: (*counts, 0)}
        if counts:
            found[f"{name}_sum_higher"] = {name: (counts[0] + 1, *counts[1:])}
        # These keep the sum.
        if len(counts) > 1:
            first, second, *rest = counts
            found[f"{name}_shorter"] = {name: (first + second, *rest)}
            found[f"{name}_negative"] = {name: (-1, first + second + 1, *rest)}
    for name in ("mm_x", "mm_weight", "mm_y") if mm_x else ():
        found[f"{name}_null"] = {name: None}
    return found


COMMON: dict[str, Any] = {
    "inputs": (
        Input("gmm_x", "S, K"),
        Input("gmm_weight", "L, K, N", transposable=True),
        Input("mm_x", "M2, K2", optional=True, aclnn=("mmXOptional",)),
        Input("mm_weight", "K2, N2", optional=True, transposable=True, aclnn=("mmWeightOptional",)),
    ),
    "scalars": (
        Scalar("send_counts_tensor", None, tensor=True, aclnn=("sendCountsTensorOptional",)),
        Scalar("recv_counts_tensor", None, tensor=True, aclnn=("recvCountsTensorOptional",)),
        GROUP,
        Scalar("ep_world_size", FromCommunicator.SIZE),
    ),
    "collective": "all_to_all",
    "autocast": True,
    # M is what one rank's tokens give: a row for each expert that a token chose.
    "shape": "M, K, N, L",
    "sample": SAMPLE,
    "sizes": {"A": lambda recv_counts: sum(recv_counts)},
    "case_sizes": {
        "S": lambda send_counts: sum(send_counts),
        "M2": lambda M: (M + 1) // 2,
        "K2": lambda K: min(K, 1024) * 3 // 4,
        "N2": lambda N: min(N, 1024) // 2 + 3,
    },
    "per_rank": ("M", "send_counts", "recv_counts", "mm_x", "mm_weight"),
    "requires": _broken_rule,
    "mistakes": _mistakes,
    "params": {"routing": ROUTINGS},
    "builtin": True,
}


def card_rule(
    token_rows: int, M2: int, K2: int, N2: int, *, local: bool, transposed: bool, most_k2: int
) -> str | None:
    """`token_rows` are those on the tokens' side of the exchange. `local`: mm_x is given."""
    if not 1 <= token_rows <= MOST_ROWS:
        return f"a rank's tokens must have 1 to {MOST_ROWS} rows, not {token_rows}"
    if not local:
        return "trans_mm_weight needs mm_weight" if transposed else None
    if not M2 or not 2 <= token_rows // M2 <= 8:
        return f"a rank's tokens must have 2 to 8 rows for each of mm_x's {M2}, not {token_rows}"
    if not (1 <= K2 <= most_k2 and 1 <= N2 <= MOST_COLUMNS):
        return f"mm_weight must be 1 x 1 to {most_k2} x {MOST_COLUMNS}, not {K2} x {N2}"
    return None


def chip_limits(rule: Function, experts: Mapping[str, tuple[int, int]]) -> dict[str, Limits]:
    sizes = {"K": (1, MOST_COLUMNS), "N": (1, MOST_COLUMNS), **experts}
    return {
        "npu": Limits(dtypes=HALF_DTYPES, sizes=sizes, requires=rule),
        "npu/ascend910b": Limits(unsupported="CANN does not have this operator on ascend910b"),
        "npu/ascend910_93": Limits(ranks=(8, 16, 32, 64, 128)),
        "npu/ascend950": Limits(ranks=(2, 4, 8, 16, 32, 64)),
    }


def _too_little_traffic(
    R: int, L: int, K: int, send_counts: Sequence[int], recv_counts: Sequence[int]
) -> str | None:
    """Both operators count rows of gmm_x's width, whichever rows travel."""
    peers = [slice(peer * L, (peer + 1) * L) for peer in range(R)]
    rows = min(sum(counts[peer]) for counts in (send_counts, recv_counts) for peer in peers)
    if rows * K * 2 < 2 * 2**20:
        return f"every two ranks must exchange rows of 2 MiB each way, not {rows} of {K * 2} bytes"
    return None


GAPS = (
    Gap(
        socs=("ascend950",),
        before=(9, 0),
        limits=Limits(unsupported="CANN has this operator on ascend950 from 9.0 on"),
    ),
    Gap(before=(9, 0), limits=Limits(sizes=FEW_EXPERTS, requires=_too_little_traffic)),
)


def scenarios(R: int, more: Mapping[str, bool]) -> Iterator[Scenario]:
    """`more` are the attributes that ask for the operator's other outputs.

    Those with no dtype run in all. Most are small, since 16-bit products are slow on many CPUs.
    """
    small, local = (38, 67, 53, 3), ("mm_x", "mm_weight")
    turned = {"trans_gmm_weight": True, "trans_mm_weight": True}
    plain = partial(Scenario, shape=small)
    full = partial(plain, given=local, attributes=more)
    half, brain = (partial(full, dtype=each) for each in HALF_DTYPES)

    yield full(shape=SAMPLE, gate=True)
    yield plain(shape=SAMPLE, gate=True)
    yield full(attributes={**more, **turned})
    yield plain(attributes={"trans_gmm_weight": True})
    yield half(attributes={"trans_mm_weight": True})
    # With square weights, only the values show a flag that is ignored.
    yield brain(shape=(24, 8, 8, 2), attributes=turned | {"trans_mm_weight": False})
    yield half(shape=(24, 16, 18, 2), attributes={"trans_mm_weight": True})
    for routing in ROUTINGS[1:]:
        yield plain(params={"routing": routing})
        yield brain(params={"routing": routing}, uneven=True)
    yield plain(uneven=True)
    yield half(uneven=True)

    for shape in ((0, 8, 8, 2), (6, 0, 8, 2), (6, 8, 0, 2), (0, 8, 8, 0)):
        yield half(shape=shape)
    for shape in ((2, 2, 1, 1), (2, 33, 17, 8), (130, 31, 257, 1), (64, 16, 16, 32)):
        yield full(shape=shape, data="exact")
    yield plain(shape=(1, 1, 1, 1))
    for data in ("exact", "uniform", "positive"):
        yield plain(shape=(32, 1024, 32, 2), data=data)
    # A weight of several blocks, where it is widened a block at a time.
    for flags in ({}, {"trans_gmm_weight": True}):
        yield plain(shape=(8, 1030, 131, 2), dtype="bfloat16", data="exact", attributes=flags)
    # More than a window of 1 MB holds, in either direction.
    yield half(shape=(2200, 264, 264, 2), data="exact", sequence="resized")
    for data in ("nan", "inf", "wide", "subnormal", "overflow"):
        yield full(data=data, sequence="single")
    for layout in ("transposed", "sliced", "offset", "declared_transposed"):
        yield brain(layout=layout, data="exact")
    yield half(layout="declared_transposed", data="exact", attributes=turned)
    for sequence in ("back_to_back", "overwritten", "delayed"):
        yield half(sequence=sequence, uneven=True)
    for split in ("halves", "interleaved") if R > 1 else ():
        yield brain(split=split)
