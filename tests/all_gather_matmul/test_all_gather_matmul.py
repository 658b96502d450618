from comm_ops.pytest_plugin import operator_tests

test_all_gather_matmul = operator_tests("all_gather_matmul", soak_ranks=(3, 4), sample={"cpu": 20})
