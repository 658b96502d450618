"""Programs from `comm-ops compile`: how kernels are launched, and what the sanitizer finds."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from comm_ops.build.cache import cache_root

SOURCES = Path(__file__).parent / "program"
KINDS = SOURCES / "kinds.asc"


def run(program, scenario, **variables):
    command = [program, scenario]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=os.environ | variables
    )


def printed(program, scenario, **variables):
    """The lines of a scenario that must go well."""
    done = run(program, scenario, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    first, *lines = done.stdout.splitlines()
    assert first == "initialised"
    return lines


def line_of(comment):
    lines = KINDS.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"kinds.asc:{number}"


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("forms", ["stored: " + " ".join(map(str, range(1, 16)))]),
        ("copied_at_the_launch", ["stored: 2 4 6 8"]),
        ("null_stream", ["stored: 21", "stored: 22"]),
        ("initialisers", ["1"]),
        ("inline_functions", ["device: 2201", "host: -1"]),
        ("system_workspace", ["marked: 1.67772e+07 1", "stored: 1", "set: 1.67772e+07"]),
        ("functions_of_the_cores", ["stored: 81"]),
        ("frees_host_memory", ["107000", "0", "107000"]),
        ("chip", ["Ascend910B1 48 24 24"]),
        ("sound", ["2 1", "synchronised: 0"]),
        ("stream_that_runs_at_once", ["2", "synchronised: 0"]),
        ("all_bits_set", ["synchronised: 0"]),
        ("rows", ["copied: 2 2", "synchronised: 0"]),
    ],
)
def test_a_sound_program(program, scenario, expected):
    assert printed(program, scenario) == expected


def test_the_task_type_is_stated_or_follows_from_the_code(program):
    lines = (line.split(": ") for line in printed(program, "task_types") if line)
    assert {kernel: "".join(sorted(cores)) for kernel, cores in lines} == {
        "as_vector": "V",
        "as_cube": "C",
        "as_pair": "CV",
        "as_triple": "CVV",
        "stated_pair": "CV",
        "stated<KERNEL_TYPE_AIC_ONLY>": "C",
        "stated<KERNEL_TYPE_MIX_AIC_1_2>": "CVV",
        "inferred<true, false>": "C",
        "inferred<false, true>": "V",
        "inferred<true, true>": "CVV",
        "unguarded_product": "C",
        "unguarded_vector": "V",
        "scalar_only": "V",
        "flags_only": "CVV",
    }


def test_a_tiling_from_the_host_reaches_the_kernel(program):
    """Kernels count on a split that is even, and along M in a tie."""
    square, _, dumped, deep, *_ = printed(program, "tiling_by_value")
    assert (square, deep, dumped) == ("256 x 512 x 64", "16 x 16 x 64", "[7, 8]")


def test_the_environment_picks_the_model_but_not_another_soc(program):
    assert printed(program, "chip", COMM_OPS_CORES="40") == ["Ascend910B3 40 20 20"]
    done = run(program, "null_stream", COMM_OPS_SOC="ascend950")
    assert done.returncode == 3
    assert "built for ascend910b, but the device is ascend950" in done.stderr


INPUT = "input, allocated at " + line_of("the input's allocation")


@pytest.mark.parametrize(
    ("scenario", "rule", "words", "comment"),
    [
        ("overrun", "out-of-bounds", "bytes 256..768 of input (allocated at", "the load"),
        ("jump_to_the_next_block", "out-of-bounds", "of input (allocated at", "the plain store"),
        (
            "overrun_through_a_table",
            "out-of-bounds",
            "520..524 of input",
            "the store through a table",
        ),
        ("host_pointer", "out-of-bounds", "of from, which is not device memory", "the load"),
        ("freed", "out-of-bounds", f"from ({INPUT}), which aclrtFree has freed", "the load"),
        ("never_written", "uninitialized", "0..512 of from (output, allocated at", "the load"),
        ("written_in_part", "uninitialized", "bytes 256..512 of output", "the load"),
        ("garbage_in_a_later_launch", "uninitialized", "never written when DataCopy", "the branch"),
        ("race", "race-between-cores", f"of from ({INPUT})", "the store"),
        ("crashes", "crash", "the kernel crashed", "the crash"),
        ("deadlock", "deadlock", "in kernel wait_for_nobody", "the wait"),
    ],
)
def test_a_kernels_fault_fails_the_synchronisation_and_the_program(
    program, scenario, rule, words, comment
):
    done = run(program, scenario)
    assert done.returncode == 3
    assert f"[{rule}]" in done.stderr
    assert words in done.stderr
    assert f"{line_of(comment)}: " in done.stderr
    assert "synchronised: 5070" in done.stdout


@pytest.mark.parametrize(
    ("scenario", "words", "comment"),
    [
        ("fetched_early", "aclrtMemcpy reads output", "the launch before the copy"),
        ("freed_early", "aclrtFree frees input", "the launch before the free"),
    ],
)
def test_the_host_must_wait_for_a_kernel(program, scenario, words, comment):
    done = run(program, scenario)
    assert done.returncode == 3
    assert f"error [missing-synchronization] in kernel copy: {words}" in done.stderr
    assert line_of(comment) in done.stderr
    assert printed(program, scenario, COMM_OPS_SANITIZE="0") == ["synchronised: 0"]


def test_garbage_that_reaches_the_host_is_a_warning(program):
    done = run(program, "garbage_on_the_host")
    assert done.returncode == 0
    assert (
        "warning [uninitialized] in kernel copy: aclrtMemcpy brings bytes 256..512" in done.stderr
    )
    assert line_of("the load") in done.stderr


def test_a_launch_that_is_refused_says_why(program):
    done = run(program, "no_blocks")
    reason = "kernel as_vector was not launched: the number of blocks is 0"
    assert f"{line_of('the empty launch')}: {reason}" in done.stderr
    assert done.stdout.splitlines()[1:] == ["last error: 100000", "synchronised: 100000"]
    assert done.returncode == 3
    for scenario, words in [
        ("called_as_a_function", "without <<<"),
        ("destroyed_stream", "stream"),
    ]:
        done = run(program, scenario)
        assert done.returncode == 3
        assert words in done.stderr.partition("was not launched: ")[2]


def test_the_host_cannot_call_a_function_of_the_cores(program):
    done = run(program, "host_calls_a_core_s_function")
    assert done.returncode == 3
    assert "host code calls Half, which is __aicore__" in done.stderr


def test_the_host_goes_on_after_a_division_by_zero(program):
    done = run(program, "divides_on_the_host")
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["stored: 1", "stored: 2"])
    if platform.machine() == "x86_64":
        assert "warning [division-by-zero] in host code" in done.stderr
        assert "-g shows the line" in done.stderr


def test_each_side_has_its_own_assert(program):
    done = run(program, "host_assertion")
    assert done.returncode == -6
    assert "Assertion `stream == nullptr' failed" in done.stderr
    # The program ends without waiting for this kernel.
    done = run(program, "kernel_assertion")
    assert done.returncode == 3
    assert "the value is 0" in done.stdout
    assert "[assertion]" in done.stderr


def test_a_program_needs_only_the_folder_beside_it(program, tmp_path):
    moved = Path(shutil.copy(program, tmp_path))
    assert printed(moved, "initialisers") == ["1"]
    shutil.copytree(program.with_name("program.libs"), tmp_path / "program.libs")
    loaded = subprocess.check_output(["ldd", moved], text=True)
    assert loaded.count(f"{tmp_path}/program.libs/libcomm_ops_") == 2
    assert str(cache_root()) not in loaded
