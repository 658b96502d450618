"""The derived bound admits every right way to round, and none of the usual mistakes."""

import numpy as np
import pytest
from support.calls import inputs_of, make_call, whole_reference

from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.declaration import find_operator
from comm_ops.declaration.dtypes import numpy_dtype

NAME = "quant_matmul_all_reduce"
SAMPLE = (24, 256, 40)
ROWS = {
    "bfloat16": {"dtype": "bfloat16"},
    "float16": {"dtype": "float16"},
    "packed": {
        "dtype": "float16",
        "dtypes": {"dequant_scale": "int64"},
        "absent": ("pertoken_scale",),
    },
}
each_row = pytest.mark.parametrize("row", ROWS)


def exact(x1, x2):
    return x1.astype(np.int64) @ x2.astype(np.int64)


def saturating(x1, x2):
    """As vpmaddubsw does: x1 is made unsigned, and each pair of products is held in int16."""
    terms = (x1.astype(np.int64) + 128)[:, :, None] * x2
    pairs = np.clip(terms[:, ::2] + terms[:, 1::2], -(2**15), 2**15 - 1)
    return pairs.sum(axis=1) - 128 * x2.sum(axis=0)


def summed_in_float32(x1, x2):
    return np.cumsum(x1.astype(np.float32)[:, :, None] * x2, axis=1)[:, -1]


def model(call, change=lambda rank, given: {}, product=exact, rounds_each_step=False):
    dtype = numpy_dtype(call.case.dtype)

    def step(values):
        return values.astype(dtype).astype(np.float32) if rounds_each_step else values

    total = np.float32(0)
    for rank in range(len(call.members)):
        given = {"bias": 0, "x3": 0, "pertoken_scale": 1} | inputs_of(call, rank)
        if given["dequant_scale"].dtype == np.int64:
            given["dequant_scale"] = given["dequant_scale"].astype(np.uint32).view(np.float32)
        given |= change(rank, given)
        scale, token, x3 = (
            np.asarray(given[name], np.float32)
            for name in ("dequant_scale", "pertoken_scale", "x3")
        )
        sums = (product(given["x1"], given["x2"]) + given["bias"]).astype(np.float32)
        total = step(total + step(step(sums * scale * token.reshape(-1, 1)) + x3))
    return {"output": total.astype(dtype)}


def passes(call, **how):
    with np.errstate(all="ignore"):
        return not compare_outputs(call, 0, model(call, **how), Standard("default"))


FAULTS = {
    "bias_after_the_scale": lambda rank, given: {"bias": 0, "x3": given["x3"] + given["bias"]},
    "bias_counted_once": lambda rank, given: {"bias": 0} if rank else {},
    "x3_counted_once": lambda rank, given: {"x3": 0} if rank else {},
    "scale_of_the_next_channel": lambda rank, given: {
        "dequant_scale": np.roll(given["dequant_scale"], 1)
    },
    "scale_of_the_next_token": lambda rank, given: {
        "pertoken_scale": np.roll(given["pertoken_scale"], 1)
    },
    "a_missing_rank": lambda rank, given: {"dequant_scale": 0, "x3": 0} if rank == 1 else {},
    "a_missing_term": lambda rank, given: {"x1": given["x1"][:, 1:], "x2": given["x2"][1:]},
}


@each_row
@pytest.mark.parametrize("rounds_each_step", [False, True])
@pytest.mark.parametrize(("depth", "ranks"), [(1, 1), (4200, 2), (67, 8)])
def test_a_right_kernel_passes(row, rounds_each_step, depth, ranks):
    for data in ("uniform", "exact", "inf", "overflow", "subnormal"):
        call = make_call(NAME, (16, depth, 24), data=data, ranks=ranks, **ROWS[row])
        assert passes(call, rounds_each_step=rounds_each_step), data


@pytest.mark.parametrize(
    ("row", "fault"),
    [(row, fault) for row in ROWS for fault in FAULTS if row != "packed" or "token" not in fault],
)
@pytest.mark.parametrize("ranks", [2, 8])
def test_a_planted_fault_fails(row, fault, ranks):
    assert not passes(make_call(NAME, SAMPLE, ranks=ranks, **ROWS[row]), change=FAULTS[fault])


@each_row
def test_a_product_that_saturates_fails(row):
    assert not passes(make_call(NAME, SAMPLE, **ROWS[row]), product=saturating)


@each_row
def test_a_long_product_that_is_summed_in_float32_fails(row):
    depth = max(shape[-2] for shape in find_operator(NAME).shapes)
    call = make_call(NAME, (8, depth, 16), **ROWS[row] | {"absent": ("x3", "pertoken_scale")})
    assert passes(call)
    assert not passes(call, product=summed_in_float32)


@pytest.mark.parametrize(("dtype", "roundoff"), [("float16", 2**-11), ("bfloat16", 2**-8)])
def test_the_bound_does_not_grow_with_the_length_of_the_product(dtype, roundoff):
    call = make_call(NAME, (8, 60_000, 8), dtype, ranks=1, absent=("x3",))
    reference = whole_reference(call)
    bound = reference.allowance(call.operator.outputs[0]).bound
    assert (bound <= 2.01 * roundoff * np.abs(reference.expected["output"]) + 2**-23).all()
