"""Calls an operator on the simulator from inside the test process."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.thread_ranks import ThreadEngine, describe

from comm_ops.declaration.catalog import bundled_root, find_operator
from comm_ops.devices import AclnnOperator
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.devices.device import open_device
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

PROJECT = Path(__file__).resolve().parent.parent / "build" / "sim_project"


class SimulatedOperator:
    def __init__(self, device, operator):
        self.device = device
        self.entry = AclnnOperator(device, operator, find_provider(operator, "sim", soc=device.soc))
        self.findings = []

    def __call__(self, communicator=None, **values):
        """Arrays are used where they lie, so outputs change in place."""
        described = {name: describe(value) for name, value in values.items()}
        staged = self.entry.stage_one(described, communicator)
        workspace = self.device.allocate(max(staged.workspace_size, 1))
        try:
            staged.launch(workspace.address)
            self.device.synchronize()
        finally:
            self.findings = self.device.simulator.take_findings()
            workspace.free()


@contextlib.contextmanager
def simulated(operator, rank=0, **options):
    """`operator` is a declaration, or the name of one in the tests' project."""
    if isinstance(operator, str):
        operator = find_operator(operator, PROJECT)
    device = open_device("sim", RunOptions(op=operator.name, device="sim", **options), rank)
    try:
        yield SimulatedOperator(device, operator)
    finally:
        device.close()
        device.acl.commOpsSetSimulation(False)


def call_on_ranks(operator, values_by_rank):
    """One call, with a thread for each rank. Returns the findings of all of them."""
    count = len(values_by_rank)
    posts, barrier = [None] * count, threading.Barrier(count)

    def call(rank):
        acl = ranks[rank].device.acl
        acl.call("aclrtSetDevice", rank)
        communicator = connect_by_engine(acl, ThreadEngine(rank, posts, barrier))
        try:
            ranks[rank](communicator, **values_by_rank[rank])
        finally:
            communicator.destroy()
        return ranks[rank].findings

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        ranks = [stack.enter_context(simulated(operator, rank)) for rank in range(count)]
        return [finding for found in pool.map(call, range(count)) for finding in found]


def copy_operators(project, *folders):
    """Copies folders of the bundled experimental/ into a project of their own."""
    for folder in folders:
        shutil.copytree(bundled_root() / "experimental" / folder, project / "experimental" / folder)


@contextlib.contextmanager
def edited(path, old, new):
    """Yields the number of the line at which the edit starts."""
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    try:
        yield text[: text.index(old)].count("\n") + 1
    finally:
        path.write_text(text)
