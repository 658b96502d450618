"""One of two ranks for test_waits.py. It prints what each of its attempts ended with, as JSON."""

import contextlib
import datetime
import json
import os
import signal
import sys
import threading
import time

import numpy as np
import torch.distributed as dist

from comm_ops.abi.library import ENGINE_FAILURE, PEER_FAILURE, SYNC_TIMEOUT
from comm_ops.control.torch_engine import TorchEngine
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.devices.device import Device
from comm_ops.devices.runtime import load_runtime

RANK, INT32 = int(sys.argv[1]), 2
LONG = datetime.timedelta(minutes=30)
# Device.check takes what an operator would return, which is no HcclResult.
ACL_CODES = {9: SYNC_TIMEOUT, 19: ENGINE_FAILURE, 21: PEER_FAILURE}
outcomes = {}


@contextlib.contextmanager
def outcome(name):
    try:
        yield
        outcomes[name] = ["returned", ""]
    except BaseException as error:
        outcomes[name] = [type(error).__name__, str(error.__cause__ or error)]


def gather(device, communicator):
    mine, both = np.array([RANK], np.int32), np.full(2, -1, np.int32)
    buffers = mine.ctypes.data, both.ctypes.data
    code = device.acl.HcclAllGather(*buffers, 1, INT32, communicator.handle, device.stream)
    device.check("HcclAllGather", ACL_CODES.get(code, code))
    device.synchronize()
    assert both.tolist() == [0, 1]


def signal_when(waiting, number):
    def watch():
        while not waiting():
            time.sleep(0.01)
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, daemon=True).start()


def waits_of(way, device, share_memory):
    def connect():
        group = dist.new_group(timeout=LONG)
        engine = TorchEngine(group)
        assert engine.timeout == LONG.total_seconds()
        communicator = connect_by_engine(device.acl, engine, share_memory=share_memory)
        gather(device, communicator)
        return group, communicator

    def signal_in_call(communicator, number):
        signal_when(lambda: communicator.status()["exchanges"] > 1, number)

    group, communicator = connect()
    if RANK == 0:
        signal_in_call(communicator, signal.SIGINT)
        with outcome(f"{way} ctrl-c"):
            gather(device, communicator)
    dist.barrier(group)
    with outcome(f"{way} after ctrl-c"):
        gather(device, communicator)
    dist.barrier(group)

    group, communicator = connect()
    signal.signal(signal.SIGUSR1, lambda *_: store.set(way, "handled"))
    if RANK == 0:
        signal_in_call(communicator, signal.SIGUSR1)
    else:
        store.wait([way])
    with outcome(f"{way} quiet handler"):
        gather(device, communicator)

    communicator.refuse("both do")
    gather(device, communicator)
    if RANK == 1:
        communicator.refuse("both do again")
        communicator.refuse("the batch is empty")
    dist.barrier(group)
    if RANK == 0:
        # What this rank says later must not hide what its peer has said.
        communicator.refuse("both do again")
        with outcome(f"{way} refusal"):
            gather(device, communicator)
    dist.barrier(group)

    group, communicator = connect()
    if RANK == 0:
        device.acl.call("commOpsCommSetTimeout", communicator.handle, 0.2, b"a short timeout")
        with outcome(f"{way} timeout"):
            gather(device, communicator)
    dist.barrier(group)
    return connect()[1]


def interrupted_joining(device):
    engine = TorchEngine(dist.new_group(timeout=LONG))
    if RANK == 1:
        dist.barrier()
    else:
        signal_when(lambda: engine._store is not None, signal.SIGINT)
    with outcome("joining"):
        connect_by_engine(device.acl, engine)
    if RANK == 0:
        dist.barrier()


signal.signal(signal.SIGINT, signal.default_int_handler)
store = dist.FileStore(sys.argv[2], 2)
dist.init_process_group("gloo", store=store, rank=RANK, world_size=2)
acl, left = load_runtime(), {}
for kernel in ("cpu", "sim"):
    acl.commOpsSetSimulation(kernel == "sim")
    device = Device(acl, kernel, None, card=0)
    for transport in ("shared", "engine"):
        way = f"{kernel} {transport}"
        left[way] = device, waits_of(way, device, transport == "shared")
interrupted_joining(device)
dist.barrier()
if RANK == 1:
    print(json.dumps(outcomes), flush=True)
    os._exit(0)
for way, (device, communicator) in left.items():
    with outcome(f"{way} death"):
        gather(device, communicator)
print(json.dumps(outcomes), flush=True)
