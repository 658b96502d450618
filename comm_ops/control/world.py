"""Joining the other ranks of a job, under whichever launcher started it."""

import os
import socket
from collections.abc import Sequence
from typing import Any

from comm_ops.control import gloo_engine, mpi_engine
from comm_ops.control.counted_group import CountedGroup, Engine, Meeting
from comm_ops.control.network import choose_gloo_interface, listen_everywhere
from comm_ops.control.placement import Placement
from comm_ops.control.torch_groups import NO_DEADLINE, TorchGroups, import_distributed

LOOPBACK = "127.0.0.1"


class LoneEngine:
    """A group of one."""

    def all_gather(self, send: memoryview, receive: memoryview) -> None:
        receive[:] = send

    all_to_all = all_gather

    def all_to_all_uneven(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        receive[:] = send

    def split(self, name: str, ranks: Sequence[int] | None) -> "LoneEngine | None":
        return None if ranks is None else self


class World:
    """All ranks of a job.

    On several hosts, `first_host` is the address at which this rank reaches rank 0, and
    `other_host` is that of any rank elsewhere. Together they tell which network joins the hosts.
    """

    def __init__(
        self, placement: Placement, first_host: str = LOOPBACK, other_host: str = LOOPBACK
    ) -> None:
        self._placement = placement
        self._first_host = first_host
        choose_gloo_interface(other_host)
        self._torch_groups = TorchGroups(placement, self._open_store)
        self.group = CountedGroup(
            self._open_engine(), placement, self._torch_groups, range(placement.size)
        )

    def meetings(self) -> list[Meeting]:
        """How far this rank has come in every group. Safe to call from another thread."""
        return self.group.meetings() + [
            Meeting(name=f"torch {name}", kind="data", members=members, entered=count, inside=False)
            for name, members, count in self._torch_groups.entered()
        ]

    def close(self) -> None:
        self._torch_groups.close()

    def _open_engine(self) -> Engine:
        placement = self._placement
        if placement.engine == "gloo":
            store = gloo_engine.launcher_store(placement)
            return gloo_engine.GlooEngine(store, "job", placement.rank, placement.size)
        if placement.engine == "mpi":
            return mpi_engine.MpiEngine(mpi_engine.mpi_world(placement))
        return LoneEngine()

    def _open_store(self) -> Any:
        placement = self._placement
        # torch_npu and many operators read torchrun's variables, and know no other launcher's.
        os.environ["RANK"] = str(placement.rank)
        os.environ["WORLD_SIZE"] = str(placement.size)
        os.environ["LOCAL_RANK"] = str(placement.local_rank)
        if placement.engine == "gloo":
            return gloo_engine.launcher_store(placement)
        distributed = import_distributed()
        if placement.size == 1:
            return distributed.HashStore()
        if placement.rank != 0:
            port = self.group.all_gather(None)[0]
            return distributed.TCPStore(self._first_host, port, timeout=NO_DEADLINE)
        listener = (
            socket.create_server((LOOPBACK, 0)) if placement.one_host else listen_everywhere()
        )
        port = listener.getsockname()[1]
        store = distributed.TCPStore(
            LOOPBACK,
            port,
            is_master=True,
            wait_for_workers=False,
            timeout=NO_DEADLINE,
            master_listen_fd=listener.detach(),
        )
        self.group.all_gather(port)
        return store


def share_from_first_rank(placement: Placement, value: Any) -> Any:
    """Rank 0's JSON-able `value`, by the launcher's own means. At most once, before `World`."""
    engine = gloo_engine if placement.engine == "gloo" else mpi_engine
    return engine.share(placement, value)
