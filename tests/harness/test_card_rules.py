"""A run on the simulator tells what CANN and a card would make of the operator."""

import contextlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.c_calls import Program
from support.planted_moe.commands import comm_ops
from support.sim_calls import PROJECT, edited

from comm_ops.build.sim_operator import unknown_chips
from comm_ops.declaration import find_operator
from comm_ops.packaging.providers import find_provider

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("card_rules")]

GATHER_PROJECT = Path(__file__).parent.parent / "cases" / "project"
SCENARIOS = """
import dataclasses

from comm_ops.declaration import Scenario


def scenarios():
    yield Scenario(shape=(4, 8), gate=True)
    yield Scenario(shape=(4, 8), split="halves")
    yield Scenario(shape=(4, 8), group_sizes={"TP": 2})
    yield Scenario(shape=(2, 8), layout="transposed", uneven=True)
    for sequence in ("in_a_row", "back_to_back", "delayed"):
        yield Scenario(shape=(4, 8), layout="sliced", sequence=sequence, given=("bias",))


outputs = (Output("y", "5", opaque=True),)
OPERATOR = dataclasses.replace(OPERATOR, outputs=outputs, scenarios=scenarios)
"""
AFTER_SURVEY = """
inputs = (OPERATOR.inputs[0], Input("bias", "5", taken_from="y", optional=True))
outputs = (Output("z", "5", opaque=True, aclnn=("y",)),)
OPERATOR = dataclasses.replace(OPERATOR, after=("survey",), inputs=inputs, outputs=outputs)
"""


@pytest.fixture
def survey(tmp_path):
    """An operator with two groups, whose OpDef has no AutoContiguous."""
    folder = tmp_path / "experimental" / "survey"
    shutil.copytree(PROJECT / "experimental" / "survey", folder)
    with (folder / "op.py").open("a") as declaration:
        declaration.write(SCENARIOS)
    return folder


def run(folder, *flags, ranks=2, **variables):
    project = folder.parent.parent
    words = ("run", folder.name, "--project", project, "--device", "sim", "--nproc", ranks)
    return comm_ops(*words, *flags, cwd=project, **variables)


def cases_with(finished, word):
    found = [case for case in finished.report["cases"] if word in case["id"]]
    assert found, finished.output
    return found


def test_a_view_refused_in_stage_two_ends_no_job(survey):
    finished = run(survey, "--level", "l1")
    assert finished.status == 0, finished.output
    sliced = cases_with(finished, "sliced")
    assert [case["verdict"] for case in sliced] == ["pass"] * 3
    for rank in (rank for case in sliced for rank in case["ranks"]):
        assert "refused x as a view" in rank["note"]
    (uneven,) = cases_with(finished, "transposed")
    assert uneven["verdict"] == "skip" and "on some ranks only" in uneven["reason"]
    assert {case["verdict"] for case in cases_with(finished, "halves")} == {"pass"}
    # The subgroups' communicators are the harness's own; the second group is the operator's.
    assert finished.output.count("one communicator") == 1
    assert "survey uses EP and TP" in finished.output


def test_a_view_refused_in_a_chain_ends_its_call_and_no_job(survey):
    later = survey.with_name("resurvey")
    for path in (path for path in survey.rglob("*") if path.suffix in (".cpp", ".py")):
        copy = later / str(path.relative_to(survey)).replace("survey", "resurvey")
        copy.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text().replace("survey", "resurvey").replace("Survey", "Resurvey")
        copy.write_text(text + AFTER_SURVEY * (path.suffix == ".py"))
    finished = run(later, "--level", "l1")
    assert finished.status == 0, finished.output
    assert "the chain survey, then resurvey" in finished.output
    sliced = cases_with(finished, "sliced")
    assert [case["verdict"] for case in sliced] == ["pass"] * 3
    for rank in (rank for case in sliced for rank in case["ranks"]):
        assert "refused x as a view" in rank["note"]
    assert {case["verdict"] for case in cases_with(finished, "halves")} == {"pass"}


