"""shmem, with each rank a process of a program that launches its kernels directly."""

import contextlib
import functools
import itertools
import os
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from comm_ops.build.compiler import BuildError
from comm_ops.build.direct import DirectBuild, build_direct
from comm_ops.build.sim_library import KERNEL_INCLUDES
from comm_ops.build.toolchain import Target, build

HERE = Path(__file__).parent
(
    NONE,
    NO_BARRIER,
    NO_QUIET,
    NO_WAIT,
    WAITS_FOR_LESS,
    WAITS_FOR_TOO_MUCH,
    SKIPS_BARRIER,
    VECTOR_CORES_ONLY,
    SHARED_LINE,
    OVERRUN,
    NO_SUCH_PE,
    NOT_SYMMETRIC,
    BAD_POINTER,
    BUFFER_IN_USE,
    TESTS,
) = range(15)
FAILED = 3


@dataclass
class Rank:
    status: int
    printed: dict
    errors: str

    @property
    def findings(self):
        """The rule and the lines of each."""
        blocks = re.findall(r"^comm-ops: \w+ \[([\w-]+)\].*\n((?:  .*\n)*)", self.errors, re.M)
        return [(rule, set(re.findall(r"(\w+\.\w+:\d+): rank", text))) for rule, text in blocks]


def line(mark):
    (found,) = [
        f"{name}:{number}"
        for name in ("kernels.h", "ranks.asc")
        for number, text in enumerate((HERE / name).read_text().splitlines(), 1)
        if text.endswith(f"  // {mark}")
    ]
    return found


def values_of(pe, pes):
    return list(range(1000 * (pe % pes + 1), 1000 * (pe % pes + 1) + 200))


@functools.cache
def program():
    return build_direct(DirectBuild("ranks", [HERE / "ranks.asc"]))


