"""An access is judged by the object that it came from, and a fault hides what it causes."""

import ctypes
import mmap

import numpy as np
import pytest
from support import sim_bench
from support.sim_bench import launch, marked_line

WINDOW = 4 << 20
FAR = [2**31, 2**32, 2**32 + 4096, 2**35, -4096, -(2**31), -(2**34)]


def offsets(offset, ranks=None):
    return np.full(4 if ranks is None else (ranks, 4), offset, np.int64)


def led_by(outcome):
    return [(each["rule"], each["places"][0]["line"]) for each in outcome.leading]


def kinds(outcome):
    return sorted((each["rule"], each["severity"]) for each in outcome.findings)


def line(marker):
    return marked_line("origins", marker)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", str(WINDOW >> 20))


@pytest.mark.parametrize("way", range(7))
def test_a_jump_from_one_argument_into_the_next(way, monkeypatch):
    memory = np.zeros((4, 1024), np.int32)
    memory[0].view(np.int64)[0] = 4096  # from out to the workspace
    rows = iter(memory)
    monkeypatch.setattr(sim_bench, "aligned_copy", lambda array: next(rows))
    outcome = launch("origins.jumps_from_out", variant=way, ranks=1)
    assert led_by(outcome) == [("out-of-bounds", line(f"jump {way}"))]
    assert "bytes 4096.." in outcome.texts[0] and "of out, which has 4096" in outcome.texts[0]
    assert not memory[3].any()


@pytest.mark.parametrize("offset", FAR)
@pytest.mark.parametrize("way", [0, 1, 4, 5])
def test_a_far_offset_still_names_its_argument(way, offset):
    outcome = launch("origins.jumps_from_out", offsets(offset), variant=way)
    assert outcome.at_lines() == {("out-of-bounds", line(f"jump {way}"))}
    assert f"bytes {offset}.." in outcome.texts[0] and "of out" in outcome.texts[0]


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("offset", [WINDOW, 5 << 20, 15 << 20, 2**32, -(5 << 20)])
def test_an_access_past_a_window_leads_and_gives_the_size_needed(offset):
    outcome = launch("origins.signals_at_an_offset", offsets(offset, 2), ranks=2)
    if offset < 0:
        assert {rule for rule, _ in led_by(outcome)} == {"out-of-bounds"}
        assert "HCCL_BUFFSIZE" not in "".join(outcome.texts)
        return
    assert led_by(outcome) == [("out-of-bounds", line("signals"))]
    assert outcome.leading[0]["message"].endswith(
        f"window, which has {WINDOW}: this needs a window of {offset + 32} bytes, so "
        f"HCCL_BUFFSIZE of at least {(offset >> 20) + 1} MB, but it is 4"
    )
    assert all(outcome.errors)


@pytest.mark.usefixtures("small_windows")
def test_the_last_block_of_a_window_is_in_bounds():
    assert launch("origins.signals_at_an_offset", offsets(WINDOW - 32, 2), ranks=2).texts == []


@pytest.mark.usefixtures("small_windows")
def test_a_deadlock_on_another_rank_follows_from_the_lost_signal():
    outcome = launch("origins.signals_at_an_offset", offsets(WINDOW, 3), ranks=3, variant=2)
    assert led_by(outcome) == [("out-of-bounds", line("signals"))]
    assert "deadlock" in [each["rule"] for each in outcome.findings]


@pytest.mark.usefixtures("small_windows")
def test_an_independent_fault_is_not_hidden():
    outcome = launch("origins.signals_at_an_offset", offsets(WINDOW, 2), ranks=2, variant=1)
    race = ("race-between-pipes", line("races by itself"))
    assert sorted(led_by(outcome)) == [("out-of-bounds", line("signals")), race, race]
    skipped = launch("origins.strays_and_skips_a_barrier", blocks=2).leading
    assert [each["rule"] for each in skipped] == ["out-of-bounds", "barrier-skipped"]


@pytest.mark.usefixtures("small_windows")
def test_an_item_of_batch_write_past_a_window():
    outcome = launch("origins.batch_past_a_window", offsets(5 << 20, 2), ranks=2)
    assert all("HCCL_BUFFSIZE of at least 6 MB" in text for text in outcome.texts)
    assert all(outcome.errors)


def test_only_the_memory_that_lost_a_store_is_excused_for_being_unwritten():
    outcome = launch("origins.loses_a_store")
    expected = [("out-of-bounds", line("is lost")), ("uninitialized", line("was never written"))]
    assert (led_by(outcome), len(outcome.findings)) == (expected, 3)


@pytest.mark.parametrize(
    ("kernel", "rules"),
    [
        ("overruns_into_a_busy_buffer", ["out-of-bounds", "race-between-pipes"]),
        ("frees_to_another_queue", ["queue-misuse", "leak"]),
    ],
)
def test_the_first_fault_leads(kernel, rules):
    outcome = launch(f"origins.{kernel}")
    assert [each["rule"] for each in outcome.findings] == rules
    assert [each["rule"] for each in outcome.leading] == rules[:1]


