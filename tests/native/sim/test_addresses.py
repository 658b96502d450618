"""Tensors that a kernel places in UB by their address, and the handles of buffers."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

X = np.arange(100, 124, dtype=np.int32)


@pytest.mark.parametrize("way", range(9))
def test_every_way_to_name_an_address_leads_to_the_same_bytes(way):
    outcome = launch("addresses.through_an_address", X, out=0 * X, variant=way)
    np.testing.assert_array_equal(outcome.output, X)


@pytest.mark.parametrize(
    ("variant", "rule", "marker", "words"),
    [
        (0, "out-of-bounds", "no memory", "never given memory"),
        (1, "out-of-bounds", "past UB", "bytes 196576..196640 of UB"),
        (2, "misaligned", "odd address", "at byte 36 of UB"),
        (3, "race-between-pipes", "races with the buffer", "bytes 0..32 of UB"),
        (4, "uninitialized", "never written", "bytes 4096..4128 of UB"),
    ],
)
def test_a_tensor_placed_by_address_is_checked_like_any_other(variant, rule, marker, words):
    outcome = launch("addresses.misplaced", variant=variant)
    assert outcome.at_lines() == {(rule, marked_line("addresses", marker))}
    assert words in outcome.texts[0]


def test_a_queue_takes_handles():
    output = launch("addresses.handles", X, out=np.zeros(8, np.int32)).output
    assert output.tolist() == [1, 2, 3, 77, 105, 8, 64, 0]


def test_only_destroy_waits_for_all_pipes():
    assert launch("addresses.destroys").texts == []
    lines = launch("addresses.destroys", variant=1).at_lines()
    assert lines == {("race-between-pipes", marked_line("addresses", "destroys"))}


def test_bitwise_and_comparing_operators():
    p, q = np.random.default_rng(0).integers(-2, 3, (2, 64)).astype(np.float32)
    a, b = p.view(np.int32), q.view(np.int32)
    output = launch("addresses.tensor_operators", a, b, np.zeros(176, np.int32)).output
    np.testing.assert_array_equal(output[:128], [*(a & b), *(a | b)])
    bits = np.unpackbits(output[128:].view(np.uint8), bitorder="little").reshape(6, -1)[:, :64]
    np.testing.assert_array_equal(bits, [p < q, p > q, p == q, p <= q, p >= q, p != q])
