"""How large passes choose their variant, on made-up machines. Times are nanoseconds a byte."""

import ctypes
import json
import random
from ctypes import c_bool, c_char_p, c_uint8, c_uint32, c_uint64
from pathlib import Path

import pytest

from comm_ops.build.runtime import runtime_include_dir, runtime_library
from comm_ops.build.toolchain import NATIVE_DIR, Target, build
from comm_ops.devices import passes

MIB = 1 << 20
LATE, CALLER, PEER = range(3)
RUNTIME = NATIVE_DIR / "runtime"
CLIFF = {"cached": 1.0, "prefetched": 0.95, "streamed": 25.0, "backward": 0.6, "buffered": 0.8}


@pytest.fixture(scope="module")
def shim():
    sources = [RUNTIME / f"{name}.cpp" for name in ("chooser", "choices", "text")]
    target = Target(
        "libchooser.so",
        [Path(__file__).with_name("shim.cpp"), *sources],
        include_dirs=[RUNTIME, runtime_include_dir()],
        libraries=[runtime_library()],
    )
    library = ctypes.CDLL(str(build(target)))
    library.look_up.argtypes = [c_uint32, c_uint64, c_uint64, c_uint8]
    library.record.argtypes = [c_uint64, c_uint64]
    library.next_bytes.restype, library.next_is_timed.restype = c_uint64, c_bool
    library.report.restype = c_char_p
    return library


class Program:
    def __init__(self, shim):
        self.shim, self.names = shim, passes.variants()
        shim.forget()

    def call(self, rate, size, *, placement=0, reader=LATE):
        """Its time a byte. `rate(variant, position, bytes)` is that of one slice."""
        variants = sum(1 << self.names.index(name) for name in CLIFF)
        self.shim.look_up(variants, placement, size, reader)
        done = total = 0
        while done < size:
            count = min(self.shim.next_bytes(), size - done)
            time = count * rate(self.names[self.shim.next_variant()], done, count)
            self.shim.record(count, int(time) if self.shim.next_is_timed() else 0)
            done, total = done + count, total + time
        return total / size

    def mean(self, rate, size, calls, **keywords):
        return sum(self.call(rate, size, **keywords) for _ in range(calls)) / calls

    def choices(self):
        return json.loads(self.shim.report())["choices"]

    @property
    def choice(self):
        return self.choices()[0]["variant"]


@pytest.fixture
def program(shim):
    return Program(shim)


def steady(rates):
    return lambda variant, *_: rates[variant]