def test_a_view_that_is_copied_runs_though_only_some_ranks_have_one(survey):
    with edited(survey / "op_host/survey.cpp", 'Input("bias")', 'Input("bias").AutoContiguous()'):
        finished = run(survey, "--level", "l1", "--soc", "ascend910_93")
    assert finished.status == 0, finished.output
    views = cases_with(finished, "transposed") + cases_with(finished, "sliced")
    assert {case["verdict"] for case in views} == {"pass"}
    assert "as a view" not in finished.output and "warning" not in finished.output


def test_the_pytorch_path_reports_a_refused_transposed_input_and_goes_on(survey):
    with (
        edited(survey / "op.py", 'Input("x", "M, N")', 'Input("x", "M, N", transposable=True)'),
        edited(survey / "op.py", '"transposed", uneven=True', '"declared_transposed"'),
    ):
        finished = run(survey, "--level", "l1", "--impl", "torch")
    assert finished.status == 1, finished.output
    assert [case["verdict"] for case in cases_with(finished, "transposed")] == ["fail"]
    assert "is valid, but was refused" in finished.output and "AutoContiguous()" in finished.output
    assert {case["verdict"] for case in cases_with(finished, "sliced")} == {"pass"}


def test_an_undocumented_rank_count_is_only_a_warning(survey):
    finished = run(survey, "--strict", ranks=3)
    assert finished.status == 0, finished.output
    assert "warning: on an ascend910b card" in finished.output and "not 3" in finished.output
    assert "one communicator" not in finished.output


@pytest.mark.parametrize(("version", "warned"), [("8.5", True), ("9.0", False)])
def test_a_chip_that_the_chosen_cann_does_not_know(monkeypatch, version, warned):
    monkeypatch.setenv("COMM_OPS_CANN_VERSION", version)
    echo = find_operator("echo", PROJECT)
    notes = find_provider(echo, "sim").notes
    told = [note for note in notes if note.startswith("warning") and '"ascend950"' in note]
    assert len(told) == warned and all("CANN 8.5" in note for note in told)


def test_a_chip_of_another_release_is_only_a_note_until_one_is_chosen(monkeypatch):
    opdef = SimpleNamespace(op_type="Mine", configs=[SimpleNamespace(soc="ascend910_95")])
    for name in ("COMM_OPS_CANN_VERSION", "ASCEND_HOME_PATH"):
        monkeypatch.delenv(name, raising=False)
    (note,) = unknown_chips(opdef)
    assert note.startswith("CANN 9.0 would not build Mine")
    monkeypatch.setenv("COMM_OPS_CANN_VERSION", "9.0")
    assert unknown_chips(opdef) == [f"warning: {note}"]


@pytest.mark.parametrize("fault", ["none", "any_group"])
def test_l2_expects_canns_answers_to_a_bad_group(tmp_path, fault):
    cases = [f"--case=l2_64x8_fp32_group_{name}" for name in ("null", "empty", "unknown")]
    words = ("run", "window_gather", "--project", GATHER_PROJECT, "--nproc", 2, *cases)
    finished = comm_ops(*words, cwd=tmp_path, PLANTED_FAULT=fault)
    verdicts = {case["id"].split("_")[-1]: case["verdict"] for case in finished.report["cases"]}
    empty = "pass" if fault == "none" else "fail"
    assert verdicts == {"null": "pass", "empty": empty, "unknown": "pass"}, finished.output
    assert ("null Hccl context" in finished.output) == (fault == "any_group")


def test_peers_hear_of_a_rank_that_launched_with_an_empty_group():
    gather = Program(find_operator("window_gather", GATHER_PROJECT))
    x = np.zeros((1, 8), np.float32)
    with contextlib.ExitStack() as stack:
        names = ("", gather.new_group(stack, 0, 1))
        calls = [(x, "any_group", 1, name, 2, np.zeros((2, 8), np.float32)) for name in names]
        own, peer = gather.on_devices(calls)
    gather.simulator.take_findings()
    assert "a group that is empty in this call" in own
    assert "rank 0 refused call" in peer
