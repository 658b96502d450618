from comm_ops.pytest_plugin import operator_tests

test_allto_all_matmul = operator_tests("allto_all_matmul", soak_ranks=(3, 4), sample={"cpu": 20})
