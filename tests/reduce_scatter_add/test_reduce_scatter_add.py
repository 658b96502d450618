from comm_ops.pytest_plugin import operator_tests

test_reduce_scatter_add = operator_tests(
    "reduce_scatter_add", soak_ranks=(3, 4, 8), sample={"sim": 12}
)
