from comm_ops.pytest_plugin import operator_tests

test_add_all_reduce = operator_tests("add_all_reduce", soak_ranks=(3, 4, 8), sample={"sim": 12})
