"""The rules of each chip's Hccl server."""

import numpy as np
import pytest
from support.sim_bench import launch, marked_line

(
    REPEATED,
    PREPARED_TOGETHER,
    PREPARED_BEFORE_WAIT,
    PREPARED_AFTER_WAIT,
    PREPARED_WHEN_WRITTEN,
    ONE_TURN_AHEAD,
    FINISHED_INPUT,
    OTHER_TYPE,
    ALL_REDUCE,
    WRITTEN_LATE,
) = range(10)
INT16, FP16, FP32, BF16 = 1, 3, 4, 11
X = np.arange(128, dtype=np.float16).reshape(2, 64)


def two_turns(form, data_type=FP16, **options):
    variant = 100 * data_type + form
    return launch("servers.two_turns", X, out=0 * X, variant=variant, ranks=2, **options)


@pytest.mark.parametrize("data_type", [FP16, BF16])
@pytest.mark.parametrize("form", [REPEATED, PREPARED_TOGETHER, PREPARED_BEFORE_WAIT])
def test_data_made_after_the_turn_before_is_reported_with_both_lines(form, data_type):
    findings = two_turns(form, data_type).findings
    assert [(each["rule"], each["severity"]) for each in findings] == [("sent-early", "error")] * 2
    for finding in findings:
        lines = [place["line"] for place in finding["places"]]
        assert lines == [marked_line("servers", "makes"), marked_line("servers", "gathers")]
        assert "bytes 64..128 of workspace" in finding["message"]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (PREPARED_AFTER_WAIT, {}),
        (PREPARED_WHEN_WRITTEN, {}),
        (ONE_TURN_AHEAD, {}),
        (FINISHED_INPUT, {}),
        (OTHER_TYPE, {}),
        (REPEATED, {"data_type": FP32}),
        (REPEATED, {"data_type": INT16}),
        (REPEATED, {"soc": "ascend910_93"}),
        (REPEATED, {"soc": "ascend950"}),
    ],
)
def test_what_the_server_does_not_read_early_is_right_and_clean(form, options):
    outcome = two_turns(form, **options)
    assert outcome.texts == []
    np.testing.assert_array_equal(outcome.outputs, [X, X])


def test_only_all_gather_reads_early():
    assert two_turns(ALL_REDUCE).texts == []


def test_a_write_after_its_own_commit_has_its_own_rule():
    assert "sent-early" not in {rule for rule, _ in two_turns(WRITTEN_LATE).at_lines()}
    assert ("write-in-flight", marked_line("servers", "makes")) in two_turns(
        WRITTEN_LATE
    ).at_lines()


@pytest.mark.parametrize(("count", "rules"), [(2**18 - 16, {"sent-early"}), (2**18, set())])
def test_turns_of_half_a_window_are_not_read_early(monkeypatch, count, rules):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    out = np.zeros(4 * count, np.float16)
    outcome = launch("servers.long_turns", out=out, out_has_values=True, variant=count, ranks=2)
    assert {finding["rule"] for finding in outcome.findings} == rules


def test_a_turn_cannot_send_what_the_one_before_receives():
    outcome = launch("servers.relay", X, out=0 * X, ranks=2)
    assert outcome.at_lines() == {("sent-early", marked_line("servers", "receives"))}
    assert launch("servers.relay", X, out=0 * X, ranks=2, soc="ascend910_93").texts == []


def test_ascend950_has_no_windows():
    assert launch("servers.asks_for_a_window", ranks=1).texts == []
    outcome = launch("servers.asks_for_a_window", ranks=1, soc="ascend950")
    assert outcome.at_lines() == {("hccl-usage", marked_line("servers", "window"))}
    assert outcome.findings[0]["severity"] == "warning"


def test_a_kernel_that_connects_to_an_empty_group_is_told_so():
    (text,) = launch("servers.connects").texts
    assert "a group that is empty in this call" in text


@pytest.mark.parametrize("data_type", [12, 14, 15, 16, 17])
def test_int128_and_the_8_bit_floats_are_refused_by_name(data_type):
    outcome = launch("servers.gathers_one", X, out=0 * X, variant=data_type, ranks=1)
    (text,) = outcome.texts
    assert "does not support int128 and the 8-bit floats; move them as int8" in text
