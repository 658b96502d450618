"""Ranks as threads of the test's process, on the real runtime, calling CPU kernels on arrays."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from comm_ops.devices import AclnnOperator, Device, TensorArgument
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.devices.runtime import load_runtime
from comm_ops.packaging.providers import find_provider

WAIT_SECONDS = 120


class ThreadEngine:
    """Moves bytes between threads, as gloo or MPI does between hosts."""

    engine = "threads"

    def __init__(self, rank, posts, barrier):
        self.rank, self.size, self.members = rank, len(posts), tuple(range(len(posts)))
        self._posts, self._barrier = posts, barrier

    def all_gather_bytes(self, send, receive):
        self._exchange(send, receive, slice(None))

    def all_to_all_bytes(self, send, receive):
        block = len(send) // self.size
        self._exchange(send, receive, slice(self.rank * block, (self.rank + 1) * block))

    def all_to_all_uneven_bytes(self, send, sent, receive, received):
        self._posts[self.rank] = np.split(np.frombuffer(send, np.uint8), np.cumsum(sent)[:-1])
        self._barrier.wait(WAIT_SECONDS)
        blocks = [post[self.rank] for post in self._posts]
        assert list(map(len, blocks)) == list(received)
        np.concatenate(blocks, out=np.frombuffer(receive, np.uint8))
        self._barrier.wait(WAIT_SECONDS)

    def _exchange(self, send, receive, mine):
        self._posts[self.rank] = send
        self._barrier.wait(WAIT_SECONDS)
        received = b"".join(post[mine] for post in self._posts)
        self._barrier.wait(WAIT_SECONDS)
        receive[:] = received


class ThreadRank:
    def __init__(self, engine, share_memory):
        acl = load_runtime()
        acl.commOpsSetSimulation(False)
        self.rank = engine.rank
        self.device = Device(acl, "cpu", None, engine.rank)
        self.communicator = connect_by_engine(acl, engine, share_memory=share_memory)

    def call(self, operator, **values):
        """Both stages. Arrays are passed where they lie; anything else as it is."""
        described = {name: describe(value) for name, value in values.items()}
        bound = AclnnOperator(self.device, operator, _provider(operator))
        bound.stage_one(described, self.communicator).launch(None)

    def close(self):
        self.communicator.destroy()
        self.device.acl.call("aclrtDestroyStream", self.device.stream)


def describe(value):
    if not isinstance(value, np.ndarray):
        return value
    strides = tuple(stride // value.itemsize for stride in value.strides)
    return TensorArgument(value.ctypes.data, value.shape, value.dtype.name, strides)


def on_ranks(count, body, *, share_memory=True):
    """What `body(rank)` returns on each ThreadRank."""
    load_runtime()
    posts, barrier = [None] * count, threading.Barrier(count)

    def run(number):
        rank = ThreadRank(ThreadEngine(number, posts, barrier), share_memory)
        try:
            return body(rank)
        except BaseException:
            barrier.abort()
            raise
        finally:
            rank.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@functools.cache
def _provider(operator):
    return find_provider(operator, "cpu")
