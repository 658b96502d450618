from comm_ops.pytest_plugin import operator_tests

test_window_combine = operator_tests(
    "window_combine", ranks=(3,), soak_ranks=(1, 2, 4, 8), sample={"sim": 12}, strict=True
)
test_other_schedules = operator_tests(
    "window_combine", devices=("sim",), level="l0", schedules=3, strict=True
)
