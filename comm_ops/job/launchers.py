"""Running torchrun or mpiexec on this host, for `comm-ops run` and its kin."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence

from comm_ops.control.placement import without_placement
from comm_ops.control.torch_groups import AUTOLOAD_VARIABLE
from comm_ops.errors import UsageError
from comm_ops.job import processes
from comm_ops.streams import unnamed_file

LAUNCHERS = ("torchrun", "mpi")
JOB_VARIABLE = "COMM_OPS_JOB"

# Ranks import from the same places as the process that starts them.
_RANK_PROGRAM = (
    f"import json, os, sys; job = json.loads(os.environ.pop('{JOB_VARIABLE}')); "
    "sys.path[:] = job['path']; os.environ.update(job['variables']); "
    "from comm_ops.job.rank import serve; serve(job['name'])"
)
# Open MPI 4 and 5 otherwise refuse root and more ranks than cores, and pin each rank to a core.
_OPEN_MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
MPI_REMEDY = "pip install mpich mpi4py"
_EXIT_SECONDS = 10.0


def find_mpiexec() -> str | None:
    """That of this Python environment comes first, since mpi4py prefers its library."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    found = (
        shutil.which(name, path=folder)
        for folder in path.split(os.pathsep)
        for name in ("mpiexec", "mpirun")
    )
    return next(filter(None, found), None)


def quickest_launcher() -> str:
    """MPI where it is installed: its ranks start in a fifth of the time, as they need no torch."""
    return "mpi" if find_mpiexec() and importlib.util.find_spec("mpi4py") else "torchrun"


def launcher_command(launcher: str, nproc: int) -> list[str]:
    """The words that go before a rank's own command."""
    if launcher == "mpi":
        mpiexec = find_mpiexec()
        if mpiexec is None or importlib.util.find_spec("mpi4py") is None:
            missing = "mpi4py" if mpiexec else "mpiexec"
            raise UsageError(f"--launcher mpi needs {missing}, which was not found: {MPI_REMEDY}")
        return [mpiexec, "-n", str(nproc)]
    if importlib.util.find_spec("torch") is None:
        raise UsageError("torchrun needs torch, which is not installed; or use --launcher mpi")
    return [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", str(nproc)),
        *("--standalone", "--local_addr", "127.0.0.1", "--log_dir", os.devnull, "--no_python"),
    ]


def threads_per_rank(local_ranks: int) -> int:
    return max(1, len(os.sched_getaffinity(0)) // local_ranks)


class LauncherProcess:
    """Its own output is kept back: after a failure it only repeats, at length, what we say."""

    def __init__(
        self, launcher: str, nproc: int, job_name: str, prefix: Sequence[str] = ()
    ) -> None:
        command = [*launcher_command(launcher, nproc), *prefix, sys.executable, "-c", _RANK_PROGRAM]
        # The launcher must not see Slurm's variables, but an operator may read them.
        slurm = {name: value for name, value in os.environ.items() if name.startswith("SLURM_")}
        job = {"name": job_name, "path": list(map(str, sys.path)), "variables": slurm}
        environment = {
            **(_OPEN_MPI_SETTINGS if launcher == "mpi" else {}),
            "OMP_NUM_THREADS": str(threads_per_rank(nproc)),
            **without_placement(os.environ),
            AUTOLOAD_VARIABLE: "0",
            JOB_VARIABLE: json.dumps(job),
        }
        self.name = "mpiexec" if launcher == "mpi" else launcher
        self._output = unnamed_file()
        parent = os.getpid()
        self._process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
            preexec_fn=lambda: processes.end_with_parent(parent, signal.SIGTERM),
        )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def was_killed(self) -> bool:
        return (self._process.poll() or 0) < 0

    def last_words(self) -> str:
        start = max(0, os.fstat(self._output).st_size - 2000)
        return os.pread(self._output, 2000, start).decode(errors="replace").strip()

    def end(self, *, at_once: bool) -> None:
        """It normally exits by itself, once its ranks have."""
        for number in (0, signal.SIGTERM, signal.SIGKILL)[at_once:]:
            self._process.send_signal(number)
            try:
                self._process.wait(_EXIT_SECONDS)
                break
            except subprocess.TimeoutExpired:
                continue
        os.close(self._output)
