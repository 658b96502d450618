"""Real runs of the directly launched operators in support/direct."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support.packages import execute, without_packages

PROJECT = Path(__file__).with_name("direct")
# As in sources/scale.h.
FAULTS = ("none", "long_store", "long_load", "no_wait", "short_store", "store_to_input")
FAULTS += ("no_check", "crash", "host_store")


def place_of(comment):
    """The line of the kernel that ends with this comment."""
    lines = (PROJECT / "sources/scale.h").read_text().splitlines()
    return next(f"scale.h:{n}" for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


@dataclass
class Run:
    status: int
    output: str
    report: dict

    def ids(self, verdict):
        return [case["id"] for case in self.report["cases"] if case["verdict"] == verdict]

    def reason(self, words):
        return next(case["reason"] for case in self.report["cases"] if words in case["id"])


class Project:
    """Its operators are copies, and their sources stay in place, so all tests share the builds."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "project"
        shutil.copytree(PROJECT, self.root, ignore=shutil.ignore_patterns("sources"))
        (self.root / "sources").symlink_to(PROJECT / "sources")

    def command(self, *words, **variables):
        return self.python("-m", "comm_ops", *words, **variables)

    def python(self, *words, fault="none", **variables):
        env = without_packages(self.folder, FAULT=FAULTS.index(fault), **variables)
        return execute([sys.executable, *words], env, self.folder)

    def run(self, operator, *flags, ranks=1, **variables):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        flags += (f"--project={self.root}", f"--nproc={ranks}", f"--report={report}")
        done = self.command("run", operator, "--launcher=mpi", *flags, **variables)
        saved = json.loads(report.read_text()) if report.exists() else {}
        return Run(done.returncode, done.stdout, saved)
