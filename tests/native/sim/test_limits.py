"""Counts that do not fit, modes left set and misused scratch, each beside its correct twin."""

import numpy as np
import pytest
from support.sim_bench import kernel_target, launch, marked_line

from comm_ops.build.compiler import BuildError
from comm_ops.build.toolchain import build

ONES = np.ones(65536, np.float32)
ZEROS = np.zeros(64, np.int32)


def run(kernel, variant, **settings):
    out = np.full(8, 5, np.float32)
    settings = {"y": ZEROS, "out_has_values": True, **settings}
    return launch(f"limits.{kernel}", ONES, out=out, variant=variant, **settings)


def kinds(outcome):
    assert outcome.errors == [0]
    return [(each["severity"], each["rule"]) for each in outcome.findings]


def only_finding(kernel, variant, severity, rule):
    outcome = run(kernel, variant)
    assert kinds(outcome) == [(severity, rule)], outcome.texts
    assert outcome.at_lines() == {(rule, marked_line("limits", kernel))}
    return outcome.findings[0]["message"]


@pytest.mark.parametrize(
    "kernel",
    [
        *("repeats", "binary_stride", "assigned_stride", "added_stride", "block_stride"),
        *("reduce_repeats", "broadcast_repeats", "sort_repeats", "gather_stride"),
        *("builtin_repeats", "padding", "queue_buffers"),
    ],
)
def test_a_count_past_8_bits_is_named_with_what_it_became(kernel):
    assert run(kernel, 255).texts == []
    message = only_finding(kernel, 257, "error", "narrowed")
    assert "is given 257 for" in message
    assert message.endswith("which has 8 bits, so it becomes 1")


@pytest.mark.parametrize(
    "kernel",
    [
        "copy_length",
        "copied_params",
        "copy_count",
        "copy_gap",
        "strip_rows",
        "list_length",
        "filled_columns",
        "dropped_columns",
    ],
)
def test_a_count_past_16_bits_is_named_with_what_it_became(kernel):
    assert run(kernel, 2048).texts == []
    message = only_finding(kernel, 65536 + 16, "error", "narrowed")
    assert "is given 65552 for" in message
    assert message.endswith("which has 16 bits, so it becomes 16")


@pytest.mark.parametrize("sanitize", [True, False])
def test_a_count_is_cut_as_on_the_chip(sanitize):
    firsts = [run("repeats", 256 + n, sanitize=sanitize).outputs[0][0] for n in (40, 41)]
    assert firsts == [1, -1]


def test_the_repeat_of_a_transfer_is_checked():
    def gather(repeat):
        x = np.ones((2, 8), np.int32)
        return launch("limits.transfer_repeats", x, out=ZEROS, variant=repeat, ranks=2)

    assert gather(1).texts == []
    assert gather(257).at_lines() == {("narrowed", marked_line("limits", "hccl"))}


@pytest.mark.parametrize(
    "kernel", ["unused_gap", "unused_repeat_stride", "unused_block_stride", "unused_repeats"]
)
def test_a_cut_number_that_the_call_does_not_use_only_warns(kernel):
    assert kinds(run(kernel, 300)) == [("warning", "narrowed")]


def test_a_field_that_gets_a_new_value_forgets_the_old():
    assert run("replaced_field", 0).texts == []


@pytest.mark.parametrize("kernel", ["cast_repeats", "cast_length"])
def test_a_count_of_0_warns_only_where_the_tensors_have_room_for_a_cut_one(kernel):
    assert kinds(run(kernel, 0)) == [("warning", "narrowed")]
    assert run(kernel, 32768 - 64).texts == []


def test_a_field_may_have_fewer_bits_than_its_type():
    assert run("copy_stride", 4000).texts == []
    assert ("error", "invalid-argument") in kinds(run("copy_stride", 4096))


def test_fields_behave_as_integers(capfd):
    outcome = launch("limits.fields_as_numbers", out=np.zeros(5, np.int32))
    assert outcome.output.tolist() == [150, 3, 7, -1, 37]
    assert "3 of 150" in "".join(capfd.readouterr())


def test_a_field_leads_no_call_to_a_function_of_the_simulator(tmp_path):
    source = tmp_path / "own.cpp"
    source.write_text("""
        #include "kernel_operator.h"
        constexpr char greatest(uint32_t, uint32_t) { return 0; }
        static_assert(sizeof(greatest(AscendC::DataCopyParams().blockLen, 1u)) == 1);
        static_assert(!std::is_integral_v<decltype(AscendC::DataCopyParams().blockLen)>);
    """)
    assert build(kernel_target([source])).exists()


def test_a_source_that_needs_fields_to_be_integers_compiles(tmp_path):
    source = tmp_path / "least.cpp"
    text = """
        #include "kernel_operator.h"
        template <class T> T least(T a, T b) { return a < b ? a : b; }
        int shorter(AscendC::DataCopyParams p, %s n) { return least(p.blockLen, n); }
    """
    source.write_text(text % "uint16_t")
    assert build(kernel_target([source])).exists()
    source.write_text(text % "uint32_t")
    with pytest.raises(BuildError, match=r"least\(.*, uint32_t&\)") as refusal:
        build(kernel_target([source]))
    assert "Field<" not in str(refusal.value)


