import os
import pty
import shlex
import subprocess
import sys

import pytest
from support.slurm import BATCH_SCRIPT, SALLOC_SHELL, srun_task

from comm_ops.control.placement import Placement, read_placement
from comm_ops.control.slurm import first_host
from comm_ops.errors import UsageError

PROGRAM = "from comm_ops.control.placement import *; print('size', read_placement().size)"
PRINT_SIZE = shlex.join([sys.executable, "-c", PROGRAM])


@pytest.mark.parametrize(("mpi", "engine"), [("none", "gloo"), ("pmix", "gloo"), ("pmi2", "mpi")])
def test_each_task_is_a_rank(mpi, engine):
    places = [read_placement(srun_task(rank, 4, mpi, hosts=2)) for rank in range(4)]
    assert [(each.rank, each.local_rank) for each in places] == [(0, 0), (1, 1), (2, 0), (3, 1)]
    assert {(each.engine, each.size, each.local_size) for each in places} == {(engine, 4, 2)}
    assert len({each.step for each in places}) == 1


def test_without_mpi4py_the_tasks_meet_over_gloo(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert read_placement(srun_task(1, 2, "pmi2")).engine == "gloo"


def test_another_pmi_plugin_of_srun_is_no_unknown_launcher():
    place = read_placement({**srun_task(1, 2), "PMI_RANK": "1", "PMI_SIZE": "2"})
    assert (place.rank, place.size, place.local_rank) == (1, 2, 1)


def test_the_pmi_of_an_outer_step_is_ignored():
    place = read_placement({**srun_task(0, 2, "pmi2"), **srun_task(1, 2, step=1)})
    assert (place.engine, place.rank) == ("gloo", 1)


def test_steps_meet_at_their_own_ports_unless_told_where():
    assert len({read_placement(srun_task(0, 2, step=step)).step.port for step in range(8)}) == 8
    told = {**srun_task(0, 2, hosts=2), "MASTER_ADDR": "first", "MASTER_PORT": "1234"}
    step = read_placement(told).step
    assert (step.address, step.port) == ("first", 1234)


@pytest.mark.parametrize(
    ("hosts", "first"),
    [("a,b", "a"), ("n[08-15,20],x", "n08"), ("x,n[1-2]", "x"), ("r[2,4]-n[1-3].ib", "r2-n1.ib")],
)
def test_the_first_host_of_a_list(hosts, first):
    assert first_host(hosts) == first


@pytest.mark.parametrize(
    "wrong",
    [{"SLURM_PROCID": "2"}, {"SLURM_LOCALID": "x"}, {"MASTER_PORT": "x"}, {"MASTER_PORT": "65536"}],
)
def test_an_impossible_value_is_refused(wrong):
    with pytest.raises(UsageError, match=f"{next(iter(wrong))}="):
        read_placement({**srun_task(0, 2), **wrong})


@pytest.mark.parametrize(
    "environment", [BATCH_SCRIPT, SALLOC_SHELL, srun_task(0, 1), srun_task(0, 1, "pmix")]
)
def test_one_process_in_an_allocation_is_a_whole_job(environment):
    assert read_placement(environment) == Placement()


def test_one_task_of_pmi2_is_one_rank():
    assert read_placement(srun_task(0, 1, "pmi2")).engine == "mpi"


@pytest.mark.parametrize(
    ("shell", "terminal", "command", "size"),
    [
        pytest.param("-ic", True, f"{PRINT_SIZE}; exit", 1, id="typed at the prompt"),
        pytest.param("-c", True, f"exec {PRINT_SIZE}", 2, id="the task itself"),
        pytest.param("-c", True, f"{PRINT_SIZE}; exit", 2, id="a script of each task"),
        pytest.param("-c", False, f"timeout 99 {PRINT_SIZE}; exit", 2, id="srun at the prompt"),
    ],
)
def test_under_srun_pty_only_a_typed_command_is_a_whole_job(shell, terminal, command, size):
    ours, theirs = pty.openpty()
    task = ["setsid", "--wait", *["--ctty"] * terminal, "bash", "--norc", shell]
    done = subprocess.run(
        [*task, f"export SLURM_TASK_PID=$$; {command}"],
        env={**os.environ, **srun_task(0, 2, "pmi2"), "SLURM_PTY_PORT": "35135"},
        stdin=theirs if terminal else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=theirs if terminal else None,
        text=True,
        check=True,
    )
    os.close(ours)
    os.close(theirs)
    assert done.stdout == f"size {size}\n"


@pytest.mark.parametrize(("step", "size"), [("batch", 1), ("0", 2)])
def test_a_batch_script_that_a_task_submitted_is_a_whole_job(step, size):
    task = shlex.join(["bash", "-c", f"export SLURM_TASK_PID=$$; {PRINT_SIZE}; exit"])
    output = subprocess.check_output(
        [f"slurmstepd: [8.{step}]", "-c", f"{task}; exit"],
        executable="bash",
        env={**os.environ, **srun_task(0, 2)},
        text=True,
    )
    assert output == f"size {size}\n"
