"""A rank has a copy only of the window bytes that it owns or has read."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

OUT = np.zeros(16, np.int32)


def sides(outcome):
    """The ranks and lines of each race."""
    assert {finding["rule"] for finding in outcome.findings} <= {"race-between-ranks"}
    return {
        frozenset((place["rank"], place["line"]) for place in finding["places"])
        for finding in outcome.findings
    }


def test_a_write_takes_memory_on_the_owner_alone():
    outcome = launch("holders.resident", out=OUT, ranks=6)
    assert outcome.texts == []
    for rank, out in enumerate(outcome.outputs):
        assert set(np.flatnonzero(out)) == {rank}


@pytest.mark.parametrize("share_memory", [True, False], ids=["shared", "hosts"])
def test_a_reader_gets_earlier_and_later_writes_of_a_third_rank(share_memory):
    outcome = launch("holders.third_party", out=OUT, ranks=3, launches=2, share_memory=share_memory)
    assert outcome.texts == []
    assert outcome.outputs[2].tolist() == [10] * 8 + [11] * 8


@pytest.mark.parametrize("variant", [1, 2], ids=["write first", "read first"])
def test_a_race_in_the_window_of_a_third_rank_is_found(variant):
    outcome = launch("holders.third_party", out=OUT, ranks=3, variant=variant)
    both = {(1, marked_line("holders", "writes")), (2, marked_line("holders", "reads"))}
    assert sides(outcome) == {frozenset(both)}


def test_the_owner_finds_a_race_of_two_writers():
    line = marked_line("holders", "both write")
    assert sides(launch("holders.two_writers", ranks=3)) == {frozenset({(1, line), (2, line)})}
    assert launch("holders.two_writers", ranks=3, variant=8).texts == []


def test_a_server_sends_from_the_window_of_a_peer():
    outcome = launch("holders.sends_a_peers_window", out=OUT[:8], ranks=3)
    assert outcome.texts == []
    assert [out.tolist() for out in outcome.outputs] == [[6] * 8] * 3
