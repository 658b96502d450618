"""The control plane under mpirun, and under srun --mpi=pmi2. It imports no torch."""

import functools
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from comm_ops.control.mpi_segments import MPICH_SEGMENT, remove_segments
from comm_ops.control.placement import Placement
from comm_ops.errors import UsageError

_SPIN_SECONDS = 200e-6
_LONGEST_NAP_SECONDS = 5e-3
# MPI before version 4 counts in 32 bits.
_MOST_BYTES = 2**31 - 1
_WITHOUT_MPI = "Use srun --mpi=none, under which the ranks need no MPI"


class MpiEngine:
    def __init__(self, communicator: Any) -> None:
        self._communicator = communicator

    def all_gather(self, send: memoryview, receive: memoryview) -> None:
        self._move(self._communicator.Iallgather, send, receive)

    def all_to_all(self, send: memoryview, receive: memoryview) -> None:
        self._move(self._communicator.Ialltoall, send, receive)

    def all_to_all_uneven(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        if max(send.nbytes, receive.nbytes) > _MOST_BYTES:
            raise ValueError(f"an uneven collective moves at most {_MOST_BYTES} bytes in all")
        _wait(self._communicator.Ialltoallv((send, list(sent)), (receive, list(received))))

    def split(self, name: str, ranks: Sequence[int] | None) -> "MpiEngine | None":
        from mpi4py import MPI

        if ranks is not None and len(ranks) == self._communicator.size:
            return MpiEngine(_duplicate(self._communicator))
        colour = MPI.UNDEFINED if ranks is None else ranks[0]
        communicator = self._communicator.Split(colour, self._communicator.rank)
        return None if ranks is None else MpiEngine(communicator)

    def _move(self, start: Callable[..., Any], send: memoryview, receive: memoryview) -> None:
        if receive.nbytes // self._communicator.size > _MOST_BYTES:
            raise ValueError(f"one collective moves at most {_MOST_BYTES} bytes per rank")
        _wait(start(send, receive))


@functools.cache
def mpi_world(placement: Placement) -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        if placement.step:
            raise UsageError(
                f"srun --mpi=pmi2 needs a working mpi4py: {error}. {_WITHOUT_MPI}"
            ) from None
        raise UsageError(
            f"running under mpirun needs mpi4py: {error} (try `comm-ops doctor`)"
        ) from None
    if MPI.COMM_WORLD.size != placement.size:
        library = " ".join(MPI.Get_library_version().splitlines()[0].strip("\0").split())
        if placement.step:
            raise UsageError(
                f"srun started {placement.size} ranks, but the MPI of mpi4py ({library}) did not "
                f"join them through --mpi=pmi2. {_WITHOUT_MPI}"
            )
        raise UsageError(
            f"mpirun started {placement.size} ranks, but mpi4py loaded another MPI "
            f"({library}): use the mpirun of that one (try `comm-ops doctor`)"
        )
    # Our own copy, so that an operator may use COMM_WORLD as it likes.
    world = _duplicate(MPI.COMM_WORLD)
    _wait(world.Ibarrier())
    # All have mapped MPICH's segment by now, and a killed job would leave its name behind.
    remove_segments(os.getpid(), MPICH_SEGMENT)
    return world


def share(placement: Placement, value: Any) -> Any:
    """Rank 0's `value`."""
    world = mpi_world(placement)
    shared = world.bcast(value)
    # A broadcast may return with its message still queued, which only MPI calls would move.
    _wait(world.Ibarrier())
    return shared


def _duplicate(communicator: Any) -> Any:
    copy, request = communicator.Idup()
    _wait(request)
    return copy


def _wait(request: Any) -> None:
    # MPI's own waits spin, which starves the awaited rank when ranks outnumber cores.
    start = time.monotonic()
    while not request.Test():
        waited = time.monotonic() - start
        if waited < _SPIN_SECONDS:
            os.sched_yield()
        else:
            time.sleep(min(waited / 16, _LONGEST_NAP_SECONDS))
