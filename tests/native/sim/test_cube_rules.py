"""Each rule on Mmad and Fixpipe is silent on a correct kernel, and speaks at the faulty line."""

import numpy as np
import pytest
from support.sim_bench import kernel_target, launch, marked_line

from comm_ops.build.cache import generated_folder
from comm_ops.build.sim_errors import SimBuildError, explained
from comm_ops.build.toolchain import build

ERRORS = {
    "past_l0a": ("out-of-bounds", "reads bytes 64000..66048 of L0A, which has 65536"),
    "past_l0b": ("out-of-bounds", "reads bytes 64000..66048 of L0B, which has 65536"),
    "past_l0c": ("out-of-bounds", "writes bytes 128000..132096 of L0C, which has 131072"),
    "past_its_buffer": ("out-of-bounds", "bytes 0..4096 of a buffer in L0C that has 3840"),
    "past_the_output": ("out-of-bounds", "of out"),
    "read_past_l0c": ("out-of-bounds", "of L0C, which has 131072"),
    "half_a_fractal_into_a": ("misaligned", "left matrix of Mmad starts at byte 256 of L0A"),
    "half_a_fractal_into_b": ("misaligned", "right matrix of Mmad starts at byte 256 of L0B"),
    "half_a_fractal_into_c": ("misaligned", "512 bytes past a multiple of 1024"),
    "inside_a_row_of_l0c": ("misaligned", "32 bytes past a multiple of 64"),
    "strip_inside_a_block": ("misaligned", "4 bytes past a multiple of 32"),
    "factor_in_l1": ("invalid-argument", "must be in L0A, but is in L1"),
    "k_above_12_bits": ("invalid-argument", "k of Mmad is 4096"),
    "unit_flag_of_1": ("invalid-argument", "must be 0, 2 or 3"),
    "sums_of_another_type": ("invalid-argument", "float16 by float16 into float16"),
    "mode_of_other_types": ("invalid-argument", "needs quantPre NoQuant"),
    "split_rows": ("invalid-argument", "split channels only of float in NZ"),
    "k_cut_to_16_bits": ("narrowed", "65568 for k"),
    "stride_cut_to_16_bits": ("narrowed", "65568 for srcStride"),
    "rows_overlap": ("overlap", "byte 124 of its destination twice"),
    "strips_overlap": ("overlap", "byte 1024 of its destination twice"),
    "added_to_nothing": ("uninitialized", "bytes 0..4096 of L0C"),
    "factor_never_loaded": ("uninitialized", "of L0B"),
    "bias_never_loaded": ("uninitialized", "bytes 0..128 of the bias table"),
    "sums_never_made": ("uninitialized", "of L0C"),
    "more_strips_than_made": ("uninitialized", "bytes 64..128 of out"),
    "register_never_set": ("uninitialized", "has not called SetFixpipeNz2ndFlag"),
    "no_mte1_m": ("race-between-pipes", "MTE1_M"),
    "no_m_mte1": ("race-between-pipes", "M_MTE1"),
    "no_m_fix": ("race-between-pipes", "M_FIX"),
    "no_fix_m": ("race-between-pipes", "FIX_M"),
    "small_sums_without_barrier": ("race-between-pipes", "PipeBarrier<PIPE_M>"),
    "scales_without_barrier": ("race-between-pipes", "PipeBarrier<PIPE_FIX>"),
    "unit_flag_of_another_tile": ("race-between-pipes", "M_FIX"),
    "finished_and_never_read": ("unpaired-flag", "no Fixpipe with unitFlag 3 reads bytes 0..512"),
    "unit_flags_not_cleared": ("unpaired-flag", "bytes 2048..2560"),
    "waits_for_a_plain_product": ("unpaired-flag", "The last Mmad into them needs unitFlag 3"),
    "scale_with_a_shift": ("unsupported", "right shift"),
}
WARNINGS = {
    "part_of_a_strip": ("invalid-argument", "should be a multiple of 16"),
    "bias_with_init_val": ("invalid-argument", "ignores its bias"),
    "scales_named_in_l1": ("invalid-argument", "reads the scales at byte 256 of the fixpipe"),
    "hf32_left_on": ("mode-left-set", "SetHF32Mode(false)"),
}


def run(kernel, variant, **settings):
    x, out = np.ones(1024, np.float16), np.zeros(1024, np.float32)
    return launch(
        f"cube_rules.{kernel}", x, out=out, variant=variant, **{"task": "aic", **settings}
    )


