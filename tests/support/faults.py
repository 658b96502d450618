"""Planting a fault in one rank of a real run, and judging how the job ended."""

import dataclasses
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.jobs import Job, command

HOOK = Path(__file__).with_name("fault_hook")
PYTHON_IMPL = f"{HOOK / 'faulty_impl.py'}:all_gather_add"

# What the output must say, exactly once.
CRASHES = {
    "kill": "died of SIGKILL",
    "terminate": "died of SIGTERM",
    "segfault": "died of SIGSEGV",
    "abort": "died of SIGABRT",
    "exit": "exited with status 0 before",
    "sys_exit": "exited before its work was done",
    "raise": "ArithmeticError: planted fault",
    "kill_supervisor": "vanished",
    "terminate_supervisor": "received SIGTERM",
}
HANGS = dict.fromkeys(("sleep", "spin", "hold_gil", "stop", "skip"), "hang: no progress")
SIGNS = {**CRASHES, **HANGS, "disagree": "disagree"}

CASES = "op,shape,dtype\n" + "".join(
    f"all_gather_add,{shape},{dtype}\n"
    for shape, dtype in [("8x16", "fp32"), ("240x256", "fp16"), ("33x64", "bf16")]
)


@dataclass(frozen=True)
class Fault:
    kind: str
    moment: str
    """start (before connecting), step, timer (wherever it then is), impl, exit, or a stage."""
    launcher: str
    ranks: int
    rank: int
    count: int = 0
    """The steps, or for `impl` the calls, that go well first."""
    python: bool = False
    device: str = "cpu"

    def arguments(self, hang_seconds):
        words = ["all_gather_add", "--device", self.device, "--report", "report.json"]
        words += ["--shape", "16x32"] if self.kind == "disagree" else ["--cases", "cases.csv"]
        words += ["--impl", PYTHON_IMPL] if self.python else []
        return words + (["--timeout", str(hang_seconds)] if self.kind in HANGS else [])

    def start(self, words, folder, **variables):
        (folder / "cases.csv").write_text(CASES)
        planted = json.dumps({**dataclasses.asdict(self), "marker": str(folder / "fired")})
        return Job(words, folder, [HOOK], COMM_OPS_TEST_FAULT=planted, **variables)


def inject(fault, folder, hang_seconds=2):
    """Run with the fault. Returns what was wrong with the way the job ended, and its output."""
    words = command(fault.launcher, fault.ranks, fault.arguments(hang_seconds))
    with fault.start(words, folder) as job:
        try:
            status = job.wait()
        except subprocess.TimeoutExpired:
            return ["hang: the launcher did not return"], job.output
        # Read at once: the report must be complete when the launcher returns.
        report = job.report if (folder / "report.json").exists() else None
        complaints = [f"leftover: {each}" for each in job.leftovers()]
    return judge(fault, status, report, job.output, folder / "fired") + complaints, job.output


def judge(fault, status, report, output, marker):
    if not marker.exists():
        return ["the fault never fired"]
    if status == 0 or (report and report["verdict"] == "pass"):
        return ["false pass"]
    if report is None:
        return ["no report"]
    complaints = []
    if fault.launcher.startswith("run:") and status != 3:
        complaints.append(f"status {status}, not 3")
    if report["verdict"] != "error":
        complaints.append(f"verdict {report['verdict']}, not error")
    if report["culprits"] != [fault.rank]:
        complaints.append(f"wrong culprit: {report['culprits']}")
    if (said := output.count(SIGNS[fault.kind])) != 1:
        complaints.append(f"{SIGNS[fault.kind]!r} was printed {said} times")
    kept = sum(case["verdict"] != "error" for case in report["cases"])
    # When the launcher sees a death it ends the others at once, maybe just short of a result.
    done = int(marker.read_text() or 0) - fault.kind.endswith("_supervisor")
    if kept < done:
        complaints.append(f"{kept} of {done} finished cases were kept")
    return complaints
