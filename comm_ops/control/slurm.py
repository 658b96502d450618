"""The job step that srun started, read from Slurm's variables."""

import contextlib
import importlib.util
import os
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

# Below the ports that Linux hands out by itself, and clear of torchrun's 29500.
_PORTS = range(20000, 29000)


@dataclass(frozen=True)
class Step:
    name: str
    """JOB.STEP, as squeue shows it."""
    address: str
    port: int
    """Where rank 0 waits for the others, when they meet without MPI."""


def is_task(environment: Mapping[str, str]) -> bool:
    """A batch script has SLURM_PROCID and SLURM_NTASKS too, but not the variables of a step."""
    needed = ("SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_LOCALID")
    return all(environment.get(name) for name in needed)


def stands_alone(environment: Mapping[str, str]) -> bool:
    """Whether the other tasks of the step never run this command, whatever the variables say."""
    task = environment.get("SLURM_TASK_PID", "")
    if environment["SLURM_PROCID"] != "0" or not task.isdecimal() or int(task) == 0:
        return False
    return _is_typed_at_a_prompt(environment, int(task)) or _is_batch_script(int(task))


def read_step(environment: Mapping[str, str], port: int | None) -> Step:
    name = f"{environment.get('SLURM_JOB_ID')}.{environment['SLURM_STEP_ID']}"
    hosts = environment.get("SLURM_STEP_NODELIST", "")
    several = environment.get("SLURM_STEP_NUM_NODES") != "1" and hosts
    return Step(
        name,
        environment.get("MASTER_ADDR") or (first_host(hosts) if several else "127.0.0.1"),
        port or _PORTS[zlib.crc32(ascii(name).encode()) % len(_PORTS)],
    )


def uses_mpi(step: Step, environment: Mapping[str, str]) -> bool:
    """Only with --mpi=pmi2. Under --mpi=pmix, the MPICH that pip installs aborts as it starts."""
    # A step inherits the variable from the one that ran its srun, so the names must match.
    served = environment.get("PMI_JOBID") == step.name
    return served and importlib.util.find_spec("mpi4py") is not None


def tasks_on_this_host(environment: Mapping[str, str]) -> int | None:
    ranks = environment.get("SLURM_GTIDS")
    return len(ranks.split(",")) if ranks else None


def first_host(hosts: str) -> str:
    """Of a list such as rack[2-3]-node[08-15,20],spare."""
    return re.sub(r"\[(\w+)[^\]]*\]", r"\1", hosts).partition(",")[0]


def _is_typed_at_a_prompt(environment: Mapping[str, str], task: int) -> bool:
    """`srun --pty` gives task 0 a terminal, and a shell there gives each command its own group."""
    if "SLURM_PTY_PORT" not in environment or os.getpgrp() == task:
        return False
    import psutil

    # An srun that is typed at such a prompt passes the variable on, but not the terminal.
    # A container hides the task, and shares its terminal.
    for pid in (task, os.getpid()):
        with contextlib.suppress(psutil.Error):
            return psutil.Process(pid).terminal() is not None
    return False


def _is_batch_script(task: int) -> bool:
    """A script that was submitted from a step inherits that step's variables."""
    import psutil

    with contextlib.suppress(psutil.Error):
        daemon = psutil.Process(task).parent()
        return bool(daemon and re.match(r"slurmstepd: \[\S+\.batch", " ".join(daemon.cmdline())))
    return False
