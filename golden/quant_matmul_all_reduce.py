import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

ByRank = Sequence[np.ndarray]

# A packed scale holds the sign, the exponent and 10 more bits of a float32, and a flag.
SCALE_BITS = 0xFFFFE000
PACKED_FLAG = 1 << 46
TYPICAL_PRODUCT = 74**2  # of two numbers drawn from all of int8


def golden(
    x1: ByRank,
    x2: ByRank,
    dequant_scale: ByRank,
    bias: ByRank | None,
    x3: ByRank | None,
    pertoken_scale: ByRank | None,
    *,
    rank: int,
) -> np.ndarray:
    """x1 is (..., K) and x2 (K, N). The bias and x3 count once per rank. Returns (..., N)."""
    terms = inexact_terms(x1, x2, dequant_scale, bias, x3, pertoken_scale, rank=rank)
    return functools.reduce(np.add, terms["output"])


def inexact_terms(
    x1: ByRank,
    x2: ByRank,
    dequant_scale: ByRank,
    bias: ByRank | None,
    x3: ByRank | None,
    pertoken_scale: ByRank | None,
    *,
    rank: int,
) -> dict[str, Iterator[np.ndarray]]:
    """Nothing rounds before the scale, so a rank's whole product is a single term."""

    def terms() -> Iterator[np.ndarray]:
        for source in range(len(x1)):
            product = x1[source].astype(np.float64) @ x2[source].astype(np.float64)
            if (offsets := _given(bias, source)) is not None:
                product += offsets
            if (tokens := _given(pertoken_scale, source)) is not None:
                product *= tokens.reshape(*product.shape[:-1], 1)
            yield product * _unpacked(dequant_scale[source])
            if (addend := _given(x3, source)) is not None:
                yield addend.reshape(product.shape)

    return {"output": terms()}


def make_inputs(
    rng: np.random.Generator,
    sizes: Mapping[str, int],
    *,
    rank: int,
    shared_rng: np.random.Generator,
    shapes: Mapping[str, tuple[int, ...]],
    dtypes: Mapping[str, str],
) -> dict[str, np.ndarray]:
    """All of int8, and scales under which the product, the bias and x3 weigh about the same."""
    m, k, n = sizes["M"], sizes["K"], sizes["N"]
    x1, x2 = (rng.integers(-128, 128, shape, np.int8) for shape in ((m, k), (k, n)))
    typical = TYPICAL_PRODUCT * max(k, 1) ** 0.5
    bias = np.rint(rng.uniform(-typical, typical, n)).astype(np.int32)

    # Where these meet, 16-bit sums saturate and the int32 sum is as large as it can be.
    rows, columns = shared_rng.permutation(m) % 8, shared_rng.permutation(n) % 8
    x1[rows == 0], x1[rows == 1] = 127, -128
    x2[:, columns == 1], x2[:, columns == 2] = 127, -128
    # Against a row of 127, these climb past what float32 can count, and come back to almost 0.
    half = rng.integers(96, 128, (k // 2, np.count_nonzero(columns == 0)), np.int8)
    last = np.zeros((k % 2, half.shape[1]), np.int8)
    x2[:, columns == 0] = np.concatenate([half, -half[rng.permutation(k // 2)], last])
    bias[columns == 0] %= 8

    scale = (rng.uniform(0.25, 2, shapes["dequant_scale"]) / typical).astype(np.float32)
    if dtypes["dequant_scale"] in ("int64", "uint64"):
        scale = scale.view(np.uint32).astype(np.int64) & SCALE_BITS | PACKED_FLAG
    return {
        "x1": x1.reshape(shapes["x1"]),
        "x2": x2,
        "dequant_scale": scale,
        "bias": bias,
        "pertoken_scale": rng.uniform(0.25, 2, m),
    }


def _given(optional: ByRank | None, source: int) -> np.ndarray | None:
    return None if optional is None else optional[source]


def _unpacked(scale: np.ndarray) -> np.ndarray:
    if scale.dtype.kind == "f":
        return scale
    return (scale.astype(np.uint32) & np.uint32(SCALE_BITS)).view(np.float32)
