"""Starting real jobs as a user would, and looking for what they leave behind."""

import contextlib
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from comm_ops.job.launchers import find_mpiexec

ROOT = Path(__file__).resolve().parents[2]
RUN_SCRIPT = ROOT / "launch/run.py"
# A virtual environment with Open MPI, since its mpi4py cannot share one with MPICH.
OPEN_MPI = os.environ.get("COMM_OPS_TEST_OPENMPI")
NEEDS_OPEN_MPI = pytest.mark.skipif(not OPEN_MPI, reason="COMM_OPS_TEST_OPENMPI is not set")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
PATIENCE = 240
_TAG = "COMM_OPS_TEST_JOB"


def command(launcher, ranks, arguments):
    """`launcher` is a bare one, or `comm-ops run` over one as in `run:mpi`."""
    count = str(ranks)
    if launcher.startswith("run:"):
        python = f"{OPEN_MPI}/bin/python" if launcher == "run:openmpi" else sys.executable
        inner = "torchrun" if launcher == "run:torchrun" else "mpi"
        return [python, "-m", "comm_ops", "run", *arguments, "--nproc", count, "--launcher", inner]
    if launcher == "openmpi":
        flags = ["--allow-run-as-root", "--oversubscribe", "-n", count]
        start = [f"{OPEN_MPI}/bin/mpirun", *flags, f"{OPEN_MPI}/bin/python"]
    elif launcher == "torchrun":
        start = [*TORCHRUN, "--standalone", "--log_dir", os.devnull, "--nproc_per_node", count]
    else:
        start = {"mpi": [find_mpiexec(), "-n", count, sys.executable], "alone": [sys.executable]}[
            launcher
        ]
    return [*start, RUN_SCRIPT, *arguments]


def wait_until(condition, seconds=PATIENCE):
    """Whether `condition` came true."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Job:
    """A command that runs in `folder`. All its processes carry a tag, by which they are found."""

    def __init__(self, words, folder, python_path=(), **variables):
        self.folder = Path(folder)
        self._tag = uuid.uuid4().hex
        self._log = self.folder / f"{self._tag}.log"
        self._segments = set(os.listdir("/dev/shm"))
        path = os.pathsep.join(map(str, [*python_path, ROOT]))
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, words)),
                cwd=folder,
                env={**os.environ, "PYTHONPATH": path, **variables, _TAG: self._tag},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def wait(self):
        return self.process.wait(PATIENCE)

    def processes(self, but=()):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_TAG) == self._tag and process.name() not in but:
                    found.append(process)
        return found

    def leftovers(self, seconds=20, may_stay=()):
        """Its processes, staged files, and segments in /dev/shm that nobody has mapped."""
        wait_until(lambda: not self.processes(may_stay), seconds)
        # Another job's segment is unmapped for a moment after it is made, and before it goes.
        wait_until(lambda: not self._orphaned_segments(), 2)
        staged = self.folder.rglob(".comm-ops-*")
        return [*map(str, self.processes(may_stay)), *map(str, staged), *self._orphaned_segments()]

    def _orphaned_segments(self):
        # Semaphores and OpenMP's registrations are never ours, and other programs leave them.
        names = {name for name in os.listdir("/dev/shm") if not name.startswith(("sem.", "__KMP"))}
        names -= self._segments
        for maps in Path("/proc").glob("[0-9]*/maps") if names else ():
            with contextlib.suppress(OSError):
                text = maps.read_text(errors="replace")
                names = {name for name in names if name not in text}
        return sorted(names)


def run_job(launcher, ranks, arguments, folder, **variables):
    """A finished job that wrote report.json, if it got that far."""
    words = command(launcher, ranks, [*arguments, "--report", "report.json"])
    with Job(words, folder, **variables) as job:
        job.status = job.wait()
        assert job.leftovers() == [], job.output
    return job
