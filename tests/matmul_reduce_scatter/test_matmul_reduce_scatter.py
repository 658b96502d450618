from comm_ops.pytest_plugin import operator_tests

test_matmul_reduce_scatter = operator_tests(
    "matmul_reduce_scatter", soak_ranks=(3, 4), sample={"cpu": 20}
)
