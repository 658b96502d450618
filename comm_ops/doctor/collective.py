"""A job that gathers a few numbers through the device's communicator."""

import numpy as np

from comm_ops.control.group import Group
from comm_ops.control.progress import OPENING, Progress
from comm_ops.devices import open_device, runtime_facts
from comm_ops.doctor.finding import Finding
from comm_ops.errors import EXIT_PASS, EXIT_USAGE
from comm_ops.harness.subject import build_device_libraries
from comm_ops.options import RunOptions

_HCCL_INT32 = 2
_COUNT = 8


def prove_connection(options: RunOptions, group: Group, progress: Progress) -> int:
    build_device_libraries(options.device, progress)
    progress.step(OPENING)
    device = open_device(options.device, options, group.local_rank)
    progress.watch(runtime_facts)
    progress.step("making the communicator")
    if device.name == "npu":
        progress.connecting()
    communicator = device.communicator(group)
    expected = np.arange(1, 1 + group.size * _COUNT, dtype=np.int32)
    mine = expected.reshape(group.size, _COUNT)[group.rank]
    send, receive = device.allocate(mine.nbytes), device.allocate(expected.nbytes)
    send.upload(mine)
    receive.fill(0)
    progress.step("all-gather")
    arguments = (send.address, receive.address, _COUNT, _HCCL_INT32, communicator.handle)
    device.check("HcclAllGather", device.acl.HcclAllGather(*arguments, device.stream))
    device.synchronize()
    correct = group.all_gather(bool((receive.download().view(np.int32) == expected).all()))
    what = f"{group.size} ranks on {device.name}, over {communicator.transport}"
    what += f", under {'mpirun' if group.engine == 'mpi' else 'torchrun'}"
    device.close()
    topic = "collective"
    if all(correct):
        finding = Finding(topic, "ok", f"all-gather of {what}")
    else:
        text = f"all-gather of {what}: rank {correct.index(False)} received wrong data"
        finding = Finding(topic, "PROBLEM", text, "check the links and cards of that rank")
    if group.rank == 0:
        print(finding, flush=True)
    return EXIT_PASS if all(correct) else EXIT_USAGE