@pytest.mark.parametrize("kernel", ERRORS | WARNINGS)
def test_rule(kernel):
    rule, words = (ERRORS | WARNINGS)[kernel]
    assert run(kernel, 0).texts == []
    outcome = run(kernel, 1)
    assert {finding["rule"] for finding in outcome.leading} == {rule}, outcome.texts
    assert outcome.at_lines() >= {(rule, marked_line("cube_rules", kernel))}, outcome.texts
    assert words in outcome.leading[0]["message"]
    assert (outcome.leading[0]["severity"] == "warning") == (kernel in WARNINGS)


@pytest.mark.parametrize("rows", [32, 17])
def test_unit_flags_stand_in_for_the_flags_between_m_and_fix(rows):
    out = run("unit_flags", rows * 1000 + 233).output
    assert out.tolist() == [64] * rows * 32 + [0] * (32 - rows) * 32


@pytest.mark.parametrize("sanitize", [False, True])
@pytest.mark.parametrize(
    ("variant", "marker"),
    [(32_223, "stores"), (32_333, "sums"), (32_232, "sums"), (16_233, "sums")],
)
def test_unit_flags_that_would_hang_a_chip_stop_the_kernel(variant, marker, sanitize):
    outcome = run("unit_flags", variant, sanitize=sanitize)
    assert outcome.errors != [0]
    assert outcome.at_lines() == {("unpaired-flag", marked_line("cube_rules", marker))}
    assert "deadlock" in outcome.texts[0]


def test_a_product_without_a_unit_flag_does_not_wait_for_the_store_before_it():
    (finding,) = run("unit_flags", 32_033).findings
    assert "FIX_M" in finding["message"]
    assert finding["places"][0]["line"] == marked_line("cube_rules", "sums")


def test_padding_matters_only_where_it_is_stored():
    out = run("padding", 48_20_27).output.reshape(32, 32)
    assert (out[:20, :27] == 96).all()
    for variant, first_bytes in ((48_21_27, 2560), (48_20_28, 108), (49_01_01, 0)):
        (finding,) = run("padding", variant).findings
        assert finding["rule"] == "uninitialized"
        assert finding["message"].startswith(f"bytes {first_bytes}..")
        assert finding["places"][-1]["line"] == marked_line("cube_rules", "padding")


def test_a_vector_core_skips_the_cube_s_instructions():
    assert not run("unit_flags", 32_233, task="aiv").output.any()


ON_ASCEND950 = """#include "bench.h"
void f(LocalTensor<float> t, GlobalTensor<float> g) {
  Mmad(t, t, t, MmadParams());
  MmadMx(t, t, t, MmadParams());
  Fixpipe(g, t, FixpipeParamsV220());
  Fixpipe(g, t, FixpipeParamsC310<>());
  DataCopy(g, t, DataCopyCO12DstParams());
}
"""


def build_error(text):
    source = generated_folder({"refused.cpp": text}) / "refused.cpp"
    with pytest.raises(SimBuildError) as failure, explained():
        build(kernel_target([source], architecture=3510))
    return failure.value


def test_the_cube_of_ascend950_is_refused_by_name():
    output = build_error(ON_ASCEND950).output
    for name in ("Mmad", "MmadMx", "Fixpipe", "FixpipeParamsArch3510", "DataCopy out of L0C"):
        assert f"{name} is a low-level Cube instruction" in output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("void f() { AscendC::MicroAPI::RegTensor<int> r; }", "register"),
        ("using namespace AscendC::Reg;", "register"),
        ("__simd_vf__ inline void f() {}", "register"),
        ("int f() { return AscendC::Simt::GetThreadIdx(); }", "SIMT"),
        ("__simt_vf__ inline void f() {}", "SIMT"),
        ('#include "simt_api/asc_simt.h"', "SIMT"),
    ],
)
def test_the_register_and_simt_apis_are_refused_by_name(text, words):
    summary = build_error("namespace AscendC {}\n" + text).summary
    assert f"refused.cpp:2 belongs to ascend950's {words} API" in summary


@pytest.mark.parametrize(
    "text",
    [
        "void f() { AscendC::Conv2dParams params; }",
        "Conv3dApi::Conv3D<int> convolution;",
        '#include "lib/conv_backprop/conv3d_bp_input_api.h"',
    ],
)
def test_convolutions_are_refused_by_name(text):
    summary = build_error("namespace AscendC {}\n" + text).summary
    assert "refused.cpp:2 belongs to the convolution instructions" in summary
