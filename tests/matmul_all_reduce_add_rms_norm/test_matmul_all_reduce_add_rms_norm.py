from comm_ops.pytest_plugin import operator_tests

test_matmul_all_reduce_add_rms_norm = operator_tests(
    "matmul_all_reduce_add_rms_norm", soak_ranks=(3, 4)
)
