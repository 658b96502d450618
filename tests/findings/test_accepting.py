"""Real simulator runs of a copy of `abs`, with faults planted in its kernel."""

import json
import shutil
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
from support.packages import execute, succeed, without_packages
from support.sim_calls import copy_operators

from comm_ops.declaration.catalog import bundled_root
from comm_ops.findings.entries import FILE_NAME, PLACEHOLDER, read_entries
from comm_ops.reports.json_report import load_report

KERNEL = "experimental/math/abs/op_kernel/abs.cpp"
STORE = "DataCopyPad(y_[start], y, OneBlock(count));"
ABS = "Abs(y, x, count);"
REASON = "the numbers are <right>"
# An input queue does not make the store wait for the vector pipe.
RACE = ("TPosition::VECOUT", "TPosition::VECIN")
# Every core also stores the first tile, with the same values.
SAME_VALUES = ("const uint64_t step", "CopyIn(0, 64); Compute(64); CopyOut(0, 64);\nuint64_t step")


@dataclass
class Run:
    status: int
    output: str
    report: dict

    @property
    def statuses(self):
        return [entry["status"] for entry in self.report["accepted_findings"]]


class Project:
    def __init__(self, root):
        self.root, self.file = root, root / FILE_NAME
        self.env = without_packages(root)

    def plant(self, *edits):
        text = (bundled_root() / KERNEL).read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new, 1)
        (self.root / KERNEL).write_text(text)

    def command(self, *words):
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        flags = ["--launcher=mpi", f"--report={report}", f"--bundle-dir={self.root / 'bundles'}"]
        done = execute(
            [sys.executable, "-m", "comm_ops", *words, *flags], self.env, self.root.parent
        )
        return Run(done.returncode, done.stdout, json.loads(report.read_text()))

    def run(self, *flags):
        return self.command("run", "abs", f"--project={self.root}", "--nproc=1", *flags)

    def accept(self, *flags):
        run = self.run("--accept-findings", *flags)
        self.file.write_text(self.file.read_text().replace(PLACEHOLDER, REASON))
        return run


@pytest.fixture(scope="module")
def accepted_race(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("findings") / "project")
    copy_operators(project.root, "math/abs")
    project.plant(RACE)
    first = project.accept()
    return project.root, project.file.read_text(), first


@pytest.fixture
def project(accepted_race):
    """Its kernel has the race, and its file accepts it. One folder, so that builds are shared."""
    root, text, _ = accepted_race
    project = Project(root)
    project.plant(RACE)
    project.file.write_text(text)
    return project


@pytest.mark.multidevice
def test_one_entry_serves_all_ranks_and_works_only_with_a_reason(project):
    mine = "# Reviewed in May.\nformat = 1  # keep this\n"
    project.file.write_text(mine)
    run = project.run("--accept-findings", "--nproc=2", "--schedules=2")
    assert run.status == 1 and "added 1 finding" in run.output, run.output
    written = project.file.read_text()
    (entry,) = read_entries(project.file)
    assert written.startswith(mine) and str(project.root.parent) not in written
    assert {(each.file, each.function, each.code) for each in entry.landmarks} == {
        (KERNEL, "AbsKernel::CopyOut", STORE),
        (KERNEL, "AbsKernel::Compute", ABS),
    }

    run = project.run("--accept-findings", "--nproc=2")
    assert (run.status, run.statuses, project.file.read_text()) == (0, ["accepted"], written)
    assert f"{FILE_NAME}:{entry.line}: accepted, but its reason is still a TODO" in run.output

    project.file.write_text(written.replace(PLACEHOLDER, ""))
    run = project.run("--nproc=2")
    assert (run.status, run.statuses) == (1, ["no_reason"])
    assert f"{FILE_NAME}:{entry.line} lists it, but accepts nothing without a reason" in run.output

    project.file.write_text(written.replace(PLACEHOLDER, REASON))
    run = project.run("--nproc=2")
    assert run.status == 0 and "TODO" not in run.output, run.output
    assert [rank["accepted"] for rank in run.report["cases"][0]["ranks"]] == [[entry.line]] * 2


