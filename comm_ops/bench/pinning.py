"""Giving each rank cores of its own, so that all contenders run under the same conditions."""

import contextlib
import os
import socket

from comm_ops.control.group import Group


def pin_ranks(group: Group, threads: int) -> bool:
    """False, with nothing changed, if there are too few cores. Collective."""
    cores = sorted(os.sched_getaffinity(0))
    mine = [socket.gethostname(), cores]
    # Ranks that their launcher has already bound differ here, and stay within their cores.
    sharing = [rank for rank, place in enumerate(group.all_gather(mine)) if place == mine]
    if not all(group.all_gather(len(sharing) * threads <= len(cores))):
        return False
    own = cores[sharing.index(group.rank) * threads :][:threads]
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), own)
    return True