@pytest.mark.parametrize(
    "statement",
    [
        "static_assert(sizeof(shape.nSize) == 2);",
        # A class would be cut to the type of the other operand. No assertion hides that here.
        "int fits[(true ? shape.nSize : uint8_t(0)) == 300 ? 1 : -1];",
    ],
)
def test_a_field_means_what_an_integer_would(tmp_path, statement):
    source = tmp_path / "field.cpp"
    source.write_text(f"""
        #include "kernel_operator.h"
        using namespace AscendC;
        constexpr TransposeParamsExt shape(300, 1, 1, 1, TransposeType::TRANSPOSE_NCHW2NHWC);
        {statement}
    """)
    assert build(kernel_target([source])).exists()


@pytest.mark.parametrize(
    ("kernel", "setter"),
    [
        ("atomic_add", "SetAtomicAdd"),
        ("atomic_max", "SetAtomicMax"),
        ("atomic_by_pointer", "SetAtomicMin"),
        ("atomic_type", "SetAtomicType"),
        ("counter_mode", "SetMaskCount"),
        ("builtin_counter_mode", "SetMaskCount"),
        ("vector_mask", "SetVectorMask"),
        ("mask_of_a_call", "SetVectorMask"),
        ("saturation", "SetCtrlSpr"),
        ("wrapping", "SetSaturationFlag"),
    ],
)
def test_a_mode_left_set_warns_at_the_line_that_set_it(kernel, setter):
    assert run(kernel, 0).texts == []
    assert setter in only_finding(kernel, 1, "warning", "mode-left-set")


def test_the_atomic_mode_holds_for_fills_and_ends_with_a_reset_of_the_pipe():
    assert run("atomic_fill", 0).output[0] == 5 + 2
    assert [run("atomic_after_reset", n).output[0] for n in (0, 1)] == [5 + 1, 1]


def test_a_scale_that_the_kernel_never_set_warns():
    assert run("scale_never_set", 0).texts == []
    assert kinds(run("scale_never_set", 1)) == [("warning", "uninitialized")]


@pytest.mark.parametrize(
    ("kernel", "needed"),
    [
        *(("max_scratch", 40), ("index_scratch", 40), ("sum_scratch", 36)),
        *(("image_scratch", 2048), ("flag_scratch", 32), ("fill_scratch", 32)),
    ],
)
def test_scratch_that_is_too_small_is_reported_with_the_bytes_needed(kernel, needed):
    assert run(kernel, 0).texts == []
    assert f"needs {needed} bytes" in only_finding(kernel, 1, "error", "scratch-too-small")


@pytest.mark.parametrize("call", ["max", "barrier", "turns", "fill", "select", "sum"])
def test_data_under_a_scratch_is_lost_and_the_call_is_named(call):
    kernel = f"{call}_on_live"
    assert run(kernel, 0).output.tolist() == [1] * 8
    assert "scratch space" in only_finding(kernel, 1, "error", "uninitialized")
    assert np.isnan(run(kernel, 1, sanitize=False).output[0])


@pytest.mark.parametrize("call", ["select", "max", "image", "gelu"])
def test_scratch_on_an_operand_is_an_error(call):
    assert run(f"{call}_on_source", 0).texts == []
    only_finding(f"{call}_on_source", 1, "error", "overlap")


def test_scratch_on_a_source_that_is_read_first_only_warns():
    assert kinds(run("sigmoid_on_source", 0)) == [("warning", "overlap")]
    assert kinds(run("sigmoid_on_source", 8)) == [("error", "overlap")]


def test_counters_in_gm_are_changed_and_a_flag_there_must_be_zero():
    assert run("counters_on_live", 0).output.view(np.int32)[0] == ONES.view(np.int32)[0] + 1
    assert kinds(run("flag_scratch", 0, y=ZEROS + 3)) == [("error", "invalid-argument")]


def test_what_cannot_change_a_result_does_not_fail():
    long_mask = run("long_mask", 128)
    assert (kinds(long_mask), long_mask.outputs[0][0]) == ([("warning", "invalid-argument")], 1)
    assert kinds(run("long_mask", -1)) == [("error", "invalid-argument")]
    assert kinds(run("long_flag_id", 0)) == [("warning", "narrowed")]
    assert run("nothing_misaligned", 0).texts == []


def test_inputs_outside_the_documented_range_are_reported():
    assert run("sine", -65504).texts == []
    assert "is -65505" in only_finding("sine", -65505, "error", "out-of-range")
    assert run("arc_sine", 1).texts == []
    assert kinds(run("arc_sine", 2)) == [("warning", "out-of-range")]
