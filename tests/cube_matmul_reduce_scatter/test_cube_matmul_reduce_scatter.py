from comm_ops.pytest_plugin import operator_tests

test_cube_matmul_reduce_scatter = operator_tests(
    "cube_matmul_reduce_scatter", soak_ranks=(3, 4, 8), sample={"sim": 12}, strict=True
)
