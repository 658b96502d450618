"""Which launcher started this rank: a name that its siblings share, and whether it still lives."""

import contextlib
import os
import select
import signal
import socket
import time
import zlib

from comm_ops.control.placement import Placement
from comm_ops.job.processes import Process, find_process, has_variable, peer_credentials

# A launcher gives one of these to its ranks and lacks it itself, unlike a wrapper script.
_MARKS = ("TORCHELASTIC_RUN_ID", "OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID")
_GRACE_SECONDS = 2.0


def job_name(placement: Placement) -> str | None:
    """A name that the ranks of this job alone have; None unless all are surely on this host."""
    if placement.size == 1:
        return f"{os.getpid()}-{os.urandom(4).hex()}"
    if not placement.one_host:
        return None
    names: tuple[str, ...]
    if placement.step:
        names = ("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID")
    elif placement.engine == "gloo":
        names = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT")
    else:
        names = ("PMIX_NAMESPACE", "PMIX_SERVER_URI4", "PMIX_SERVER_URI2", "PMIX_SERVER_TMPDIR")
        if "PMIX_NAMESPACE" not in os.environ:
            return _hydra_proxy()
    return f"{zlib.crc32(ascii([os.environ.get(name) for name in names]).encode()):08x}"


class Lineage:
    """torchrun and Open MPI leave their ranks running when they are killed, so ranks look."""

    def __init__(self) -> None:
        self._launchers = _find_launchers()
        self._orphaned = any(each.pid == 1 for each in self._launchers) and _agent_store_refuses()

    def launcher_is_alive(self) -> bool:
        return not self._orphaned and all(each.is_alive() for each in self._launchers)

    def end_mpiexec(self) -> None:
        """After a cut link, mpiexec would wait for the other host for as long as TCP does."""
        for launcher in self._launchers:
            if not launcher.name.startswith(("mpiexec", "mpirun", "prterun", "orterun")):
                continue
            for number in (signal.SIGTERM, signal.SIGKILL):
                # It first needs a moment to pass our verdict on.
                time.sleep(_GRACE_SECONDS)
                with contextlib.suppress(OSError):
                    if launcher.is_alive():
                        os.kill(launcher.pid, number)


def take_leave_of_mpich() -> None:
    """Tell MPICH's launcher that this rank ends on purpose, as its killed worker could not.

    It would otherwise kill the other supervisors, and name one of them in a banner as the cause.
    """
    with (
        contextlib.suppress(OSError, KeyError, ValueError),
        _pmi_socket() as connection,
    ):
        connection.send(b"cmd=finalize\n", socket.MSG_NOSIGNAL)
        # It takes a connection that closes before its answer for an error.
        answer = b""
        while b"finalize_ack" not in answer and select.select([connection], [], [], 2)[0]:
            answer = connection.recv(4096) or b"finalize_ack"


def _pmi_socket() -> socket.socket:
    """The connection by which MPICH and Intel MPI talk to their launcher."""
    return socket.socket(fileno=os.dup(int(os.environ["PMI_FD"])))


def _find_launchers() -> list[Process]:
    mark = next((name for name in _MARKS if name in os.environ), None)
    if mark is None:
        return []
    ancestor = find_process(os.getppid())
    while ancestor and has_variable(ancestor.pid, mark):
        ancestor = find_process(ancestor.parent)
    if ancestor is None:
        return []
    # MPICH's mpiexec starts ranks through a proxy, which outlives it for a moment.
    mpiexec = find_process(ancestor.parent) if ancestor.name.startswith("hydra_") else None
    return [ancestor, mpiexec] if mpiexec else [ancestor]


def _agent_store_refuses() -> bool:
    """Tells a torchrun that is process 1 of a container from one that died as we started."""
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return False
    try:
        address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        socket.create_connection(address, timeout=2).close()
    except (OSError, KeyError, ValueError) as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def _hydra_proxy() -> str | None:
    try:
        with _pmi_socket() as connection:
            proxy = find_process(peer_credentials(connection)[0])
    except (OSError, KeyError, ValueError):
        return None
    return f"{proxy.pid}-{proxy.start_time}" if proxy else None
