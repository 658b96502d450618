from comm_ops.pytest_plugin import operator_tests

test_all_gather_add = operator_tests("all_gather_add", soak_ranks=(1, 3, 4, 8))
