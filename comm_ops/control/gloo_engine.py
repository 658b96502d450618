"""The control plane under torchrun, and under srun without --mpi=pmi2."""

import functools
import json
import os
import socket
from collections.abc import Sequence
from typing import Any

from comm_ops.control.network import listen_everywhere
from comm_ops.control.placement import Placement
from comm_ops.control.slurm import Step
from comm_ops.control.torch_groups import NO_DEADLINE, import_distributed
from comm_ops.errors import UsageError


class GlooEngine:
    def __init__(self, store: Any, name: str, rank: int, size: int) -> None:
        distributed = import_distributed()
        self._store = store
        self._rank = rank
        self._size = size
        self._group = distributed.ProcessGroupGloo(
            distributed.PrefixStore(name, store), rank, size, NO_DEADLINE
        )

    def all_gather(self, send: memoryview, receive: memoryview) -> None:
        parts = list(_tensor(receive).chunk(self._size))
        self._group.allgather([parts], [_tensor(send)]).wait()

    def all_to_all(self, send: memoryview, receive: memoryview) -> None:
        self._group.alltoall_base(_tensor(receive), _tensor(send), [], []).wait()

    def all_to_all_uneven(
        self, send: memoryview, sent: Sequence[int], receive: memoryview, received: Sequence[int]
    ) -> None:
        self._group.alltoall_base(_tensor(receive), _tensor(send), received, sent).wait()

    def split(self, name: str, ranks: Sequence[int] | None) -> "GlooEngine | None":
        if ranks is None:
            return None
        return GlooEngine(self._store, name, ranks.index(self._rank), len(ranks))


@functools.cache
def launcher_store(placement: Placement) -> Any:
    """Our corner of the store at MASTER_ADDR, which torchrun hosts, or else rank 0."""
    distributed = import_distributed()
    if step := placement.step:
        return distributed.PrefixStore(f"comm-ops/{step.name}", _step_store(placement, step))
    store, _, _ = next(
        distributed.rendezvous("env://", placement.rank, placement.size, timeout=NO_DEADLINE)
    )
    # torchrun keeps its store when it restarts the ranks.
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return distributed.PrefixStore(f"comm-ops/{attempt}", store)


def share(placement: Placement, value: Any) -> Any:
    """Rank 0's `value`. It needs only the store, so it works where gloo cannot connect."""
    store = launcher_store(placement)
    if placement.rank == 0:
        store.set("shared", json.dumps(value))
    return json.loads(store.get("shared"))


def _step_store(placement: Placement, step: Step) -> Any:
    """srun offers no store, so rank 0 keeps one."""
    distributed = import_distributed()
    address = "127.0.0.1" if placement.one_host else step.address
    if placement.rank != 0:
        _resolve(address)
        return distributed.TCPStore(address, step.port, timeout=NO_DEADLINE)
    try:
        listener = (
            socket.create_server((address, step.port))
            if placement.one_host
            else listen_everywhere(step.port)
        )
    except OSError as error:
        raise UsageError(
            f"rank 0 cannot listen on port {step.port}, where the tasks of srun meet: "
            f"{os.strerror(error.errno or 0)}. Set MASTER_PORT to a free one"
        ) from None
    return distributed.TCPStore(
        "127.0.0.1",
        step.port,
        is_master=True,
        wait_for_workers=False,
        timeout=NO_DEADLINE,
        master_listen_fd=listener.detach(),
    )


def _resolve(host: str) -> None:
    """torch would try again for ever, and Slurm's name for a host need not be the network's."""
    try:
        socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise UsageError(
            f"the tasks of srun meet on the host {host}, whose address is unknown here: "
            "set MASTER_ADDR to the address of rank 0's host"
        ) from None


def _tensor(memory: memoryview) -> Any:
    import torch

    if not memory.nbytes:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    # torch has no read-only tensors, and warns about such memory.
    return torch.frombuffer(bytearray(memory) if memory.readonly else memory, dtype=torch.uint8)