@pytest.mark.parametrize("size", [MIB // 4, 8 * MIB, 128 * MIB])
@pytest.mark.parametrize("fastest", CLIFF)
def test_the_fastest_wins_and_then_trials_cost_little(program, fastest, size):
    rate = steady(CLIFF | {fastest: 0.4})
    program.mean(rate, size, 256 * MIB // size)
    assert program.choice == fastest
    assert program.mean(rate, size, 2048 * MIB // size) < 1.1 * 0.4


@pytest.mark.parametrize("size", [MIB // 4, 8 * MIB, 32 * MIB, 128 * MIB])
def test_a_new_placement_in_every_call_pays_for_no_cliff(program, size):
    rate = steady(dict.fromkeys(CLIFF, 25.0) | {"cached": 1.0, "prefetched": 1.0})
    worst = max(program.call(rate, size, placement=number) for number in range(600))
    # A smaller call makes no trials. A round on three such cliffs costs as much as 10 MiB.
    assert worst < (1.001 if size < 32 * MIB else 1 + 10 / 32)
    assert len(program.choices()) <= 256


def test_a_new_size_in_every_call_still_learns(program):
    for number in range(40):
        program.call(steady(CLIFF), 8 * MIB + 4096 * number)
    assert [each["variant"] for each in program.choices()] == ["backward"]


def test_placements_are_kept_apart_and_a_busy_one_outlasts_many_others(program):
    mirrored = CLIFF | {"streamed": 0.6, "backward": 25.0}
    for number in range(1000):
        program.call(steady(CLIFF), 4 * MIB, placement=0)
        program.call(steady(mirrored), 4 * MIB, placement=1)
        program.call(steady(CLIFF), MIB, placement=2 + number)
    assert [each["variant"] for each in program.choices()[1:3]] == ["streamed", "backward"]


@pytest.mark.parametrize("seed", range(10))
def test_preempted_slices_and_jitter_do_not_mislead(program, seed):
    chance = random.Random(seed)

    def rate(variant, _, count):
        return CLIFF[variant] * chance.uniform(0.9, 1.1) + (chance.random() < 0.05) * 1e8 / count

    program.mean(rate, 8 * MIB, 60)
    assert program.choice == "backward"


@pytest.mark.parametrize("drift", [0.97, 1.03])
def test_a_machine_whose_speed_drifts_does_not_mislead(program, drift):
    rates, slowness = CLIFF | {"streamed": 0.3, "backward": 0.25, "buffered": 0.3}, 1.0

    def rate(variant, _, count):
        nonlocal slowness
        slowness *= drift ** (count / MIB)
        return rates[variant] * slowness

    while not program.choices() or not program.choices()[0]["rounds"]:
        program.call(rate, 4 * MIB)
    assert program.choice == "backward"


@pytest.mark.parametrize("faulting_bytes", range(8 * MIB, 160 * MIB, 5 * MIB))
def test_page_faults_hide_a_cliff_only_while_they_last(program, faulting_bytes):
    on_the_cliff = 0

    def rate(variant, _, count):
        nonlocal faulting_bytes, on_the_cliff
        faulting_bytes -= count
        on_the_cliff += count * (variant == "streamed" and faulting_bytes < 0)
        return 30.0 if faulting_bytes >= 0 else CLIFF[variant]

    program.mean(rate, 64 * MIB, 8)
    assert program.choice == "backward"
    # At most the 8 MiB between two looks at the speed, and the samples of one trial.
    assert on_the_cliff < 16 * MIB


def test_plain_stores_are_timed_once_their_lines_are_back_in_the_cache(program):
    size, cached, busy = 4 * MIB, set(), True

    def rate(variant, position, count):
        pages = set(range(position // 4096, (position + count) // 4096))
        if variant not in ("cached", "prefetched"):
            cached.difference_update(pages)
            return 1.0
        hits = 0 if busy else len(pages & cached) / max(len(pages), 1)
        cached.update(pages)
        return 0.6 * hits + 4.0 * (1 - hits)

    program.mean(rate, size, 40, reader=CALLER)
    assert program.choice == "streamed"
    # Streaming is as fast as ever, so only a new round can show the change.
    busy = False
    program.mean(rate, size, 200, reader=CALLER)
    assert program.choice in ("cached", "prefetched")


@pytest.mark.parametrize(
    ("reader", "streamed", "choice"),
    [
        *((CALLER, 0.95, "cached"), (CALLER, 0.9, "streamed")),
        *((PEER, 0.7, "cached"), (PEER, 0.6, "streamed")),
        *((LATE, 1.2, "cached"), (LATE, 1.1, "streamed")),
    ],
)
def test_what_a_store_leaves_for_later_work_counts(program, reader, streamed, choice):
    rate = steady(dict.fromkeys(CLIFF, 2.0) | {"cached": 1.0, "streamed": streamed})
    program.mean(rate, MIB, 200, reader=reader)
    assert program.choice == choice


def test_a_choice_that_turns_slow_is_left_at_once(program):
    program.mean(steady(CLIFF), 64 * MIB, 100)
    assert program.mean(steady(CLIFF | {"backward": 25.0}), 64 * MIB, 10) < 1.6
    assert program.choice == "buffered"


def test_a_machine_whose_speed_keeps_changing_is_not_always_on_trial(program):
    for number in range(200):
        program.call(steady(dict.fromkeys(CLIFF, 10.0 ** (number % 2))), 32 * MIB)
    assert program.choices()[0]["rounds"] < 30
