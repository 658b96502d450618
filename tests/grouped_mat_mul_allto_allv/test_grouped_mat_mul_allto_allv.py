from comm_ops.pytest_plugin import operator_tests

test_grouped_mat_mul_allto_allv = operator_tests(
    "grouped_mat_mul_allto_allv", soak_ranks=(1, 3, 4), sample={"cpu": 20}
)
