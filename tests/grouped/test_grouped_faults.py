"""The grouped operators' cases pass their unfused forms, and fail those with a planted fault."""

import json

import pytest
from support.planted_grouped import FAULTS, NAMES

from comm_ops.job.start import launch
from comm_ops.options import RunOptions

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("planted_grouped")]


def run_planted(folder, ranks, stride):
    path = folder / "outcomes.json"
    options = RunOptions(op=NAMES[0], extra={"outcomes": str(path), "stride": stride})
    outcome = launch("support.planted_grouped:run_planted", options, ranks, "mpi")
    assert outcome.status == 0, outcome.result.message
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return run_planted(tmp_path_factory.mktemp("planted_grouped"), ranks=2, stride=4)


def not_passed(by_case):
    assert len(by_case) > 15
    return [case for case, ranks in by_case.items() if set(ranks) != {"pass"}]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
@pytest.mark.parametrize("name", NAMES)
def test_a_fault_is_caught(verdicts, name, fault):
    (ranks,) = verdicts[f"{name} {fault.__name__}"].values()
    assert "fail" in ranks


@pytest.mark.parametrize("name", NAMES)
def test_the_unfused_form_passes(verdicts, name):
    assert not_passed(verdicts[f"{name} unfused"]) == []


@pytest.mark.soak
def test_the_unfused_forms_pass_every_case(tmp_path):
    verdicts = run_planted(tmp_path, ranks=3, stride=1)
    assert [not_passed(verdicts[f"{name} unfused"]) for name in NAMES] == [[], []]
