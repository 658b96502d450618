"""Matmul with matrices in L1 or L0C, and with callbacks that move its blocks."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

RANDOM = np.random.default_rng(21)
A, B = (RANDOM.integers(-8, 9, shape).astype(np.float16) for shape in ((40, 72), (72, 50)))
PRODUCT = A.astype(np.float32) @ B


def run(kernel, variant=0):
    return launch(f"matmul_blocks.{kernel}", A, B, 0 * PRODUCT, variant=variant, task="aic")


@pytest.mark.parametrize("kernel", ["all_callbacks", "callback_for_b", "from_l1", "into_l0c"])
def test_the_product_is_exact(kernel):
    np.testing.assert_array_equal(run(kernel).output, PRODUCT)


@pytest.mark.parametrize(
    ("kernel", "marker", "flag"),
    [("from_l1", "reads l1", "MTE2_MTE1"), ("into_l0c", "stores", "M_FIX")],
)
def test_the_kernel_must_order_its_own_pipe(kernel, marker, flag):
    outcome = run(kernel, 1)
    assert outcome.at_lines() == {("race-between-pipes", marked_line("matmul_blocks", marker))}
    assert flag in outcome.texts[0]
