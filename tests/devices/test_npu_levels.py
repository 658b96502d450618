"""Every level of every operator ends in a pass or a reasoned skip, against the CANN stand-in."""

import json
import random
import sys

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import CHECKOUT, execute, succeed

from comm_ops.cases.selection import select_cases
from comm_ops.cases.skipping import skip_reason
from comm_ops.declaration import find_operator, list_operators
from comm_ops.options import RunOptions

pytestmark = pytest.mark.multidevice

COMM_OPS = [sys.executable, "-m", "comm_ops"]
NAMES = [each.name for each in list_operators() if each.bundled]
A2, A3, A5 = "ascend910b", "ascend910_93", "ascend950"


def all_cases(name, soc=A2, ranks=2):
    options = RunOptions(op=name, device="npu", soc=soc, level="all")
    return select_cases(find_operator(name), options, "npu", ranks)


def takes(name, soc, ranks):
    limits = find_operator(name).limits_on("npu", soc)
    return not any(each.unsupported or ranks not in (each.ranks or [ranks]) for each in limits)


def first(cases, ending):
    return next(case.id for case in cases if case.id.endswith(ending))


def verdicts(folder, name, ids=(), ranks=2, **stand_in):
    """By case, its reason to skip or None. Anything else fails the test."""
    env = stand_in_environment(folder, name, simulated=True, **stand_in)
    words = ["run", name, "--device=npu", "--launcher=mpi", f"--nproc={ranks}", "--level=all"]
    words += ["--report=report.json", *(f"--case={each}" for each in ids)]
    done = execute([*COMM_OPS, *words], env, folder)
    assert done.returncode == 0, done.stdout[-5000:]
    cases = json.loads((folder / "report.json").read_text())["cases"]
    assert all(c["verdict"] == "pass" or (c["verdict"] == "skip" and c["reason"]) for c in cases)
    return {c["id"]: c["reason"] if c["verdict"] == "skip" else None for c in cases}


@pytest.mark.parametrize("name", NAMES)
def test_a_slice_of_each_level(tmp_path, name):
    operator, choose = find_operator(name), random.Random(name)
    soc = A2 if takes(name, A2, 2) else A5
    cases = [case for case in all_cases(name, soc) if not case.edge]
    runnable = [c for c in cases if not skip_reason(operator, c, "aclnn", "npu", soc, 2)]
    ids = {case.id for case in cases if (case.invalid or "").startswith("group")}
    for level, count in (("l0", 1), ("l1", 4), ("l2", 4)):
        listed = [case.id for case in runnable if case.id.startswith(level)]
        ids.update(choose.sample(listed, min(count, len(listed))))
    for kind in {(case.layout, case.split) for case in cases}:
        ids.add(next(case.id for case in cases if (case.layout, case.split) == kind))
    found = verdicts(tmp_path, name, sorted(ids), soc=soc)
    assert found.keys() == ids
    assert {each[:2] for each, reason in found.items() if not reason} == {"l0", "l1", "l2"}


@pytest.mark.soak
@pytest.mark.parametrize(("soc", "ranks"), [(A2, 2), (A3, 4)])
@pytest.mark.parametrize("name", NAMES)
def test_all_levels(tmp_path, name, soc, ranks):
    soc = soc if takes(name, soc, ranks) else A5 if takes(name, A5, ranks) else A2
    found = verdicts(tmp_path, name, ranks=ranks, soc=soc)
    assert {each[:2] for each, reason in found.items() if not reason} == {"l0", "l1", "l2"}


def test_the_example_links_the_communicators_functions(tmp_path):
    env = stand_in_environment(tmp_path, toolkit=True, cards=2)
    words = ["build", "--run_example", "all_gather_add", "eager", "cust", "--vendor_name=stand_in"]
    assert "device_1 aclnnAllGatherAdd golden compare successfully." in succeed(
        [*COMM_OPS, *words], env
    )


@pytest.mark.parametrize("soc", [A2, A3])
def test_subgroups_run_unless_the_chip_serves_one_communicator(tmp_path, soc):
    cases = [case for case in all_cases("all_gather_matmul", soc, 4) if case.absent]
    ids = [next(c.id for c in cases if c.split == s) for s in ("whole", "halves", "interleaved")]
    whole, *parts = verdicts(tmp_path, "all_gather_matmul", ids, ranks=4, soc=soc).values()
    assert whole is None
    assert all("one communicator" in reason for reason in parts) if soc == A2 else not any(parts)


@pytest.mark.parametrize(
    ("impl", "device", "skips"),
    [("torch", "npu", True), ("unfused", "npu", False), ("aclnn", "sim", False)],
)
def test_only_fused_operators_on_the_card_lose_their_subgroups(impl, device, skips):
    case = next(case for case in all_cases("all_gather_add", ranks=4) if case.split == "halves")
    assert bool(skip_reason(find_operator("all_gather_add"), case, impl, device, A2, 4)) == skips


@pytest.mark.parametrize(("soc", "skips"), [(A2, True), (A3, False)])
def test_a_call_on_two_groups_needs_two_communicators(soc, skips):
    operator = find_operator("two_groups", CHECKOUT / "tests/support/declared/project")
    options = RunOptions(op=operator.name, device="npu", soc=soc, level="l1")
    cases = [case for case in select_cases(operator, options, "npu", 4) if case.split == "whole"]
    reasons = {skip_reason(operator, case, "aclnn", "npu", soc, 4) or "" for case in cases}
    assert any("second group" in reason for reason in reasons) == skips


def test_a_view_that_stage_two_refuses_does_not_end_the_run(tmp_path):
    cases = all_cases("all_gather_add")
    ids = [first(cases, "_transposed"), first(cases, "_sliced"), first(cases, "_a_null")]
    assert not any(verdicts(tmp_path, "all_gather_add", ids, takes_views=False).values())
    assert (tmp_path / "report.json").read_text().count("as a view") >= 2


@pytest.mark.parametrize("mistake", ["_group_empty", "_group_unknown"])
def test_a_bad_group_name_is_refused_with_canns_code(tmp_path, mistake):
    case = first(all_cases("all_gather_add"), mistake)
    assert verdicts(tmp_path, "all_gather_add", [case]) == {case: None}
