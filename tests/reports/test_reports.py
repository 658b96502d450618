import io
import json
import math
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import seeded

from comm_ops.cases.case import Case
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.reports import terminal, wording
from comm_ops.reports.error_map import draw_error_map
from comm_ops.reports.html_report import render_html
from comm_ops.reports.json_report import load_report
from comm_ops.reports.junit import render_junit
from comm_ops.reports.reporter import Reporter, check_report_paths
from comm_ops.results import (
    Band,
    CaseResult,
    ErrorMap,
    JobResult,
    Mismatch,
    Problem,
    RankResult,
    RunPlan,
)

AWKWARD = '</pre><img src=x onerror="alert(1)"> [bold red]&amp; ]]> \x1b[2J\x00 尾块'
SHOWN = '</pre><img src=x onerror="alert(1)"> [bold red]&amp; ]]> \\x1b[2J\\x00 尾块'
SUCCESS_LINES = [
    "device_0 aclnnAllGatherAdd execute successfully.",
    "device_1 aclnnAllGatherAdd execute successfully.",
    "device_0 aclnnAllGatherAdd golden compare successfully.",
    "device_1 aclnnAllGatherAdd golden compare successfully.",
]


def wrong_rank():
    sources = [Band(0, 0, 4, 0), Band(0, 4, 8, 1)]
    error_map = ErrorMap(8, 4, [[0, 0], [0, 0], [0, 0], [1, 4]], sources)
    mismatch = Mismatch("c", 2, 5, 32, [7, 3], math.nan, 1.5, 0.01, [], "only the tail", error_map)
    return RankResult(1, "fail", mismatches=[mismatch], runs=8, failed_runs=2)


def job(*verdicts, unreached=0, note="", impl="aclnn", message=""):
    cases = [
        Case(op="all_gather_add", level="l1", shape=(rows + 1, 4), dtype="float16", note=note)
        for rows in range(len(verdicts) + unreached)
    ]
    ids, planned = [case.id for case in cases], [case.to_json() for case in cases]
    plan = RunPlan("all_gather_add", "aclnnAllGatherAdd", impl, "cpu", ids, cases=planned)
    ranks = {
        "pass": [RankResult(0, "pass"), RankResult(1, "pass")],
        "fail": [RankResult(0, "pass"), wrong_rank()],
        "skip": [RankResult(rank, "skip", "needs 4 ranks") for rank in range(2)],
        "error": [RankResult(0, "error")],
    }
    results = [CaseResult(i, v, ranks[v]) for i, v in zip(ids, verdicts, strict=False)]
    verdict = "error" if message else "fail" if "fail" in verdicts else "pass"
    culprits = [1] if message else []
    return JobResult("all_gather_add", "cpu", 2, verdict, culprits, results, [plan], message)


@pytest.fixture
def options(tmp_path):
    names = {"report": "r.json", "junit": "r.xml", "html": "r.html", "bundle_dir": "replay"}
    return RunOptions(op="all_gather_add", **{k: str(tmp_path / v) for k, v in names.items()})


class Terminal(io.TextIOWrapper):
    def __init__(self):
        super().__init__(io.BytesIO(), "utf-8", write_through=True)

    def isatty(self):
        return True

    def shown(self):
        return self.buffer.getvalue().decode()


