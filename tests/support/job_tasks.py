"""Small tasks for tests of the control plane and the supervisors."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from comm_ops.errors import UsageError
from comm_ops.results import RankResult, RunPlan


def _bytes(group, collective, send):
    receive = bytearray(len(send) * (group.size if collective == "all_gather_bytes" else 1))
    getattr(group, collective)(memoryview(bytes(send)), memoryview(receive))
    return list(receive)


def _uneven_bytes(group):
    """Rank i has i * (j + 1) bytes for each other rank j."""
    rank, ranks = group.rank, range(group.size)
    sent = [rank * (to + 1) * (to != rank) for to in ranks]
    received = [source * (rank + 1) * (source != rank) for source in ranks]
    send = b"".join(bytes([10 * rank + to] * count) for to, count in enumerate(sent))
    receive = bytearray(sum(received))
    group.all_to_all_uneven_bytes(memoryview(send), sent, memoryview(receive), received)
    return list(receive)


def _torch_sum(group):
    import torch

    value = torch.tensor([10 ** group.members[group.rank]])
    torch.distributed.all_reduce(value, group=group.torch_group("gloo"))
    return int(value)


def observe_group(options, group, progress):
    """Writes down what each method of Group gave this rank."""
    rank, size = group.rank, group.size
    without_first = group.split([range(1, size)])
    seen = {
        "engine": group.engine,
        "local_rank": group.local_rank,
        "short": group.all_gather({"rank": rank}),
        "long": group.all_gather("é" * 200 * rank),
        "gathered": _bytes(group, "all_gather_bytes", [rank, rank + 10]),
        "scattered": _bytes(group, "all_to_all_bytes", [10 * rank + to for to in range(size)]),
        "uneven": _uneven_bytes(group),
        "empty": _bytes(group, "all_gather_bytes", []),
        "subgroup": without_first and [without_first.rank, without_first.all_gather(rank)],
        "torch_loaded": "torch" in sys.modules,
    }
    if options.extra.get("torch"):
        seen["torch"] = _torch_sum(group)
        # One subgroup from before torch was wanted, and one from after.
        by_parity = group.split([range(0, size, 2), range(1, size, 2)])
        seen["torch_subgroups"] = [each and _torch_sum(each) for each in (without_first, by_parity)]
    Path(options.extra["folder"], f"{rank}.json").write_text(json.dumps(seen))


def follow_script(options, group, progress):
    """Runs one case, during which rank 1 does what `options.extra` says."""
    progress.announce(RunPlan("toy", "aclnnToy", "aclnn", "cpu", ["l0_toy"]))
    progress.step("call", "l0_toy", 0)
    if group.rank == 1:
        for name in options.extra["acts"]:
            ACTS[name](progress, options.extra.get("seconds", 0))
    group.barrier()
    progress.finished("l0_toy", RankResult(group.rank, "pass"))


def _step_slowly(progress, seconds):
    for _ in range(int(seconds * 10)):
        progress.step("call")
        time.sleep(0.1)


def _count_slowly(progress, seconds):
    end = time.monotonic() + seconds
    progress.watch(lambda: {"counter": int(min(time.monotonic(), end) * 10)})
    time.sleep(seconds)


def _build_slowly(progress, seconds):
    with progress.unhurried("building"):
        time.sleep(seconds)


def _sit_in_gdb(progress, seconds):
    commands = ["-ex", f"python import time; time.sleep({seconds})"]
    attach = ["gdb", "-nx", "-batch", "--readnever", "-p", str(os.getpid())]
    gdb = subprocess.Popen([*attach, *commands], stdout=subprocess.DEVNULL)
    # These steps cover gdb's start, and cease while it holds this process.
    while gdb.poll() is None:
        _step_slowly(progress, 0.1)
    assert gdb.returncode == 0


def _refuse(progress, seconds):
    raise UsageError("this host lacks a file")


ACTS = {
    "step": _step_slowly,
    "count": _count_slowly,
    "build": _build_slowly,
    "gdb": _sit_in_gdb,
    "sleep": lambda progress, seconds: time.sleep(seconds),
    "refuse": _refuse,
}


def return_rank(options, group, progress):
    print(f"rank {group.rank} was here")
    return group.rank
