"""The runtime on real threads and processes. The scenarios themselves are in the C++ files here."""

import os
import re
from typing import NamedTuple

import pytest
from support.runtime_scenarios import SOURCES, run_scenario

SHARED = ("threads", "processes")
EVERY_WAY = (*SHARED, "engine")
CPU, SIM = ("cpu",), ("sim",)


class Run(NamedTuple):
    name: str
    mode: str
    ranks: int
    device: str
    repeats: int

    def __str__(self):
        return "-".join(map(str, self))

    def check(self, sanitizer=None):
        run_scenario(
            self.name, self.mode, self.ranks, self.repeats, sanitizer,
            COMM_OPS_DEVICE=self.device, HCCL_BUFFSIZE="1",
        )  # fmt: skip


def runs(name, modes=("processes",), ranks=3, devices=CPU, repeats=1):
    return [Run(name, mode, ranks, device, repeats) for mode in modes for device in devices]


RUNS = [
    *runs("collectives", (*EVERY_WAY, "engine-on-one-host")),
    *runs("collectives", EVERY_WAY, ranks=1),
    *runs("collectives", SHARED, ranks=2, devices=SIM),
    *runs("overlapping_buffers", ("processes", "engine"), ranks=2),
    *runs("reductions"),
    *runs("device_memory_is_read_in_place", SHARED),
    *runs("uneven_exchanges", EVERY_WAY, repeats=24),
    *runs("uneven_exchanges", ("processes", "engine"), ranks=1, repeats=8),
    *runs("uneven_exchanges", SHARED, ranks=2, devices=SIM, repeats=8),
    *runs("uneven_exchanges", ("processes", "engine"), ranks=64, repeats=2),
    *runs("pieces_are_read_in_place", SHARED),
    *runs("engine_carries_no_padding", ("engine",)),
    *runs("pieces_take_the_memory_that_they_need", ("processes", "engine")),
    *runs("disagreement_about_pieces", EVERY_WAY),
    *runs("rejection", EVERY_WAY, devices=CPU + SIM),
    *runs("rejection", ranks=1),
    *runs("rejection_by_several_ranks", EVERY_WAY, ranks=5),
    *runs("rejection_in_stage_one", EVERY_WAY, devices=CPU + SIM),
    *runs("rejection_meets_refusal", SHARED),
    *runs("rejection_after_the_last_exchange", EVERY_WAY),
    *runs("windows_alternate", EVERY_WAY),
    *runs("call_number_passes_32_bits", ("processes", "engine"), ranks=2),
    *runs("sizes_beyond_32_bits", ranks=2),
    *runs("soak", SHARED, ranks=2, repeats=5000),
    *runs("soak", ("threads",), devices=SIM, repeats=500),
    *runs("disagreement", EVERY_WAY, devices=CPU + SIM),
    *runs("disagreement_leaves_free_axes_alone"),
    *runs("buffer_size_is_read_for_each_communicator", ("processes", "engine")),
    *runs("disagreement_without_majority", ranks=2),
    *runs("disagreement_about_the_group", SHARED),
    *runs("disagreement_in_mid_transfer", EVERY_WAY),
    *runs("timeout", EVERY_WAY),
    *runs("slow_reader_gets_no_stale_data", SHARED, ranks=2),
    *runs("slow_rank_that_makes_progress", ranks=2),
    *runs("death", ("processes", "engine"), repeats=0),
    *runs("death", ("engine-on-one-host",), repeats=2),
    *runs("early_leaver", SHARED),
    *runs("kernel_fails_in_mid_transfer", SHARED, devices=CPU + SIM),
    *runs("waits_can_be_watched", SHARED, ranks=2, devices=SIM),
    *runs("refusal_on_one_rank", EVERY_WAY, devices=CPU + SIM),
    *runs("refusal_is_heard_without_another_call", SHARED, devices=CPU + SIM),
    *runs("refusal_on_all_ranks", EVERY_WAY, devices=CPU + SIM),
    *runs("refusal_concerns_its_own_group", EVERY_WAY),
    *runs("dropped_call_is_a_refusal", EVERY_WAY, devices=SIM),
    *runs("like_calls_in_another_order", EVERY_WAY),
    *runs("two_threads_at_once", ranks=2),
    *runs("streams_overtake_each_other", ranks=1, devices=SIM),
    *runs("interrupted_wait", ranks=2, devices=CPU + SIM),
    *runs("interrupted_joining", ranks=2),
    *runs("kernel_outlives_an_interruption", ranks=1, devices=SIM),
    *runs("timeout_names_its_setting", ranks=2),
    *runs("forked_child_harms_nothing", ("processes", "engine"), ranks=2),
    *runs("forked_child_harms_nothing", ranks=2, devices=SIM),
    *runs("rank_never_joins", ranks=2),
    *runs("rank_zero_never_comes", ranks=2),
    *runs("callers_do_not_fit"),
    *runs("threads_join_by_root_info", ("threads",)),
    *runs("communicators_leave_nothing", ("processes", "engine")),
    *runs("memory", ("threads",), ranks=1),
    *runs("devices_and_contexts", ("threads",), ranks=1),
    *runs("streams_behave_like_a_card", ("threads",), ranks=1, devices=SIM),
    *runs("tensors", ("threads",), ranks=1),
    *runs("executors", ("threads",), ranks=1, devices=CPU + SIM),
    *runs("prepared_call", ("threads",), ranks=1, devices=CPU + SIM),
]


def kibibytes(output):
    """Each rank's resident memory and page tables, as (before, after)."""
    found = re.findall(r"(\d+) KiB before, (\d+) KiB after", output)
    return [(int(before), int(after)) for before, after in found]


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_scenario(run):
    run.check()


@pytest.mark.soak
@pytest.mark.parametrize("run", RUNS, ids=str)
@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_scenario_is_clean_under_sanitizer(run, sanitizer):
    run.check(sanitizer)


def test_no_scenario_is_forgotten():
    written = {
        name
        for source in SOURCES.glob("*.cpp")
        for name in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)
    }
    assert written == {run.name for run in RUNS} | {"footprint", "other_user_cannot_attach"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a rank as another user")
def test_other_user_cannot_attach():
    run_scenario("other_user_cannot_attach")


def test_eight_ranks_finish_on_two_cores():
    assert len(kibibytes(run_scenario("soak", ranks=8, repeats=2000, cores=2))) == 8


def test_memory_per_rank_is_linear_in_the_rank_count():
    per_peer = {}
    for ranks in (16, 64):
        growth = [
            after - before for before, after in kibibytes(run_scenario("footprint", ranks=ranks))
        ]
        per_peer[ranks] = max(growth) / ranks
        print(f"{ranks} ranks: at most {max(growth)} KiB a rank")
    # Quadratic growth would make it four times as much.
    assert per_peer[64] < 1.5 * per_peer[16]


@pytest.mark.parametrize(
    ("ranks", "calls"),
    [
        (2, 50_000),
        pytest.param(2, 1_000_000, marks=pytest.mark.soak),
        pytest.param(4, 1_000_000, marks=pytest.mark.soak),
        pytest.param(8, 1_000_000, marks=pytest.mark.soak),
    ],
)
def test_memory_stays_flat_over_many_calls(ranks, calls):
    output = run_scenario("soak", ranks=ranks, repeats=calls)
    print(output)
    growth = [after - before for before, after in kibibytes(output)]
    # The smallest leak that malloc allows, 32 bytes a call, would be six times this.
    assert len(growth) == ranks and max(growth) <= 256