def test_a_pass_prints_the_vendors_lines_once_then_its_summary(options, capsys):
    Reporter(options).finish(job("pass", "pass", "skip"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == SUCCESS_LINES == [line for line in lines if "successfully" in line]
    assert "  skipped 1: needs 4 ranks" in lines
    assert lines[-1].startswith("PASS on cpu: 2 passed, 1 skipped")


@pytest.mark.parametrize("result", [job("pass", "fail"), job("pass", impl="unfused")])
def test_only_a_passing_aclnn_run_claims_success(options, capsys, result):
    Reporter(options).finish(result)
    assert "successfully" not in capsys.readouterr().out


def test_a_failure_gives_everything_needed_to_find_it(options, capsys):
    Reporter(options).finish(job("pass", "fail"))
    printed = capsys.readouterr().out
    assert (
        "FAIL l1_2x4_fp16_uniform\n"
        "  rank 1: output c, call 2: 5 of 32 elements wrong; worst at [7, 3]: "
        "got nan, expected 1.5 (allowed 0.01)\n"
        "    pattern: only the tail\n"
        "  failed 2 of 8 runs (25.0%)\n"
        f"  replay: comm-ops replay {options.bundle_dir}/"
    ) in printed
    assert "\x1b" not in printed


def test_a_crash_is_told_once_however_many_failures_precede_it(options, capsys):
    Reporter(options).finish(job(*["fail"] * 9, "error", unreached=3, message="rank 1 got SIGSEGV"))
    printed = capsys.readouterr().out
    assert printed.count("SIGSEGV") == 1
    assert "4 more failed" in printed and "to blame: rank 1" in printed
    assert "9 failed, 1 with an error, 3 not run" in printed


def test_a_fault_that_ranks_share_is_folded():
    ranks = [RankResult(n, "fail", problems=[Problem("guard", "overrun")]) for n in (0, 1, 2, 5)]
    assert wording.describe_failure(CaseResult("x", "fail", ranks)) == ["ranks 0-2, 5: overrun"]


def test_one_cause_is_shown_once_and_so_is_a_warning():
    def rank(n):
        problems = [Problem("sanitizer", f"race on rank {n}", "race k.cpp:7")]
        warnings = [f"core {n} at {n:#x}\n  k.cpp:{line}\n" + "  again" * n for line in (3, 4)]
        return RankResult(n, "fail", problems=problems, warnings=warnings)

    case = CaseResult("x", "fail", [rank(n) for n in range(8)])
    assert wording.describe_failure(case) == ["ranks 0-7: race on rank 0"]
    warnings = wording.job_warnings(JobResult("abs", "sim", 8, "fail", cases=[case]))
    assert warnings == ["core 0 at 0x0\n  k.cpp:3\n", "core 0 at 0x0\n  k.cpp:4\n"]


def test_a_terminal_gets_a_bar_and_colour_but_users_text_stays_text(options, monkeypatch):
    out, err = Terminal(), Terminal()
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", err)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    reporter, result = Reporter(options), job("fail", unreached=1, note=AWKWARD)
    reporter.case_finished(result)
    reporter.finish(result)
    assert "1/2 cases, 1 failed" in err.shown()
    assert "\x1b[1;31mFAIL" in out.shown() and SHOWN in out.shown()


def test_a_log_gets_plain_progress_lines(monkeypatch):
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_PLAIN_LINES", 0)
    log = io.StringIO()
    terminal.ProgressDisplay(log).update(job("pass", unreached=2))
    assert log.getvalue() == "all_gather_add on cpu: 1/3 cases, 0 failed\n"


def test_json_is_strict_has_the_promised_keys_and_loads_again(options, tmp_path):
    result = job("pass", "fail", "skip", note=AWKWARD)
    Reporter(options, quiet=True).finish(result)
    report = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    promised = {"schema": 1, "op": "all_gather_add", "device": "cpu", "world_size": 2}
    assert report.items() >= {**promised, "verdict": "fail", "culprits": []}.items()
    passed, failed, skipped = report["cases"]
    assert [(rank["rank"], rank["verdict"]) for rank in failed["ranks"]] == [
        (0, "pass"),
        (1, "fail"),
    ]
    assert (passed["note"], skipped["reason"]) == (AWKWARD, "needs 4 ranks")
    saved = load_report(tmp_path / "r.json")
    assert repr(saved.result.cases[1]) == repr(result.cases[1])
    assert saved.replays == {failed["id"]: failed["replay"]}


def test_a_report_with_only_the_promised_keys_loads_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "old.json"
    case = {"id": "l0_x", "verdict": "pass", "ranks": [{"rank": 0, "verdict": "pass"}]}
    report = {"op": "abs", "device": "cpu", "world_size": 1, "verdict": "pass", "cases": [case]}
    path.write_text(json.dumps({"schema": 1, **report}))
    assert load_report(path).result.cases == [CaseResult("l0_x", "pass", [RankResult(0, "pass")])]
    path.write_text(json.dumps({"schema": 2, **report}))
    with pytest.raises(UsageError, match="upgrade comm-ops"):
        load_report(path)


def test_junit_counts_each_kind_of_outcome():
    result = job("pass", "fail", "skip", "error", unreached=1, message=AWKWARD)
    suite = ElementTree.fromstring(render_junit(result, {}, 1.0))[0]
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["5", "1", "1", "2"]
    assert suite.find(".//error").text == SHOWN
    assert "only the tail" in suite.find(".//failure").text


def test_junit_is_red_for_a_job_that_broke_outside_any_case():
    suite = ElementTree.fromstring(render_junit(job("pass", message="died at exit"), {}, 1.0))[0]
    assert suite.find("testcase[@name='job']/error").text == "died at exit"


@seeded(100)
@given(text=st.text(st.characters()))
def test_any_text_leaves_the_markup_as_it_was(text):
    def pages(words):
        result = job("fail", "error", note=f"a{words}", message=f"a{words}")
        xml = ElementTree.fromstring(render_junit(result, {}, 0).encode())
        return [each.tag for each in xml.iter()], render_html(result, {}).count("<")

    assert pages(text) == pages("")


def test_the_map_marks_wrong_cells_and_source_ranks():
    svg = ElementTree.fromstring(draw_error_map(wrong_rank().mismatches[0].error_map))
    shades = {
        path.get("d"): path.get("fill-opacity") for path in svg.findall(".//*[@class='wrong']")
    }
    assert shades == {"M0 192H128V256H0z": "0.4", "M128 192H256V256H128z": "1"}
    assert "rows 4 to 7 come from rank 1" in [title.text for title in svg.iter("title")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_sees_a_grid_a_map_and_only_text(options, tmp_path):
    Reporter(options, quiet=True).finish(job("pass", "fail", "skip", note=AWKWARD))
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    browser += [f"--user-data-dir={tmp_path / 'profile'}"]
    url = (tmp_path / "r.html").as_uri()
    dom = subprocess.run([*browser, url], capture_output=True, text=True, check=True).stdout
    cells = re.findall(r'<td class="(\w+)" title="rank', dom)
    assert cells == ["pass", "pass", "pass", "fail", "skip", "skip"]
    assert "<svg" in dom and "&lt;img src=x" in dom and "尾块" in dom
    assert not re.search(r"<img|<script|<link|https?://", dom)


def test_bad_usage_replaces_an_earlier_pass(options, tmp_path, capsys):
    Reporter(options, quiet=True).finish(job("pass"))
    Reporter(options).refused(JobResult("all_gather_add", "auto", 2, "error", message="no CANN"))
    assert load_report(tmp_path / "r.json").result.verdict == "error"
    assert all("no CANN" in (tmp_path / name).read_text() for name in ("r.xml", "r.html"))
    assert capsys.readouterr().out == ""


def test_a_file_that_cannot_be_written_costs_nothing_else(options, tmp_path, capsys):
    (tmp_path / "r.json").mkdir()
    (tmp_path / "replay").touch()
    with pytest.raises(UsageError, match=r"--report .*cannot write it"):
        Reporter(options).finish(job("fail"))
    printed = capsys.readouterr().out
    assert "no replay bundle" in printed and "only the tail" in printed
    assert {path.name for path in tmp_path.iterdir()} == {"r.json", "r.xml", "r.html", "replay"}


@pytest.mark.parametrize("other", ["junit", "cases"])
def test_a_report_may_not_replace_another_file_of_the_run(tmp_path, other):
    path = str(tmp_path / "same")
    with pytest.raises(UsageError, match="names the same file"):
        check_report_paths(RunOptions(op="abs", report=path, **{other: path}))
