import copy
import dataclasses
import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import mutations_of, seeded

from comm_ops.cases.case import Case
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.replay.bundle import load_bundle, save_bundle
from comm_ops.replay.request import CASES, replay_options
from comm_ops.reports.reporter import check_report_paths
from comm_ops.results import CaseResult, JobResult, RankResult, RunPlan

PASSED, SKIPPED, FAILED, LATER = (
    Case(op="all_gather_add", level="l1", shape=(rows, 8), dtype="float16", ranges={"a": (0, 1.5)})
    for rows in (1, 2, 3, 4)
)
FAILING_RUN = dataclasses.replace(FAILED, seed=7, schedule=2)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    cases = {PASSED: "pass", SKIPPED: "skip", FAILED: "fail", LATER: "pass"}
    failure = {"failed_runs": 1, "case": FAILING_RUN.to_json()}
    results = [
        CaseResult(
            case.id, verdict, [RankResult(0, verdict, **(failure if case is FAILED else {}))]
        )
        for case, verdict in cases.items()
    ]
    ids, planned = [case.id for case in cases], [case.to_json() for case in cases]
    plan = RunPlan("all_gather_add", "", "aclnn", "npu", ids, "ascend910_93", cases=planned)
    folder = str(tmp_path_factory.mktemp("bundles"))
    options = RunOptions(op=plan.op, repeat=10, vendor_name="acme", bundle_dir=folder)
    commands = save_bundle(JobResult(plan.op, "npu", 4, "fail", [], results, [plan]), options)
    return Path(shlex.split(commands[FAILED.id])[-1])


def request(path, case_id=None, alone=False, **flags):
    options = replay_options(load_bundle(path), path, flags, case_id=case_id, alone=alone)
    return options, [Case.from_json(case) for case in options.extra[CASES]]


def edited(saved, keys, value):
    content = place = json.loads(saved.read_text())
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = copy.deepcopy(value)
    path = saved.with_name("edited.json")
    path.write_text(json.dumps(content))
    return path


def test_a_replay_runs_what_ran_up_to_the_failure(saved):
    options, cases = request(saved)
    assert cases == [PASSED, FAILED]
    assert (options.device, options.repeat, options.vendor_name) == ("npu", 10, "acme")


def test_alone_runs_the_failing_seed_and_schedule_once(saved):
    options, cases = request(saved, alone=True)
    assert (cases, options.repeat) == ([FAILING_RUN], 1)


@pytest.mark.parametrize(("device", "soc"), [("sim", "ascend910_93"), ("cpu", None)])
def test_another_device_keeps_the_chip_but_not_the_package(saved, device, soc):
    options, _ = request(saved, device=device)
    assert (options.device, options.soc, options.vendor_name) == (device, soc, None)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["comm_ops_replay"], 2, "version 2 replay bundle.*upgrade"),
        (["comm_ops_replay"], None, "is not a replay bundle"),
        (["data_version"], 0, "other input data"),
        (["world_size"], 0, "world_size must be"),
        (["settings", "repeat"], 0, "damaged: argument --repeat"),
        (["settings", "timeout"], "soon", "settings.timeout cannot be 'soon'"),
        (["settings", "impl"], "/gone/mine.py:f", "say where it is with --impl"),
        (["settings", "project"], "/gone", "say where it is with --project"),
        (["failures", 0, "position"], 9, "must point at its cases"),
        (["cases", 0, "attributes"], {"a": "\ud800"}, "is damaged"),
        (["cases", 0, "shape"], [1, 2, 3], "no longer fits the operator"),
    ],
)
def test_a_bad_bundle_gets_a_message(saved, keys, value, message):
    with pytest.raises(UsageError, match=message):
        request(edited(saved, keys, value))


def test_an_unknown_case_lists_the_failures(saved):
    with pytest.raises(UsageError, match=f"Known: {FAILED.id}"):
        request(saved, case_id=PASSED.id)


def replays_or_is_refused(path, alone):
    try:
        options, cases = request(path, alone=alone)
    except UsageError as error:
        return bool(str(error))
    sent = RunOptions.from_json(json.loads(json.dumps(options.to_json())))
    return sent.repeat >= 1 and all(case.id and case.op == sent.op for case in cases)


@seeded(150)
@given(data=st.data(), alone=st.booleans())
def test_damaged_bytes_give_a_replay_or_one_message(saved, data, alone):
    path = saved.with_name("damaged.json")
    path.write_bytes(data.draw(mutations_of(saved.read_bytes())))
    assert replays_or_is_refused(path, alone)


@seeded(150)
@given(data=st.data(), value=JSON_VALUES, alone=st.booleans())
def test_any_value_anywhere_gives_a_replay_or_one_message(saved, data, value, alone):
    def places(node, keys):
        children = enumerate(node) if isinstance(node, list) else ()
        for key, child in node.items() if isinstance(node, dict) else children:
            yield [*keys, key]
            yield from places(child, [*keys, key])

    keys = data.draw(st.sampled_from(list(places(json.loads(saved.read_text()), []))))
    assert replays_or_is_refused(edited(saved, keys, value), alone)


def test_a_report_may_not_replace_the_bundle(saved):
    options, _ = request(saved, report=str(saved))
    with pytest.raises(UsageError, match="BUNDLE names the same file"):
        check_report_paths(options)
