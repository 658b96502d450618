import numpy as np
from support.sim_calls import call_on_ranks

from comm_ops.declaration import find_operator
from comm_ops.pytest_plugin import operator_tests

test_tiled_all_gather_matmul = operator_tests(
    "tiled_all_gather_matmul", soak_ranks=(4, 8), sample={"sim": 12}
)


def test_without_gather_out_the_rows_pass_through_the_workspace():
    random = np.random.default_rng(0)
    x1 = random.integers(-4, 5, (2, 70, 24)).astype(np.float32)
    x2 = random.integers(-4, 5, (24, 40)).astype(np.float32)
    outputs = np.zeros((2, 140, 40), np.float32)
    findings = call_on_ranks(
        find_operator("tiled_all_gather_matmul"),
        [
            {"x1": rows, "x2": x2, "bias": None, "output": output, "gather_out": None}
            for rows, output in zip(x1, outputs, strict=True)
        ],
    )
    assert findings == []
    for output in outputs:
        np.testing.assert_array_equal(output, np.concatenate(x1) @ x2)
