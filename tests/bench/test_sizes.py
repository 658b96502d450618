import argparse

import pytest

from comm_ops.bench.settings import BenchSettings, byte_count
from comm_ops.bench.sizes import bus_factor, chosen_shapes, message_elements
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


@pytest.mark.parametrize(
    ("name", "elements", "factor"),
    [
        ("all_gather_matmul", 4 * 8 * 3, 0.75),
        ("matmul_reduce_scatter", 8 * 20, 0.75),
        ("matmul_all_reduce", 8 * 20, 1.5),
        ("matmul_all_reduce_add_rms_norm", 8 * 20, 1.5),
        ("matmul_allto_all", 8 * 20, 0.75),
        ("allto_all_matmul", 8 * 3, 0.75),
    ],
)
def test_the_size_is_the_whole_array_of_the_collective(name, elements, factor):
    operator = find_operator(name)
    assert message_elements(operator, (8, 3, 20), ranks=4) == elements
    assert bus_factor(operator, ranks=4) == factor


def shapes(name, ranks=2, **settings):
    return chosen_shapes(find_operator(name), BenchSettings(**settings), "float16", ranks)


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