def test_an_accepted_finding_is_in_every_report(project):
    junit, html = project.root / "r.xml", project.root / "r.html"
    run = project.run(f"--junit={junit}", f"--html={html}")
    assert (run.status, run.statuses) == (0, ["accepted"]), run.output
    assert "1 passed; 1 accepted finding" in run.output and REASON in run.output
    assert "race-between-pipes" in run.report["accepted_findings"][0]["detail"]
    suite = ElementTree.parse(junit)
    assert suite.find(".//property[@name='accepted_findings']").get("value") == "1"
    assert REASON in suite.find(".//testcase/system-out").text
    assert "Accepted in 1 case: the numbers are &lt;right&gt;" in html.read_text()
    assert load_report(project.root / "report.json").result.plan.entries[0].reason == REASON


def test_an_entry_survives_edits_elsewhere(project):
    twin = f"void Unused(uint64_t start, uint32_t count, LocalTensor<T> y) {{\n{STORE}\n}}\n"
    reformatted = "DataCopyPad(y_[start],  // to GM\n y,\n OneBlock( count ));"
    project.plant(RACE, (STORE, reformatted), (" private:", f" private:\n\n{twin}"))
    run = project.run()
    assert (run.status, run.statuses) == (0, ["accepted"]), run.output


def test_a_new_race_with_an_accepted_line_fails(project):
    project.plant(RACE, (ABS, f"{ABS}\nif (GetBlockIdx() == 3) Abs(y, y, count);"))
    run = project.run()
    assert (run.status, run.statuses) == (1, ["accepted"]), run.output
    (problem,) = run.report["cases"][0]["ranks"][0]["problems"]
    assert "[race-between-pipes]" in problem["text"]


def test_a_wrong_number_still_fails(project):
    project.plant(RACE, ("x_[start]", "x_[0]"))
    run = project.run()
    rank = run.report["cases"][0]["ranks"][0]
    assert (run.status, run.statuses, rank["problems"]) == (1, ["accepted"], [])
    assert [mismatch["output"] for mismatch in rank["mismatches"]] == ["y"]


@pytest.mark.parametrize(
    ("rule", "function", "fault", "status", "message"),
    [
        (
            "out-of-bounds",
            "CopyOut",
            "DataCopyPad(y_[elements_], y, OneBlock(1));",
            1,
            "drops this",
        ),
        ("ub-overflow", "AbsKernel", "pipe.InitBuffer(floats_, 1U << 31);", 3, "UB overflow"),
    ],
    ids=["a store into the guard", "a fatal finding"],
)
def test_what_no_entry_can_accept(project, rule, function, fault, status, message):
    before = {"CopyOut": STORE, "AbsKernel": "if constexpr (kThroughFloat) pipe."}[function]
    project.plant((before, f"{fault}\n{before}"))
    text = f'format = 1\n[[finding]]\nrule = "{rule}"\nreason = "fine"\nfile = "{KERNEL}"\n'
    project.file.write_text(f'{text}code = "{fault}"\n')
    run = project.run("--accept-findings")
    assert run.status == status and message in run.output, run.output
    assert len(read_entries(project.file)) == 1


def test_a_changed_line_is_reported_and_its_finding_fails(project):
    project.plant(RACE, (STORE, STORE.replace("count", "count + 0")))
    run = project.run()
    assert (run.status, run.statuses) == (1, ["changed"])
    assert f"its line is gone or changed: `{STORE}`" in run.output


def test_a_fixed_finding_is_reported_only_by_a_run_that_would_have_shown_it(project):
    project.plant()
    run = project.run()
    assert (run.status, run.statuses) == (0, ["not_seen"]) and "not seen in this run" in run.output
    run = project.run("--shape=3x5")
    assert (run.status, run.statuses) == (0, ["not_reached"]) and FILE_NAME not in run.output


