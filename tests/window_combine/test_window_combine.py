from comm_ops.pytest_plugin import operator_tests

test_window_combine = operator_tests(
    "window_combine", soak_ranks=(1, 3, 4, 8), sample={"sim": 8}, strict=True
)
test_other_schedules = operator_tests(
    "window_combine", devices=("sim",), level="l0", schedules=3, strict=True
)
