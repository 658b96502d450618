"""The MoE goldens against functions that are wrong in known ways, and some that are right."""

import json
import re

import pytest
from support.planted_moe import faults, variants  # noqa: F401 (they fill the catalog)
from support.planted_moe.catalog import CORRECT, DISPATCH, FAULTS, RANKS

from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("planted_moe")]


def run_planted(folder, stride):
    path = folder / "outcomes.json"
    options = RunOptions(op=DISPATCH, extra={"outcomes": str(path), "stride": stride})
    outcome = launch("support.planted_moe.task:run_planted", options, RANKS, "mpi")
    assert outcome.status == 0, outcome.result.message
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_planted(tmp_path_factory.mktemp("planted_moe"), stride=5)


def diagnoses(outcome):
    return [
        f"call {mismatch['call']}, {mismatch['output']}: {mismatch['diagnosis']}"
        for rank in outcome["ranks"]
        for mismatch in rank["mismatches"]
    ]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_told_in_terms_of_tokens(outcomes, name):
    found = diagnoses(outcomes[name])
    for words in FAULTS[name].says:
        assert any(re.search(words, text) for text in found), (words, found)


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_variant_passes(outcomes, name):
    assert outcomes[name]["ranks"] == [], outcomes[name]["case"]
    assert any("quant_mode_2" in case for case in outcomes[name]["passed"])


@pytest.mark.soak
def test_the_correct_variants_pass_every_case(tmp_path):
    outcomes = run_planted(tmp_path, stride=1)
    for name, planted in CORRECT.items():
        assert outcomes[name]["ranks"] == [], (name, outcomes[name]["case"])
        assert len(outcomes[name]["passed"]) > (10 if planted.cases else 30)
