"""Objects lie far apart in the host's addresses. That must not show, whatever the host allows."""

import ctypes
import mmap
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import sim_bench
from support.sim_bench import launch

from comm_ops.devices.memory import Buffer
from comm_ops.devices.runtime import load_runtime


@pytest.fixture(params=["device", "host"])
def rows(request):
    """Four arguments in one allocation. Device memory gets a second address; the rest a copy."""
    if request.param == "host":
        yield np.zeros((4, 256), np.int32)
        return
    acl = load_runtime()
    acl.call("aclrtSetDevice", 0)
    buffer = Buffer(acl, 4096, host_visible=True)
    buffer.fill(0)
    yield buffer.view().view(np.int32).reshape(4, 256)
    buffer.free()
    acl.call("aclrtResetDevice", 0)


def launch_on(arguments, kernel, **options):
    given = iter(arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sim_bench, "aligned_copy", lambda array: next(given))
        return launch(f"origins.{kernel}", **options)


def test_views_of_one_allocation_are_told_apart(rows):
    rows[0].view(np.int64)[0] = 1024
    (text,) = launch_on(rows, "jumps_from_out").texts
    assert "bytes 1024..1056 of out, which has 1024" in text and not rows[3].any()
    rows[0].view(np.int64)[0] = 992
    assert launch_on(rows, "jumps_from_out").output.tolist() == [0] * 248 + [7] * 8


@pytest.mark.parametrize("start", [0, 8])
def test_an_output_within_an_input_stays_there(rows, start):
    arguments = [rows[0], rows[1], rows[0, start:], rows[3]]
    outcome = launch_on(arguments, "reads_what_it_stored", variant=start, out_has_values=True)
    assert outcome.output[:2].tolist() == [5, 5]


@pytest.mark.parametrize("rows", ["device"], indirect=True)
def test_an_address_that_the_caller_passes_as_data(rows):
    rows[1] = np.arange(256)
    rows[0].view(np.int64)[0] = rows[1].ctypes.data
    output = launch_on(rows, "follows_the_callers_address", variant=8).output
    assert output[:8].tolist() == list(range(8, 16))


def test_a_kernel_can_have_the_chips_distances_in_ub():
    assert launch("origins.measures_ub", out=np.zeros(1, np.int64)).output[0] == 256


def passes_rows_on(ranks):
    x = np.arange(ranks * 8, dtype=np.int32).reshape(ranks, 8)
    outcome = launch("origins.reads_a_peers_window", x, out=0 * x[0], ranks=ranks)
    assert outcome.texts == []
    np.testing.assert_array_equal(outcome.outputs, np.roll(x, 1, 0))


def with_few_addresses():
    """As with 39 bits, nothing can be mapped from 1 TiB up to where the system puts programs."""
    system_map = ctypes.CDLL(None).mmap
    system_map.restype = ctypes.c_size_t
    start, size = ctypes.c_size_t(1 << 40), ctypes.c_size_t(80 << 40)
    system_map(start, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_size_t(0))

    passes_rows_on(3)
    hasty = launch("origins.reads_a_peers_window", ranks=2, variant=1)
    assert {each["rule"] for each in hasty.findings} == {"race-between-ranks"}
    past = launch("origins.signals_at_an_offset", np.full((2, 4), 64 << 20), ranks=2)
    assert ["at least 65 MB" in each["message"] for each in past.leading] == [True]
    (text,) = launch("origins.jumps_from_out", np.full(4, 8192), variant=5).texts
    assert "bytes 8192..8196 of out" in text
    assert launch("origins.jumps_in_ub").output[0] == 64
    padded = launch("origins.stores_one_element", out=np.zeros(5, np.int32), variant=7)
    assert {each["rule"] for each in padded.findings} == {"padding-store"}


def with_a_limit():
    large = np.zeros(1 << 28, np.uint8)
    assert launch("origins.resets").texts == []
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 27), resource.RLIM_INFINITY))
    (text,) = launch_on([large] * 4, "resets").texts
    assert "simulator-fault" in text and "ulimit -v" in text
    assert launch("origins.resets").texts == []


@pytest.mark.parametrize("scenario", [with_few_addresses, with_a_limit])
def test_on_a_tight_host(scenario):
    launch("origins.resets")  # compiles
    code = f"from runpy import run_path; run_path({__file__!r})[{scenario.__name__!r}]()"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "HCCL_BUFFSIZE": "4"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_more_windows_than_there_are_places_for(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "4")
    passes_rows_on(17)
