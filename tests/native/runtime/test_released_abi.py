"""Installed packages of earlier releases must keep running."""

import ctypes
import dataclasses
import subprocess
from pathlib import Path

import numpy as np
from support.sim_calls import copy_operators, edited, simulated

from comm_ops.build import sim_library
from comm_ops.build.compiler import find_compiler
from comm_ops.build.runtime import runtime_include_dir, runtime_library
from comm_ops.declaration import Limits, find_operator
from comm_ops.devices.simulator import load_simulator

HERE = Path(__file__).parent


def test_the_runtime_still_has_every_released_symbol():
    runtime = ctypes.CDLL(str(runtime_library()))
    released = (HERE / "released" / "symbols.txt").read_text().split()
    assert released and [name for name in released if not hasattr(runtime, name)] == []


def test_what_packages_compiled_in_has_not_moved(tmp_path):
    source, program = HERE / "released" / "layouts.cpp", tmp_path / "layouts"
    arguments = ["-std=c++17", f"-I{runtime_include_dir()}", source, "-o", program]
    find_compiler().run(arguments, "a released layout has changed")
    assert subprocess.run([program]).returncode == 0, "Communicator's functions have moved"


def test_an_operator_with_a_simulator_of_its_own_is_still_judged(tmp_path, monkeypatch):
    copy_operators(tmp_path, "math/abs")
    operator = find_operator("abs", tmp_path)
    operator = dataclasses.replace(operator, limits={"all": Limits(dtypes=("float32",))})
    ours = load_simulator()
    monkeypatch.setattr(sim_library, "simulator_name", lambda: "libcomm_ops_sim-earlier.so")
    sim_library.simulator_library.cache_clear()
    kernel, x = operator.directory / "op_kernel/abs.cpp", np.ones(8, np.float32)
    try:
        with edited(kernel, "Abs(y, x, count)", "Abs(y, y, count)"):
            with simulated(operator) as checked:
                checked(x=x, y=x.copy())
            with simulated(operator, sanitize=False) as unchecked:
                unchecked(x=x, y=x.copy())
    finally:
        sim_library.simulator_library.cache_clear()
    controls = [each.comm_ops_sim_set_seed for each in (ours, checked.entry.library.code)]
    assert len({ctypes.cast(each, ctypes.c_void_p).value for each in controls}) == 2
    assert {finding["rule"] for finding in checked.findings} == {"uninitialized"}
    assert unchecked.findings == []
