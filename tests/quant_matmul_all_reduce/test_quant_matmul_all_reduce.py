from comm_ops.pytest_plugin import operator_tests

test_quant_matmul_all_reduce = operator_tests(
    "quant_matmul_all_reduce", soak_ranks=(3, 4), sample={"cpu": 20}
)
