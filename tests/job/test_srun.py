"""Real ranks, started with the variables that srun gives its tasks."""

import contextlib
import os
import socket
import sys

import pytest
from support.jobs import Job
from support.slurm import srun_task

pytestmark = pytest.mark.multidevice
RUN = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--device", "cpu"]
READS_SLURMS_VARIABLES = """
import os
from comm_ops.declaration.catalog import find_operator, load_unfused

assert os.environ["SLURM_NODELIST"] == "n[1-2]"
unfused = load_unfused(find_operator("all_gather_add"))
"""


def run_tasks(folder, environments, *words):
    """Each task's exit status, and all their output."""
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(Job([*RUN, *words], folder, **each)) for each in environments]
        return [job.wait() for job in jobs], "".join(job.output for job in jobs)


def step_of_two(mpi="none", hosts=1, **variables):
    return [{**srun_task(rank, 2, mpi, hosts, job=os.getpid()), **variables} for rank in range(2)]


@pytest.mark.parametrize(
    ("mpi", "hosts", "impl"),
    [("none", 2, "unfused"), pytest.param("pmix", 1, "aclnn", marks=pytest.mark.soak)],
)
def test_the_tasks_are_one_job(tmp_path, mpi, hosts, impl):
    statuses, output = run_tasks(tmp_path, step_of_two(mpi, hosts), "--impl", impl)
    assert statuses == [0, 0], output
    assert output.count("PASS on cpu") == 1 and "on cpu, 2 ranks" in output


def test_an_mpi_that_does_not_join_srun_is_refused_once(tmp_path):
    statuses, output = run_tasks(tmp_path, step_of_two("pmi2"))
    assert statuses == [2, 2], output
    assert output.count("error:") == 1 and "Use srun --mpi=none" in output


def test_tasks_do_not_start_ranks_of_their_own(tmp_path):
    statuses, output = run_tasks(tmp_path, step_of_two(), "--nproc", "3")
    assert statuses == [2, 2], output
    assert output.count("error:") == 1 and "the launcher started 2 ranks" in output


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        tasks = step_of_two(MASTER_PORT=str(taken.getsockname()[1]))
        statuses, output = run_tasks(tmp_path, tasks)
    assert statuses == [2, 2], output
    assert output.count("error:") == 1 and "Set MASTER_PORT" in output


def test_one_task_keeps_its_ranks_on_its_own_host(tmp_path):
    # mpiexec would take the allocation's hosts from these, and reach them through srun.
    allocation = {"SLURM_NODELIST": "n[1-2]", "SLURM_NNODES": "2", "SLURM_TASKS_PER_NODE": "1(x2)"}
    (tmp_path / "mine.py").write_text(READS_SLURMS_VARIABLES)
    words = ("--launcher", "mpi", "--impl", f"{tmp_path}/mine.py:unfused")
    statuses, output = run_tasks(tmp_path, [{**srun_task(0, 1), **allocation}], *words)
    assert statuses == [0] and "on cpu, 2 ranks" in output, output


def test_the_ranks_of_an_unknown_launcher_are_refused_once(tmp_path):
    ranks = [{"PMIX_RANK": rank, "PMIX_NAMESPACE": "prun-7@1"} for rank in "01"]
    statuses, output = run_tasks(tmp_path, ranks)
    assert statuses == [2, 2]
    assert len(output.splitlines()) == 1 and "PMIX_RANK is set" in output
