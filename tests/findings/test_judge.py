"""Entries between operators and checkouts. The findings are written out, as the simulator would."""

import shutil

import pytest

from comm_ops.declaration import find_operator
from comm_ops.findings.entries import FILE_NAME, PLACEHOLDER, add_entries
from comm_ops.findings.judge import Judge, entries_for
from comm_ops.options import RunOptions
from comm_ops.results import RankResult

CODE = "void Run() {\n  Load();\n  Store();\n  Flush();\n}\n"
DECLARATION = """\
from comm_ops.declaration import *
OPERATOR = Operator(name="{name}", inputs=(Input("x", "N"),), outputs=(Output("y", "N"),),
                    sample=(8,), sources="../../../repo/mc2/{name}", include_dirs={folders})
"""
SEND, RECEIVE = "repo/mc2/send/op_kernel/main.h", "repo/mc2/receive/op_kernel/main.h"
SHARED = "repo/mc2/common/inc/base.h"


@pytest.fixture
def top(tmp_path):
    """A project, and beside it the repository whose two operators it adopts."""
    files = dict.fromkeys((SEND, RECEIVE, SHARED, "elsewhere/linked.h"), CODE)
    for name, folders in (("send", ("../../../repo/mc2/common/inc",)), ("receive", ())):
        files[f"project/experimental/{name}/op.py"] = DECLARATION.format(name=name, folders=folders)
    for name, text in files.items():
        path = tmp_path / "first" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "first"


def judge_of(top, *names, soc="ascend910b"):
    options = RunOptions(op=names[-1], project=str(top / "project"), device="sim", soc=soc)
    operators = [find_operator(name, options.project) for name in names]
    return Judge(options, operators, [], 2, entries_for(operators[-1], options))


def finding(file, *lines, rule="race-between-cores"):
    places = [{"file": str(file), "line": line} for line in lines]
    return {"rule": rule, "severity": "error", "message": "", "text": rule, "places": places}


def passes(judge, found):
    return judge.rule_on(found, "l0_a", RankResult(0, "pass")) is None


def accept(top, judge, found):
    """Returns the name that the entry gives the file."""
    result, path = RankResult(0, "pass"), top / "project" / FILE_NAME
    assert judge.rule_on(found, "l0_a", result)
    add_entries(path, result.sightings)
    path.write_text(path.read_text().replace(PLACEHOLDER, "checked"))
    return result.sightings[0].landmarks[0].file


def test_a_race_is_accepted_from_either_side_and_with_no_other_line(top):
    accept(top, judge_of(top, "send"), finding(top / SEND, 2, 3))
    judge = judge_of(top, "send")
    verdicts = [passes(judge, finding(top / SEND, *lines)) for lines in [(3, 2), (2, 4), (2, 2)]]
    assert verdicts == [True, False, False]
    assert not passes(judge, finding(top / SEND, 2, 3, rule="race-between-ranks"))


def test_a_one_sided_rule_goes_by_its_first_line(top):
    accept(top, judge_of(top, "send"), finding(top / SEND, 2, 3, rule="uninitialized"))
    judge = judge_of(top, "send")
    assert passes(judge, finding(top / SEND, 2, 4, rule="uninitialized"))
    assert not passes(judge, finding(top / SEND, 3, 2, rule="uninitialized"))


def test_an_entry_holds_in_another_checkout_but_not_for_a_namesake(top):
    assert accept(top, judge_of(top, "send"), finding(top / SEND, 2)) == "send/op_kernel/main.h"
    moved = shutil.move(top, top.with_name("second"))
    assert passes(judge_of(moved, "send"), finding(moved / SEND, 2))
    assert not passes(judge_of(moved, "receive"), finding(moved / RECEIVE, 2))


@pytest.mark.parametrize("accepted_by", [("send",), ("receive",), ("send", "receive")])
@pytest.mark.parametrize("file", [SHARED, SEND])
def test_one_entry_serves_every_operator_and_chain_that_runs_the_line(top, accepted_by, file):
    accept(top, judge_of(top, *accepted_by), finding(top / file, 2))
    roundabout = top / "repo/mc2/receive/op_kernel/../../../.." / file
    for names in (("send",), ("receive",), ("send", "receive")):
        assert passes(judge_of(top, *names), finding(roundabout, 2))


def test_a_link_or_a_copy_in_the_cache_is_the_same_file(top, tmp_path, monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path / "cache"))
    link = top / "repo/mc2/send/op_kernel/alias.h"
    link.symlink_to(top / SHARED)
    assert accept(top, judge_of(top, "send"), finding(link, 2)) == "base.h"
    for path in (top / SHARED, link, "cache/generated/0123/common/inc/base.h"):
        assert passes(judge_of(top, "send"), finding(path, 2))


def test_a_link_to_an_unknown_folder_keeps_its_own_name(top):
    link = top / "repo/mc2/send/op_kernel/alias.h"
    link.symlink_to(top / "elsewhere/linked.h")
    assert accept(top, judge_of(top, "send"), finding(link, 2)) == "send/op_kernel/alias.h"
    assert passes(judge_of(top, "send"), finding(link, 2))


def test_only_a_run_that_could_hit_an_entry_speaks_of_it(top):
    accept(top, judge_of(top, "send"), finding(top / SEND, 2))

    def state(*names, **settings):
        (entry,) = judge_of(top, *names, **settings).entry_states(["l0_a"])
        return entry.fault.partition(":")[0], entry.expected_in

    assert state("send") == ("", "l0_a")
    assert state("send", soc="ascend950") == state("receive") == ("", None)
    (top / SEND).write_text(CODE.replace("Load()", "Load(1)"))
    assert state("send", "receive") == ("its line is gone or changed", None)
    assert state("receive") == ("", None)
    (top / SEND).unlink()
    assert (state("send")[0], state("receive")[0]) == ("its file is gone", "")
