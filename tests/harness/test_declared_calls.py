"""Each thing that a declaration or golden can say: a correct function passes, a wrong one fails."""

import json

import pytest

from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("declared")]

# By operator and variant, words of case ids that must be among those that pass.
CORRECT = {
    "gather_uneven:": ["uneven", "other_shape_of_bias", "factor_4", "halves"],
    "pick_rows:": ["keeping_none", "keeping_all", "nan", "sliced"],
    "quantise:": ["largest_7", "largest_448", "y_fp8e5m2"],
    "quantise:through_float16:uniform": ["64x256"],
    "int_product::37x": ["full_range", "extremes"],
    "rough_tanh::uniform": ["500"],
    "accumulate:": ["length_1", "length_3", "overwritten", "offset"],
    "two_groups:": ["TP_0", "interleaved", "back_to_back"],
    "count_from:": ["delayed"],
    "count_up::l1_9_:exact": ["uint16", "uint64", "no_calls"],
    "meet:": ["back_to_back"],
}
# By operator and fault: words of the first case that fails, and of what is said about it.
FAULTS = {
    "gather_uneven:equal_batches:in_a_row": ("uneven", "y"),
    "gather_uneven:one_factor:uneven": ("uneven", "y"),
    "pick_rows:mislabelled": ("", "rows"),
    "pick_rows:last_row_lost:uniform": ("", "rows: every wrong element is zero"),
    "pick_rows:long_scratch": ("", "output scratch has shape"),
    "quantise:truncated:64x256_fp16_uniform": ("", "truncated toward zero"),
    "quantise:truncated:64x256_fp16_uniform_largest_7": ("", "truncated toward zero"),
    "quantise:truncated:64x256_fp16_uniform_largest_448": ("", "y"),
    "quantise:truncated:64x256_fp16_uniform:fp8e5m2": ("", "y"),
    "quantise:biased:64x256_fp16_uniform": ("", "rounded to the wrong neighbour"),
    "int_product:symmetric:37x": ("full_range", "c"),
    "int_product:wrapped:37x": ("full_range", "short"),
    "rough_tanh:too_rough:uniform": ("", "y"),
    "accumulate:not_in_place:33_fp32_uniform": ("", "new_total"),
    "accumulate:list_changed:33_fp32_uniform": ("", "changed its input parts[1]"),
    "accumulate:short_list": ("", "negated must be a list of 2"),
    "two_groups:groups_swapped:6x10_fp32_uniform": ("", "gathered"),
    "count_from:from_zero": ("", "y"),
    "count_up:not_counted:l1_9_uint32_uniform": ("", "new_calls"),
    "meet:input_changed:8_fp32_uniform": ("", "changed its input x"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    path = tmp_path_factory.mktemp("declared") / "outcomes.json"
    options = RunOptions(op="abs", extra={"outcomes": str(path), "trials": [*CORRECT, *FAULTS]})
    outcome = launch("support.declared.task:run_all", options, 4, "mpi")
    assert outcome.status == 0, outcome.result.message
    return json.loads(path.read_text())


@pytest.mark.parametrize("trial", CORRECT)
def test_a_correct_function_passes_the_cases_that_its_declaration_adds(outcomes, trial):
    assert outcomes[trial]["failed"] is None
    for word in CORRECT[trial]:
        assert any(word in case_id for case_id in outcomes[trial]["passed"]), word


@pytest.mark.parametrize("trial", FAULTS)
def test_a_fault_is_caught(outcomes, trial):
    (in_case, words), failed = FAULTS[trial], outcomes[trial]["failed"]
    said = [problem["text"] for rank in failed["ranks"] for problem in rank["problems"]]
    said += [f"{m['output']}: {m['diagnosis']}" for r in failed["ranks"] for m in r["mismatches"]]
    assert in_case in failed["id"]
    assert any(text.startswith(f"{words}:") or (words in text and " " in words) for text in said), (
        said
    )
