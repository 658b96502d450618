"""Running the real command, and reading its report."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    report: dict | None

    def of_ranks(self, field):
        """The mismatches or the problems of all ranks in all cases."""
        ranks = (rank for case in self.report["cases"] for rank in case["ranks"])
        return [each for rank in ranks for each in rank[field]]


def comm_ops(*words, cwd, **variables):
    report = cwd / "report.json"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "comm_ops", *words, "--launcher", "mpi", "--report", report]
    inherited = {name: value for name, value in os.environ.items() if name != "HCCL_BUFFSIZE"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    written = json.loads(report.read_text()) if report.exists() else None
    return Finished(done.returncode, done.stdout + done.stderr, written)
