"""Copies, cores, scheduling and fatal faults on one simulated device."""

import re
import subprocess
import sys

import numpy as np
import pytest
from support.sim_bench import KERNELS, kernel_target, launch, marked_line

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.toolchain import build

NUMBERS = np.arange(1024, dtype=np.int32)


def test_data_copy_rounds_down_to_32_bytes():
    x = np.arange(1, 65, dtype=np.float16)
    result = launch("chip.copy_count", x, out=0 * x, variant=40, sanitize=False).output
    np.testing.assert_array_equal(result, np.where(x <= 32, x, 0))


def test_data_copy_pad_fills_with_the_value_or_the_first_element():
    out = np.zeros((3, 8), np.int32)
    rows = NUMBERS[1:22].reshape(3, 7)[:, :5]
    with_value = launch("chip.padded_rows", NUMBERS, out=out).output
    np.testing.assert_array_equal(with_value, np.pad(rows, ((0, 0), (1, 2)), constant_values=-7))
    with_first = launch("chip.padded_rows", NUMBERS, out=out, variant=1).output
    np.testing.assert_array_equal(with_first, rows[:, [0, 1, 2, 3, 4, 0, 0, 0]])


def test_strides_count_blocks_in_ub_and_bytes_in_gm():
    result = launch("chip.unpadded_rows", NUMBERS, out=np.full((4, 4), -1, np.int32)).output
    assert result.tolist() == [[24 * row, 24 * row + 1, 24 * row + 2, -1] for row in range(4)]


@pytest.mark.parametrize(("variant", "combine"), [(0, np.sum), (1, np.max)])
def test_atomic_stores_of_more_blocks_than_cores(variant, combine):
    x = np.random.default_rng(0).integers(0, 99, (100, 8)).astype(np.float32)
    outcome = launch(
        "chip.atomic", x, out=0 * x[0], variant=variant, blocks=100, out_has_values=True
    )
    np.testing.assert_array_equal(outcome.output, combine(x, axis=0))


def test_fresh_ub_holds_poison():
    out = np.zeros(16, np.float16)
    assert np.isnan(launch("chip.fresh_ub", out=out, sanitize=False).output).all()


def test_a_seed_fixes_the_order_of_cores():
    def order(seed):
        out = np.zeros(49, np.int32)
        outcome = launch("chip.running_order", out=out, blocks=48, seed=seed, sanitize=False)
        return outcome.output[1:].tolist()

    assert order(0) == list(range(48))
    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == order(0)


@pytest.mark.parametrize(("task", "ratio"), [("mix_aic_1_1", 1), ("mix_aic_1_2", 2), ("aic", 0)])
def test_cube_and_vector_cores_know_who_they_are(task, ratio):
    out = np.zeros((3 + 3 * ratio, 8), np.int64)
    rows = launch("chip.identity", out=out, blocks=3, task=task).output[:, :5].tolist()
    assert rows[:3] == [[1, block, 3, 0, 1] for block in range(3)]
    assert rows[3:] == [[2, block, 3, block % ratio, ratio] for block in range(3 * ratio)]


def exchange(variant, seed=0):
    out = np.zeros(6, np.int32)
    options = {"blocks": 3, "task": "mix_aic_1_2", "variant": variant, "seed": seed}
    return launch("chip.cube_and_vector", out=out, **options)


@pytest.mark.parametrize("seed", range(3))
def test_cross_core_flags_order_cube_and_vector_cores(seed):
    assert exchange(0, seed).output.tolist() == [0, 1, 100, 101, 200, 201]
    races = [each for each in exchange(1, seed).findings if each["rule"] == "race-between-cores"]
    sides = {place["core"][:3]: place["line"] for place in races[0]["places"]}
    assert sides.keys() == {"aic", "aiv"}
    assert sides["aic"] == marked_line("chip", "cube reads")


def test_a_cube_core_needs_the_flag_of_both_its_vector_cores():
    (finding,) = exchange(2).findings
    waiting = finding["places"][0]
    assert (finding["rule"], waiting["core"]) == ("deadlock", "aic 0")
    assert waiting["line"] == marked_line("chip", "cube waits")


@pytest.mark.parametrize("barrier", range(4), ids=["SyncAll", "through GM", "mode 0", "IBSet"])
def test_barriers(barrier):
    out = np.zeros((5, 8), np.float32)
    result = launch("chip.rotate", y=0 * NUMBERS, out=out, blocks=5, variant=barrier, seed=3).output
    assert result[:, 0].tolist() == [1, 2, 3, 4, 0]


def test_a_barrier_of_more_blocks_than_cores_is_explained():
    (text,) = launch("chip.rotate", blocks=50).texts
    assert "50 blocks share 48 cores" in text


