from comm_ops.pytest_plugin import operator_tests

test_tiled_matmul_all_reduce = operator_tests(
    "tiled_matmul_all_reduce", soak_ranks=(4, 8), sample={"sim": 12}
)
