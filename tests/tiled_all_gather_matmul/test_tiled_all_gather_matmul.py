from comm_ops.pytest_plugin import operator_tests

test_tiled_all_gather_matmul = operator_tests(
    "tiled_all_gather_matmul", soak_ranks=(4, 8), sample={"sim": 12}
)
