from comm_ops.pytest_plugin import operator_tests

test_abs = operator_tests("abs")
