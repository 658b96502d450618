from comm_ops.pytest_plugin import operator_tests

test_allto_allv_grouped_mat_mul = operator_tests(
    "allto_allv_grouped_mat_mul", soak_ranks=(1, 3, 4), sample={"cpu": 20}
)