@contextlib.contextmanager
def started(scenario, variant=0, pes=2, only=None, address=None, **variables):
    # Holding the port keeps other tests from choosing it.
    with socket.socket() as port, contextlib.ExitStack() as stack:
        port.bind(("127.0.0.1", 0))
        address = address or f"tcp://127.0.0.1:{port.getsockname()[1]}"
        processes = []
        for pe in only or range(pes):
            process = subprocess.Popen(
                [program(), scenario, str(variant), str(pe), str(pes), address],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | variables,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def ended(process, given=""):
    output, errors = process.communicate(given, timeout=100)
    rows = [row.split() for row in output.splitlines()]
    return Rank(process.returncode, {row[0]: list(map(int, row[1:])) for row in rows}, errors)


def run(scenario, *arguments, **options):
    with started(scenario, *arguments, **options) as processes:
        if scenario in ("unique_id", "attached"):
            secret = processes[0].stdout.readline()
            for process in processes[1:]:
                process.stdin.write(secret)
                process.stdin.flush()
        return [ended(process) for process in processes]


def printed(scenario, *arguments, **options):
    ranks = run(scenario, *arguments, **options)
    assert [(rank.errors, rank.status) for rank in ranks] == [("", 0)] * len(ranks)
    return [rank.printed for rank in ranks]


@pytest.mark.parametrize("sanitize", "10")
def test_every_form_of_transfer_brings_the_neighbours_values(sanitize):
    for pe, rank in enumerate(printed("transfers", pes=3, COMM_OPS_SANITIZE=sanitize)):
        sent = np.array(values_of(pe - 1, 3))
        expected = np.zeros((18, 256), int)
        expected[0, :200] = values_of(pe, 3)
        expected[1:14, :200] = sent
        for slot, row in itertools.product((14, 15), range(4)):
            expected[slot, 7 * row : 7 * row + 5] = sent[50 * row : 50 * row + 5]
        expected[16, :20:2] = sent[:30:3]
        expected[17, [0, 16]] = sent[3], 1 + 2 + 3
        np.testing.assert_array_equal(np.reshape(rank["slots"], (18, 256)), expected)


@pytest.mark.parametrize("seed", "03")
@pytest.mark.parametrize(
    ("scenario", "variant"),
    [
        ("barrier", NONE),
        ("signal", NONE),
        ("signal", TESTS),
        ("twice", 0),
        ("host_reads_early", 0),
        ("unique_id", NONE),
        ("attached", NONE),
    ],
)
def test_ordered_exchanges_are_right_and_silent(scenario, variant, seed):
    ranks = printed(scenario, variant, pes=3, COMM_OPS_SCHEDULE_SEED=seed)
    assert [rank["out"] for rank in ranks] == [values_of(pe - 1, 3) for pe in range(3)]


@pytest.mark.parametrize("scenario", ["count", "own_signals"])
def test_one_rank_waits_for_all(scenario):
    gathered = printed(scenario, pes=4)[0]["out"]
    assert gathered == [value for pe in (1, 2, 3) for value in values_of(pe, 4)[:8]]


def test_the_barrier_of_all_cores_takes_in_the_cube():
    assert [rank["out"] for rank in printed("cube")] == [[8], [7]]


@pytest.mark.parametrize(
    ("scenario", "variant", "rule", "marks"),
    [
        ("barrier", NO_BARRIER, "race-between-ranks", ["barrier put", "consume"]),
        ("cube", VECTOR_CORES_ONLY, "race-between-ranks", ["cube store", "cube load"]),
        ("signal", NO_QUIET, "race-between-ranks", ["signal put", "consume"]),
        ("signal", NO_WAIT, "race-between-ranks", ["signal put", "consume"]),
        ("signal", WAITS_FOR_LESS, "race-between-ranks", ["signal put", "consume"]),
        ("twice", 1, "race-between-ranks", ["signal put", "consume"]),
        ("count", WAITS_FOR_LESS, "race-between-ranks", ["count put", "consume"]),
        ("own_signals", SHARED_LINE, "shared-cache-line", ["own signal"]),
        ("host_reads_early", 1, "race-between-ranks", ["lone put"]),
        ("signal", WAITS_FOR_TOO_MUCH, "deadlock", ["wait"]),
        ("misused", OVERRUN, "out-of-bounds", ["overrun"]),
        ("misused", BAD_POINTER, "out-of-bounds", ["bad pointer"]),
        ("misused", NO_SUCH_PE, "shmem-usage", ["no such pe"]),
        ("misused", NOT_SYMMETRIC, "shmem-usage", ["not symmetric"]),
        ("misused", BUFFER_IN_USE, "race-between-pipes", ["first user", "second user"]),
    ],
)
def test_a_slip_is_reported_at_its_lines(scenario, variant, rule, marks):
    rank = run(scenario, variant, pes=3)[0]
    assert rank.findings == [(rule, set(map(line, marks)))], rank.errors
    assert rank.status == FAILED


def test_one_verdict_for_all_ranks_accepts_a_race_but_no_failed_call(tmp_path):
    def judged(address, *flags):
        script = f"for pe in 0 1; do $0 barrier {NO_BARRIER} $pe 2 {address} & done; wait"
        command = [sys.executable, "-m", "comm_ops", "run", *flags, "--", "sh", "-c", script]
        done = subprocess.run(
            [*command, program()], cwd=tmp_path, capture_output=True, text=True, timeout=100
        )
        return done.returncode, done.stdout

    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        assert judged(address, "--accept-findings")[0] == 1
        status, output = judged(address)
    assert (status, "accepted: [race-between-ranks]" in output) == (0, True)
    status, output = judged("nonsense")
    assert (status, "aclshmemx_init_attr" in output) == (3, True)


def test_a_deadlock_says_what_each_rank_waits_for():
    waiting, leaving = run("barrier", SKIPS_BARRIER)
    assert f"{line('barrier')}: rank 0, aiv 0: aclshmemx_barrier_all_vec waits for rank 1" in (
        waiting.errors
    )
    assert f"{line('finalize')}: rank 1, host: aclshmem_finalize waits for rank 0" in leaving.errors
    errors = run("signal", WAITS_FOR_TOO_MUCH)[0].errors
    assert re.search("waits for a value >= 3 in bytes 0..4 of rank 0's .*, and finds 2", errors)


def test_ranks_in_step_hear_of_a_deadlock_in_the_launch_itself():
    waiting, leaving = run("attached", SKIPS_BARRIER)
    assert waiting.findings == [("deadlock", {line("barrier")})]
    assert "in kernel by_barrier: stopped because of a deadlock on rank 0" in leaving.errors


def test_a_freed_block_is_named():
    block = f"1's symmetric block from {line('heap')}, which has been freed at {line('free')}"
    assert f"writes bytes 0..800 of rank {block}" in run("freed")[0].errors


def test_peers_see_what_the_host_and_plain_kernels_write():
    for pe, rank in enumerate(run("host_writes")):
        other = 1 - pe
        changed = [0x01010101 * (other + 1)] * 2 + [-other, values_of(other, 2)[3]]
        assert rank.printed["out"] == values_of(other, 2)
        assert rank.printed["again"] == rank.printed["remote"] == changed
        assert rank.printed["overrun"] != [0]
        assert rank.findings == []


def test_the_host_puts_and_gets():
    for pe, rank in enumerate(printed("host_transfers")):
        assert (rank["out"], rank["flag"]) == (values_of(pe - 1, 2), [6 - pe])


def test_a_gigabyte_takes_only_the_memory_that_is_used():
    for pe, rank in enumerate(run("gigabyte")):
        shown = rank.printed
        assert shown["out"] == values_of(pe - 1, 2)
        assert (shown["second"], shown["third"], shown["misalignment"]) == ([0], [1], [0])
        assert 0 < shown["megabytes"][0] < 300
        assert "raise local_mem_size" in rank.errors


def test_ranks_need_not_make_the_same_launches():
    assert printed("staggered")[1]["out"] == values_of(0, 2)


def test_a_kernel_without_shmem_waits_for_no_peer():
    with started("alone") as (launching, idle):
        rows = [launching.stdout.readline() for _ in range(4)]
        assert rows == ["initialised 0\n", "out 5\n", "heap 6\n", "paused\n"]
        idle.stdin.write("\n")
        idle.stdin.flush()
        assert (ended(launching).status, ended(idle).status) == (0, 0)


def test_teams():
    ranks = printed("teams", pes=4)
    for name, expected in [
        ("odd", [-1, 0, -1, 1]),
        ("row", [1, 0, 3, 2]),
        ("column", [2, 3, 0, 1]),
        ("destroyed", [-1] * 4),
    ]:
        assert [rank[name][0] for rank in ranks] == expected, name


@pytest.mark.parametrize(
    ("scenario", "variant", "message"),
    [
        ("disagree", 0, r"rank 0 allocates 64 bytes .*, but rank 1 allocates 128 bytes"),
        ("disagree", 1, r"rank 0 allocates 64 bytes at offset [1-9]\d+, but .* at offset 0"),
        ("disagree", 2, r"rank 0 allocates 64 bytes .*, but rank 1 finalizes"),
        ("other_size", 0, r"local_mem_size of 1073741824, but rank 1 has .* of 536870912"),
    ],
)
def test_ranks_that_disagree_are_all_told(scenario, variant, message):
    for rank in run(scenario, variant):
        assert re.search(message, rank.errors), rank.errors
        assert rank.printed.get("block") != [1]
        assert rank.status == FAILED


@pytest.mark.parametrize("how", range(3), ids=["dies", "exits", "global exit"])
def test_a_rank_that_leaves_ends_the_wait_for_it(how):
    rank = run("leave", how)[0]
    assert rank.findings[0] == ("peer-failed", {line("await")})
    assert "rank 1" in rank.errors.splitlines()[0]
    assert rank.status == FAILED


@pytest.mark.parametrize(
    ("pe", "message"), [(0, "rank 1 did not join"), (1, "rank 0 did not open")]
)
def test_a_rank_that_never_comes(pe, message):
    (rank,) = run("impatient", only=[pe])
    assert f"{message} the communicator within 1 s (shm_init_timeout)" in rank.errors
    assert rank.printed["initialised"] == [-7]
    assert "aclshmem_malloc: shmem is not initialised" in rank.errors
    assert [rule for rule, _ in rank.findings] == ["shmem-usage"]


@pytest.mark.parametrize(
    "address", ["127.0.0.1:8766", "tcp://127.0.0.1", "tcp://:1", "tcp://a:1e3"]
)
def test_a_bad_address_is_refused(address):
    (rank,) = run("barrier", pes=1, address=address)
    assert f'ip_port is "{address}"; write it like' in rank.errors


def test_what_is_left_out_does_not_build(tmp_path):
    calls = [
        "aclshmemx_udma_quiet",
        "aclshmem_int32_atomic_fetch_add",
        "aclshmemx_putmem_on_stream",
    ]
    source = tmp_path / "lacking.cpp"
    source.write_text(f'#include "shmem.h"\nvoid kernel() {{ {"(0); ".join(calls)}(0); }}\n')
    target = Target("liblacking.so", [source], KERNEL_INCLUDES, flags=["-D__CCE_AICORE__=220"])
    with pytest.raises(BuildError) as refusal:
        build(target)
    for call in calls:
        assert f"{call} is a part of shmem that the simulator lacks" in str(refusal.value)