def test_strict_fails_on_an_accepted_finding_and_so_does_its_replay(project):
    run = project.run("--strict")
    assert (run.status, run.statuses) == (1, ["refused"]) and "--strict fails on it" in run.output
    assert project.command(*run.report["cases"][0]["replay"].split()[1:]).status == 1


def test_a_warning_is_shown_and_fails_only_with_strict(project):
    project.plant(SAME_VALUES)
    project.file.unlink()
    run = project.run("--accept-findings")
    assert run.status == 0 and "warning: [" in run.output, run.output
    assert not project.file.exists()
    assert project.run("--strict").status == 1


def test_the_replay_of_an_older_bundle_honours_the_file(project, accepted_race):
    first = accepted_race[2]
    bundle = project.root / "older.json"
    with open(first.report["cases"][0]["replay"].split()[2]) as file:
        content = json.load(file)
    del content["settings"]["strict"]
    bundle.write_text(json.dumps(content))
    run = project.command("replay", bundle)
    assert (first.status, run.status, run.statuses) == (1, 0, ["accepted"]), run.output


def test_a_bad_file_is_refused_before_anything_is_built(project, tmp_path):
    project.file.write_text('format = 1\n\n[[finding]]\nrule = "leak"\nresaon = "x"\n')
    project.env["COMM_OPS_CACHE"] = str(tmp_path)
    run = project.run()
    assert run.status == 2
    assert f"{project.file}:5: unknown key 'resaon'. Did you mean reason?" in run.output
    assert list(tmp_path.rglob("*.o")) == []


def test_the_pytest_plugin_reads_the_file_and_counts_what_it_accepts(project):
    test = project.root / "tests/test_abs.py"
    test.parent.mkdir(exist_ok=True)
    suite = 'operator_tests("abs", level="l0", devices=["sim"])'
    test.write_text(f"from comm_ops.pytest_plugin import operator_tests\ntest_abs = {suite}\n")
    env = {**project.env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "comm_ops.pytest_plugin.plugin"]
    assert f"{REASON} (1 test)" in succeed(command, env, project.root)
    strict = execute([*command, "--comm-ops-strict"], env, project.root)
    assert strict.returncode == 1 and "--strict fails on it" in strict.stdout


def test_a_package_from_another_checkout_is_accepted_until_it_is_stale(project, tmp_path):
    build = [sys.executable, "-m", "comm_ops", "build", "--pkg", "--ops=abs", "--vendor_name=v"]
    succeed(build, project.env, project.root)
    (installer,) = project.root.glob("build_out/*.run")
    succeed([installer, f"--install-path={tmp_path}"], project.env)
    other = Project(shutil.copytree(project.root, tmp_path / "other"))
    other.env["ASCEND_CUSTOM_OPP_PATH"] = str(tmp_path / "vendors/v_transformer")
    # The folder that the package was built in now holds other lines.
    project.plant(("using namespace", "\n\nusing namespace"))
    run = other.run("--vendor_name=v")
    assert (run.status, run.statuses) == (0, ["accepted"]), run.output
    assert run.report["provider"]["origin"] == "package"

    other.plant()
    run = other.run("--vendor_name=v")
    assert run.status == 1 and "cannot be accepted: the package is stale" in run.output
    assert other.run("--vendor_name=v", "--no-sanitize").status == 0
    run = other.run("--vendor_name=v", "--no-sanitize", "--strict")
    assert run.status == 1 and "--strict fails on it" in run.output


def test_a_report_from_before_accepted_findings_still_opens(tmp_path):
    plan = {"op": "abs", "aclnn_name": "aclnnAbs", "impl": "aclnn", "device": "sim"}
    case = {"id": "l0_a", "verdict": "pass", "ranks": [{"rank": 0, "verdict": "pass"}]}
    report = {"schema": 1, "op": "abs", "device": "sim", "world_size": 1, "verdict": "pass"}
    report |= {"cases": [case], "plans": [{**plan, "case_ids": ["l0_a"]}]}
    (tmp_path / "old.json").write_text(json.dumps(report))
    result = load_report(tmp_path / "old.json").result
    assert (result.count("pass"), result.plan.entries) == (1, [])
