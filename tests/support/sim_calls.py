"""Calls a single-device operator on the simulator from inside the test process."""

import contextlib
import shutil
from pathlib import Path

import numpy as np

from comm_ops.declaration.catalog import bundled_root, find_operator
from comm_ops.devices import AclnnOperator, TensorArgument
from comm_ops.devices.device import open_device
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

PROJECT = Path(__file__).resolve().parent.parent / "build" / "sim_project"


class SimulatedOperator:
    def __init__(self, device, operator):
        self.device = device
        self.entry = AclnnOperator(device, operator, find_provider(operator, "sim", soc=device.soc))
        self.findings = []

    def __call__(self, **values):
        """Arrays are used where they lie, so outputs change in place."""
        staged = self.entry.stage_one({k: _described(v) for k, v in values.items()}, None)
        workspace = self.device.allocate(max(staged.workspace_size, 1))
        try:
            staged.launch(workspace.address)
            self.device.synchronize()
        finally:
            self.findings = self.device.simulator.take_findings()
            workspace.free()


@contextlib.contextmanager
def simulated(operator, **options):
    """`operator` is a declaration, or the name of one in the tests' project."""
    if isinstance(operator, str):
        operator = find_operator(operator, PROJECT)
    device = open_device("sim", RunOptions(op=operator.name, device="sim", **options), 0)
    try:
        yield SimulatedOperator(device, operator)
    finally:
        device.close()
        device.acl.commOpsSetSimulation(False)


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


def _described(value):
    if not isinstance(value, np.ndarray):
        return value
    strides = tuple(stride // value.itemsize for stride in value.strides)
    return TensorArgument(value.ctypes.data, value.shape, value.dtype.name, strides)
