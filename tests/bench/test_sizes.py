import argparse

import pytest

from comm_ops.bench.points import Point, case_of, chosen_choices
from comm_ops.bench.settings import BenchSettings, byte_count
from comm_ops.bench.sizes import chosen_points
from comm_ops.bench.traffic import message_elements, traffic_of
from comm_ops.cases.calls import calls_of
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError


@pytest.mark.parametrize(
    ("text", "count"),
    [("512", 512), ("8K", 8192), ("8k", 8192), ("32 MiB", 32 << 20), ("1.5G", 3 << 29)],
)
def test_sizes_have_binary_suffixes(text, count):
    assert byte_count(text) == count


@pytest.mark.parametrize("text", ["", "0", "-1", "K", "1T", "1e3", "0.1", "٣"])
def test_other_sizes_are_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match="must be a size"):
        byte_count(text)


def traffic(name, shape, ranks=4, **choices):
    operator = find_operator(name)
    case = case_of(operator, Point(shape, "bfloat16", choices))
    steps = calls_of(operator, case, tuple(range(ranks)))[0].steps
    elements = [[message_elements(step, rank) for rank in range(ranks)] for step in steps]
    return traffic_of(steps, elements), elements


@pytest.mark.parametrize(
    ("name", "elements", "factor"),
    [
        ("all_gather_matmul", 4 * 8 * 3, 0.75),
        ("matmul_reduce_scatter", 8 * 20, 0.75),
        ("matmul_all_reduce", 8 * 20, 1.5),
        ("matmul_all_reduce_add_rms_norm", 8 * 20, 1.5),
        ("matmul_allto_all", 8 * 20, 0.75),
        ("allto_all_matmul", 8 * 3, 0.75),
        ("quant_matmul_all_reduce", 8 * 20, 1.5),
    ],
)
def test_the_size_is_the_whole_array_of_the_collective(name, elements, factor):
    found, _ = traffic(name, (8, 3, 20))
    assert (found.count, found.size) == (elements, 2 * elements)
    assert found.bus_bytes == factor * found.size


@pytest.mark.parametrize(
    ("name", "choices", "size"),
    [
        ("moe_distribute_dispatch_v2", {}, 5 * 3 * 32 * 2),
        ("moe_distribute_dispatch_v2", {"global_bs": 4000}, 5 * 3 * 32 * 2),
        ("moe_distribute_dispatch_v2", {"quant_mode": 2}, 5 * 3 * 32),
        ("moe_distribute_combine_v2", {"routing": "one_rank"}, 5 * 3 * 32 * (2 + 2)),
        ("moe_distribute_combine_v2", {"quant_mode": 2}, 5 * 3 * 32 * (1 + 2)),
        ("window_combine", {"routing": "hot_expert"}, 5 * 3 * 32 * (2 + 2)),
        ("allto_allv_grouped_mat_mul", {"routing": "one_rank"}, 5 * 32 * 2),
        ("allto_allv_grouped_mat_mul", {"routing": "idle_rank"}, 5 * 32 * 2 * 3 // 4),
        ("grouped_mat_mul_allto_allv", {"routing": "hot_expert"}, 5 * 3 * 2),
    ],
)
def test_only_the_rows_that_are_sent_count(name, choices, size):
    assert traffic(name, (5, 32, 3, 16), **choices)[0].size == size


def test_the_routing_decides_which_rank_the_rows_reach():
    _, elements = traffic("moe_distribute_combine_v2", (5, 32, 3, 16), routing="one_rank")
    assert [sorted(each) for each in elements] == [[0, 0, 0, 4 * 5 * 3 * 32]] * 2


def test_every_routing_is_timed_unless_some_are_named():
    operator = find_operator("moe_distribute_combine_v2")
    routings = ["uniform", "hot_expert", "starved_rank", "one_rank"]
    assert chosen_choices(operator, ()) == [{"routing": each} for each in routings]
    assert chosen_choices(operator, ["quant_mode=2,0,2", "routing = one_rank"]) == [
        {"routing": "one_rank", "quant_mode": 2},
        {"routing": "one_rank", "quant_mode": 0},
    ]


def shapes(name, ranks=2, **settings):
    points = chosen_points(find_operator(name), BenchSettings(**settings), ranks)
    return list(dict.fromkeys(point.shape for point in points))


def test_a_sweep_of_tokens_has_experts_that_the_ranks_can_share():
    swept = shapes("moe_distribute_combine_v2", ranks=3, max_bytes=32 << 10)
    assert swept == [(2, 1024, 2, 9), (8, 1024, 2, 9)]


def test_a_sweep_varies_the_first_length_of_the_sample():
    swept = shapes("all_gather_add", min_bytes=1024, max_bytes=9000, step_factor=2)
    assert swept == [(1, 256), (2, 256), (4, 256), (8, 256)]
    assert shapes("all_gather_add", min_bytes=1, max_bytes=3072, step_bytes=512) == [
        (1, 256),
        (2, 256),
    ]


def test_a_swept_length_stays_a_multiple_of_the_rank_count():
    swept = shapes("matmul_reduce_scatter", 3, shapes=((3, 5, 8),), min_bytes=1, max_bytes=256)
    assert swept == [(3, 5, 8), (15, 5, 8)]


def test_shapes_alone_are_timed_as_given():
    assert shapes("all_gather_add", shapes=((7, 3), (1, 9))) == [(7, 3), (1, 9)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_bytes": 9, "max_bytes": 8}, "more than -e"),
        ({"step_bytes": 1}, "take a larger step"),
        ({"shapes": ((0, 4, 4),)}, "is empty"),
        ({"shapes": ((3, 4, 4),)}, "multiple of R"),
        ({"shapes": ((4, 4),)}, "3 dimensions"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        shapes("matmul_reduce_scatter", **settings)
