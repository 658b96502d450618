from comm_ops.pytest_plugin import operator_tests

test_moe_distribute_combine_v2 = operator_tests("moe_distribute_combine_v2", soak_ranks=(4, 8))
test_the_unfused_form = operator_tests(
    "moe_distribute_combine_v2",
    impl="unfused",
    devices=("cpu",),
    level="l1",
    soak_ranks=(1, 3, 4),
    sample={"cpu": 8},
)
