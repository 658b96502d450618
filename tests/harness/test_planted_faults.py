"""The harness against operators that are wrong in known ways, and against some that are right."""

import json
from pathlib import Path

import pytest
from support.planted import gather, matmul, native  # noqa: F401 (they fill the catalog)
from support.planted.catalog import CORRECT, FAULTS, RANKS

from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("planted")]


def run_planted(folder, stride):
    path = folder / "outcomes.json"
    options = RunOptions(op="all_gather_add", extra={"outcomes": str(path), "stride": stride})
    outcome = launch("support.planted.task:run_planted", options, RANKS, "mpi")
    assert outcome.status == 0, outcome.result.message
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_planted(tmp_path_factory.mktemp("planted"), stride=8)


def findings(outcome):
    """Each (pattern or kind of problem, text), over all ranks."""
    for rank in outcome["ranks"]:
        yield from ((problem["kind"], problem["text"]) for problem in rank["problems"])
        for mismatch in rank["mismatches"]:
            yield from ((key, mismatch["diagnosis"]) for key in mismatch["patterns"] or [""])


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_and_diagnosed(outcomes, name):
    planted, found = FAULTS[name], list(findings(outcomes[name]))
    assert any(key == planted.finding and planted.says in text for key, text in found), found
    if planted.finding == "":
        assert not any(key for key, _ in found), "a pattern was guessed"


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_variant_passes(outcomes, name):
    outcome = outcomes[name]
    assert list(findings(outcome)) == [], outcome["case"]
    assert outcome["ran"] > 20 and outcome["allclose"]


def test_the_docs_say_how_many_one_allclose_catches(outcomes):
    caught = sum(not outcomes[name]["allclose"] for name in FAULTS)
    page = (Path(__file__).parents[2] / "docs/cases.md").read_text()
    assert f"catches {caught} of the {len(FAULTS)}" in " ".join(page.split())


@pytest.mark.soak
def test_the_correct_variants_pass_every_case(tmp_path):
    outcomes = run_planted(tmp_path, stride=1)
    for name in CORRECT:
        assert list(findings(outcomes[name])) == [], (name, outcomes[name]["case"])
        assert outcomes[name]["ran"] > (180 if not CORRECT[name].cases else 20)
