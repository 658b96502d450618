"""Which rank this process is, read from the variables that its launcher set."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from comm_ops.errors import UsageError

Engine = Literal["gloo", "mpi", "none"]

# Rank, size, local rank, local size. torchrun comes first: mpirun may start one on each host.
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
    ("mpi", "PMI_RANK", "PMI_SIZE", "SLURM_LOCALID", "MPI_LOCALNRANKS"),
)
_TORCH_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT")


@dataclass(frozen=True)
class Placement:
    engine: Engine = "none"
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int | None = 1
    """None where the launcher does not say."""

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
        if placement.rank >= placement.size:
            raise UsageError(f"{rank}={placement.rank} must be below {size}={placement.size}")
        return placement
    return Placement()


def without_placement(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a new job, which must not take itself for a rank of this one."""
    names = {name for _, *variables in _VARIABLES for name in variables}
    names.update(_TORCH_RENDEZVOUS)
    return {
        name: value
        for name, value in environment.items()
        if name not in names and not name.startswith("TORCHELASTIC_")
    }


def _number(environment: Mapping[str, str], name: str) -> int:
    value = environment[name]
    if not (value.isascii() and value.isdigit()):
        raise UsageError(f"{name}={value!r} must be a whole number; the launcher sets it")
    return int(value)
