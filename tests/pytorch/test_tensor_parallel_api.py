"""Leading axes, meshes, autocast and DTensors. One job runs all the checks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support.torch_ranks import check_names, run_checks

FIRST, *OTHERS = (
    Path(__file__).with_name(f"{topic}_checks.py") for topic in ("axes", "autocast", "dtensor")
)
SIMULATED = FIRST.with_name("simulated_split_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(FIRST, 2, tmp_path_factory.mktemp("ranks"), *OTHERS)


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(FIRST, *OTHERS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_on_three_ranks_with_inductor(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPILE_BACKEND", "inductor")
    failures = run_checks(FIRST, 3, tmp_path, *OTHERS)
    assert not {name: texts for name, texts in failures.items() if texts}


@pytest.fixture(scope="module")
def simulated_failures(tmp_path_factory):
    """A job of its own, so that a process's first call is a simulated one."""
    return run_checks(SIMULATED, 2, tmp_path_factory.mktemp("ranks"))


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(SIMULATED))
def test_in_the_simulator(simulated_failures, name):
    assert not simulated_failures[name], "\n".join(simulated_failures[name])


@pytest.mark.skipif(
    not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot add a device type from Python",
)
def test_autocast_for_the_npu_device_type():
    program = FIRST.with_name("npu_autocast_stand_in.py")
    seen = json.loads(subprocess.check_output([sys.executable, program], text=True))
    assert seen == {
        "imports DTensor": False,
        "npu torch.float16": 2 * [["torch.float16", 4, 2, 8]],
        "npu torch.bfloat16": 2 * [["torch.bfloat16", 4, 2, 8]],
        "cpu torch.bfloat16": 2 * [["torch.float32", 4, 2, 8]],
    }