def test_pools_share_and_reuse_ub():
    assert launch("chip.pools").output[:24:8].tolist() == [0, 1, 2]


def test_printf_and_dump_tensor(capfd):
    assert launch("chip.prints", NUMBERS).errors == [0]
    assert capfd.readouterr().out.splitlines() == [
        "block 0: 1.500000 -2.0 text     7% ff",
        "DumpTensor: desc=9, rank=0, core=aiv 0, data_type=int32, position=GM, dump_size=4",
        "[0, 1,",
        " 2, 3]",
    ]


@pytest.mark.parametrize(
    ("variant", "rule", "marker", "words"),
    [
        (0, "crash", "null pointer", "Segmentation fault at address 0"),
        (1, "crash", None, "its stack is full"),
        (2, "ub-overflow", None, "reserved 18016 bytes where UB had 16608 left"),
        (3, "trap", "trap", "Trap()"),
        (4, "assertion", "assert", "GetBlockIdx() < 2"),
        (5, "barrier-skipped", "others wait", "aiv 0-1, 3: SyncAll waits"),
        (6, "deadlock", "polls", "polls memory that nobody changes"),
        (7, "hang", "spins", "loop for ever"),
        (8, "hang", "loops", "loop for ever"),
        (9, "out-of-bounds", "stray store", "SetValue writes"),
        (10, "deadlock", "no cube cores", "use SyncAll<true>"),
    ],
)
def test_a_kernel_that_would_stop_a_chip_is_named_without_the_sanitizer(
    variant, rule, marker, words
):
    timeout = 0.3 if rule == "hang" else 0
    outcome = launch("chip.stops", variant=variant, blocks=4, sanitize=False, timeout=timeout)
    (finding,) = outcome.findings
    assert (outcome.errors, finding["rule"], finding["severity"]) == ([507035], rule, "fatal")
    assert words in finding["text"]
    assert "rank 0, aiv 2" in finding["text"]
    if marker:
        assert marked_line("chip", marker) in [place["line"] for place in finding["places"]]
    assert launch("chip.stops", variant=-1, blocks=4).errors == [0], "the cores are reusable"


def test_a_crash_outside_a_kernel_still_ends_the_process():
    script = "from support.sim_bench import launch; launch('chip.pools'); import ctypes; "
    script += "ctypes.string_at(8)"
    command = [sys.executable, "-X", "faulthandler", "-c", script]
    done = subprocess.run(command, cwd=KERNELS.parents[2], capture_output=True, text=True)
    assert done.returncode == -11
    assert "Fatal Python error: Segmentation fault" in done.stderr


LACKING = """#include "bench.h"
void f(LocalTensor<bfloat16_t> t) {
  Add(t, t, t, 16, 1, BinaryRepeatParams());
#if __NPU_ARCH__ == 2201
  Cast(LocalTensor<int8_t>(), t, RoundMode::CAST_RINT, 16);
  Conv2D(t, t, t, 0);
  LoadData(t, t, LoadData2DParamsV2());
  LoadData3DParamsV1<half> older;
#endif
}
"""


IN_A_BRANCH = """#include "bench.h"
template <class T> void twice(LocalTensor<T> t) {
  if (std::is_same_v<T, %s>) {
    Add(t, t, t, 16);
    Sqrt(t, t, 16);
  }
}
void f() { twice(LocalTensor<bfloat16_t>()); }
"""


def test_a_counted_call_of_a_wrong_type_is_refused_only_if_it_can_be_reached():
    folder = generated_folder(
        {f"{name}.cpp": IN_A_BRANCH % name for name in ("half", "bfloat16_t")}
    )
    assert build(kernel_target([folder / "half.cpp"])).exists()
    with pytest.raises(BuildError) as failure:
        build(kernel_target([folder / "bfloat16_t.cpp"]))
    for line, name in ((4, "Add"), (5, "Sqrt")):
        assert re.search(rf"bfloat16_t.cpp:{line}:.*{name} does not take", failure.value.output)


def test_what_the_chip_or_the_simulator_lacks_does_not_compile():
    source = generated_folder({"lacking.cpp": LACKING}) / "lacking.cpp"
    with pytest.raises(BuildError) as failure:
        build(kernel_target([source]))
    for words in (
        "Add does not take this element type on this SoC",
        "no Cast between these two types",
        "Conv2D is a convolution instruction",
        "LoadData2DParamsV2 is an instruction of ascend950",
        "LoadData3DParamsV1 is for a convolution instruction",
    ):
        assert words in failure.value.output
    assert build(kernel_target([source], architecture=3510)).exists()
