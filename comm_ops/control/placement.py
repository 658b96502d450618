"""Which rank this process is, read from the variables that its launcher set."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from comm_ops.control import slurm
from comm_ops.errors import UsageError

Engine = Literal["gloo", "mpi", "none"]

# Rank, size, local rank, local size. torchrun comes first: mpirun may start one on each host.
# Slurm comes after all of these, since srun may start any of them or their daemons.
_VARIABLES: tuple[tuple[Engine, str, str, str, str], ...] = (
    ("gloo", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    (
        "mpi",
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ),
    ("mpi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
)
_TORCH_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT")
# With Slurm's variables, mpiexec would spread its ranks over the allocation's hosts.
_OF_THE_OUTER_JOB = (
    *("TORCHELASTIC_", "SLURM_", "PMI_FD", "PMI_PORT", "PMI_JOBID"),
    *("PMIX_RANK", "PMIX_NAMESPACE", "PMIX_SERVER_", "PMIX_DSTORE_"),
)
_SECONDS_TO_BE_HEARD = 2.0


class UnknownLauncher(UsageError):
    """This process is a rank of a job, but cannot learn its place in it."""

    def __init__(self, variable: str, rank: int) -> None:
        super().__init__(
            f"{variable} is set, so a launcher started this process, but not one that tells a rank "
            "its place on its host. Use torchrun, srun, or the mpirun of MPICH or Open MPI; or "
            "set RANK, WORLD_SIZE, LOCAL_RANK, MASTER_ADDR and MASTER_PORT for each rank. "
            f"If this process is meant to be a job of its own, unset {variable}"
        )
        self.rank = rank


@dataclass(frozen=True)
class Placement:
    engine: Engine = "none"
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int | None = 1
    """None where the launcher does not say."""
    step: slurm.Step | None = None
    """Given if srun itself started the ranks."""

    @property
    def one_host(self) -> bool:
        return self.size in (1, self.local_size)


def read_placement(environment: Mapping[str, str] = os.environ) -> Placement:
    for engine, rank, size, local_rank, local_size in _VARIABLES:
        needed = (rank, size, local_rank, *(_TORCH_RENDEZVOUS if engine == "gloo" else ()))
        if not all(environment.get(name) for name in needed):
            continue
        placement = Placement(
            engine,
            rank=_number(environment, rank),
            size=_number(environment, size),
            local_rank=_number(environment, local_rank),
            local_size=_number(environment, local_size) if local_size in environment else None,
        )
        return _checked(placement, rank, size)
    _refuse_unknown_launcher(environment)
    if slurm.is_task(environment) and not slurm.stands_alone(environment):
        return _under_srun(environment)
    return Placement()


def say_refusal(error: UsageError) -> None:
    """For a process that is no rank of a job that could say it once for all."""
    if isinstance(error, UnknownLauncher) and error.rank > 0:
        # A launcher may end rank 0 as soon as another rank fails.
        time.sleep(_SECONDS_TO_BE_HEARD)
    else:
        print(f"comm-ops: error: {error}", file=sys.stderr)


def without_placement(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a new job, which must not take itself for a rank of this one."""
    names = {name for _, *variables in _VARIABLES for name in variables}
    names.update(_TORCH_RENDEZVOUS)
    return {
        name: value
        for name, value in environment.items()
        if name not in names and not name.startswith(_OF_THE_OUTER_JOB)
    }


def _under_srun(environment: Mapping[str, str]) -> Placement:
    port = _number(environment, "MASTER_PORT") if environment.get("MASTER_PORT") else None
    if port and port > 65535:
        raise UsageError(f"MASTER_PORT={port} must be at most 65535")
    step = slurm.read_step(environment, port)
    placement = Placement(
        "mpi" if slurm.uses_mpi(step, environment) else "gloo",
        rank=_number(environment, "SLURM_PROCID"),
        size=_number(environment, "SLURM_STEP_NUM_TASKS"),
        local_rank=_number(environment, "SLURM_LOCALID"),
        local_size=slurm.tasks_on_this_host(environment),
        step=step,
    )
    _checked(placement, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    # One task only asks for a host. With --mpi=pmi2 it is a job of one rank, as under mpirun -n 1.
    if placement.size == 1 and placement.engine != "mpi":
        return Placement()
    return placement


def _refuse_unknown_launcher(environment: Mapping[str, str]) -> None:
    same_place = all(
        environment.get(f"PMI_{ours}") == environment.get(f"SLURM_{theirs}")
        for ours, theirs in (("RANK", "PROCID"), ("SIZE", "STEP_NUM_TASKS"))
    )
    from_srun = same_place or ("SLURM_JOB_ID" in environment and "PMI_JOBID" in environment)
    if environment.get("PMI_RANK") and environment.get("PMI_SIZE") != "1" and not from_srun:
        raise UnknownLauncher("PMI_RANK", _number(environment, "PMI_RANK"))
    # Open MPI gives a namespace to a program that no launcher started, and so to its children.
    known = environment.get("PMIX_NAMESPACE", "").startswith(("slurm.pmix.", "singleton."))
    if environment.get("PMIX_RANK") and not known:
        raise UnknownLauncher("PMIX_RANK", _number(environment, "PMIX_RANK"))


def _checked(placement: Placement, rank: str, size: str) -> Placement:
    if placement.rank >= placement.size:
        raise UsageError(f"{rank}={placement.rank} must be below {size}={placement.size}")
    return placement


def _number(environment: Mapping[str, str], name: str) -> int:
    value = environment[name]
    if not (value.isascii() and value.isdigit()):
        raise UsageError(f"{name}={value!r} must be a whole number; the launcher sets it")
    return int(value)
