import json

import pytest

from comm_ops.errors import UsageError
from comm_ops.profiler.recording import Activity, Span, Timeline, read_recordings
from comm_ops.profiler.summary import render_summary, totals_by_rank
from comm_ops.profiler.trace import split_into_lanes


def timeline(rank, *spans, **facts):
    return Timeline(rank, 2, spans=[Span(kind, "", *rest) for kind, *rest in spans], **facts)


def test_overlap_counts_each_moment_once():
    busy = timeline(
        0,
        (Activity.KERNEL, 0, 200),
        (Activity.COMMUNICATION, 0, 100, 64, 0, "hccl server"),
        (Activity.COMMUNICATION, 90, 100, 64),
        (Activity.COMPUTE, 60, 120, 0, 0, "aiv 0"),
        (Activity.COMPUTE, 70, 150, 0, 0, "aiv 1"),
    )
    (totals,) = totals_by_rank([busy])
    assert (totals.communication, totals.compute, totals.overlapped) == (100, 90, 40)
    assert totals.received_bytes == 64
    assert "Overlap: 40.0% " in render_summary([busy])


def test_the_slowest_rank_is_not_the_one_longest_in_its_kernel():
    early = timeline(0, (Activity.KERNEL, 0, 100), (Activity.WAIT, 0, 80))
    late = timeline(1, (Activity.KERNEL, 80, 100), truncated=True)
    summary = render_summary([early, late])
    assert "Slowest rank: 1 " in summary
    assert "recording of rank 1 is full" in summary


def test_spans_that_cross_go_to_another_lane():
    outer, inner, crossing, later = timeline(
        0, *[(Activity.COMPUTE, *times) for times in [(0, 10), (2, 5), (8, 14), (10, 12)]]
    ).spans
    assert split_into_lanes([outer, inner, crossing, later]) == [[outer, inner, later], [crossing]]


def test_a_process_killed_while_it_began_to_record_is_passed_over(tmp_path):
    (tmp_path / "1.jsonl").write_text('{"format": 1, "pi')
    assert read_recordings(tmp_path) == []


def test_another_format_is_refused(tmp_path):
    (tmp_path / "1.jsonl").write_text(json.dumps({"format": 2}) + "\n")
    with pytest.raises(UsageError, match="another version"):
        read_recordings(tmp_path)