@pytest.mark.parametrize("way", range(1, 6))
def test_a_jump_into_a_buffer_whose_address_was_taken_too(way):
    assert launch("origins.jumps_in_ub").output[0] == 64
    outcome = launch("origins.jumps_in_ub", variant=way)
    assert led_by(outcome) == [("out-of-bounds", line(f"in UB {way}"))]
    assert "of a UB buffer that has 256" in outcome.texts[0]


@pytest.mark.parametrize("way", range(4))
def test_a_store_into_an_input_is_named(way):
    outcome = launch("origins.stores_into_an_input", variant=way, ranks=1)
    assert outcome.at_lines() == {("input-written", line(f"input {way}"))}
    assert kinds(outcome) == [("input-written", "error")]
    assert "of x, which is an input" in outcome.texts[0]


@pytest.mark.parametrize("way", range(3))
def test_a_store_that_leaves_an_input_as_it_was_only_warns(way):
    outcome = launch("origins.stores_into_an_input", np.full(8, 7, np.int32), variant=way)
    assert kinds(outcome) == [("input-written", "warning")]


def test_a_race_with_a_late_read_of_an_input():
    zeros = np.zeros(70000, np.int32)
    for variant, races in enumerate([[], [("race-between-cores", "error")]]):
        outcome = launch("origins.stores_after_many_reads", zeros, zeros, variant=variant, blocks=2)
        assert kinds(outcome) == [("input-written", "warning"), *races]


@pytest.mark.parametrize("sanitize", [True, False])
def test_a_store_into_the_padding_of_an_output(sanitize):
    def stores(count):
        five = np.zeros(5, np.int32)
        return launch("origins.stores_bytes", y=five, out=five, variant=count, sanitize=sanitize)

    assert stores(20).texts == []
    padded = stores(32)
    assert (kinds(padded), padded.errors) == ([("padding-store", "warning")], [0])
    assert padded.outputs[0].tolist() == [7] * 5
    for count in (33, -21):  # a negative count goes to an input
        assert ("out-of-bounds", "error" if sanitize else "fatal") in kinds(stores(count))


def test_scalar_stores_into_the_padding():
    def stores(index):
        return kinds(launch("origins.stores_one_element", out=np.zeros(5, np.int32), variant=index))

    assert stores(7) == [("padding-store", "warning")] * 3
    assert stores(8) == [("out-of-bounds", "error"), ("out-of-bounds", "fatal")]


@pytest.mark.parametrize(("place", "severity"), [("ub", "fatal"), ("a_pool", "error")])
def test_a_buffer_that_is_reserved_too_long_is_an_error_only_where_it_is_touched(place, severity):
    unused = launch(f"origins.reserves_past_{place}", variant=16)
    assert (kinds(unused), unused.errors) == ([("ub-overflow", "warning")], [0])
    (used,) = launch(f"origins.reserves_past_{place}", variant=17).findings
    assert (used["rule"], used["severity"]) == ("ub-overflow", severity)
    assert [each["action"] for each in used["places"]] == ["InitBuffer", "Duplicate"]


@pytest.mark.parametrize(
    ("variant", "severity"),
    [(0, "warning"), (1, "warning"), (2, "error"), (3, "error")],
    ids=["no next owner", "the next owner waits", "it does not", "a new buffer is there"],
)
def test_a_read_after_free_is_an_error_only_if_something_can_overwrite_it(variant, severity):
    outcome = launch("origins.reads_after_free", variant=variant)
    assert kinds(outcome) == [("use-after-free", severity)]
    assert outcome.at_lines() == {("use-after-free", line("reads freed"))}


def test_reset_does_not_wait_for_the_pipes():
    assert launch("origins.resets").texts == []
    lines = launch("origins.resets", variant=1).at_lines()
    assert lines == {("race-between-pipes", line("after Reset"))}


@pytest.mark.parametrize(
    ("variant", "race", "cache_line"),
    [
        (0, "warning", "warning"),
        (1, "warning", "warning"),
        (2, "error", "error"),
        (3, "warning", "error"),
    ],
)
def test_scalar_stores_of_one_value_by_several_cores(variant, race, cache_line):
    for seed in range(3):
        outcome = launch("origins.all_store_a_scalar", variant=variant, blocks=3, seed=seed)
        assert set(kinds(outcome)) == {
            ("race-between-cores", race),
            ("shared-cache-line", cache_line),
        }


def test_a_call_through_a_function_pointer_has_the_callers_line():
    (finding,) = launch("origins.through_a_function_pointer").findings
    place = finding["places"][0]
    assert place["file"].endswith("origins.cpp") and place["line"] == line("calls the pointer")


def test_a_crash_on_the_launching_thread_is_the_simulators(monkeypatch):
    pages = np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE), np.uint8)
    address, size = ctypes.c_void_p(pages.ctypes.data), ctypes.c_size_t(pages.size)
    assert ctypes.CDLL(None).mprotect(address, size, 0) == 0
    with monkeypatch.context() as patch:
        patch.setattr(sim_bench, "aligned_copy", lambda array: pages)
        outcome = launch("origins.resets")
    assert kinds(outcome) == [("simulator-fault", "fatal")] and all(outcome.errors)
    assert launch("origins.resets").texts == []
