from comm_ops.pytest_plugin import operator_tests

test_matmul_allto_all = operator_tests("matmul_allto_all", soak_ranks=(3, 4), sample={"cpu": 20})
