import sys

import pytest
from support.jobs import Job

from comm_ops.build.runtime import runtime_as_cann_install
from comm_ops.devices import cann
from comm_ops.doctor import ascend, pytorch, tools
from comm_ops.job.launchers import find_mpiexec

DOCTOR = [sys.executable, "-m", "comm_ops", "doctor"]
# As torch does, it loads torch_npu by itself unless told not to.
SMALL_TORCH = {
    "torch/__init__.py": (
        "import os\n__version__ = '2.7.1'\n"
        "if os.environ.get('TORCH_DEVICE_BACKEND_AUTOLOAD') != '0': import torch_npu"
    ),
    "torch/distributed.py": "def is_gloo_available(): return True",
    "torch_npu/__init__.py": "raise ImportError('libhccl.so: cannot open shared object file')",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


def doctor(words, folder, **variables):
    with Job(words, folder, **variables) as job:
        return job.wait(), job.output


@pytest.fixture
def driver(tmp_path, monkeypatch):
    (tmp_path / "davinci0").touch()
    monkeypatch.setattr(cann, "DEVICE_FILES", tmp_path)
    cann.probe_cards.cache_clear()
    yield
    cann.probe_cards.cache_clear()


@pytest.mark.multidevice
def test_a_problem_fails_the_check_and_the_rest_is_still_examined(tmp_path):
    write(tmp_path, SMALL_TORCH)
    status, output = doctor([*DOCTOR, "--launcher", "mpi"], tmp_path, python_path=[tmp_path])
    assert status == 2, output
    for topic in ("compiler", "torch", "torch_npu", "CANN", "devices", "MPI", "gdb", "packages"):
        assert f" {topic} " in output
    assert "libhccl.so" in output
    assert "This breaks `import torch`" in output
    assert "pip uninstall torch_npu or export TORCH_DEVICE_BACKEND_AUTOLOAD=0" in output
    assert "all-gather of 2 ranks on cpu, over shared memory, under mpirun" in output
    assert output.endswith("\n1 problem found\n")


@pytest.mark.soak
@pytest.mark.multidevice
def test_this_machine_is_sound(tmp_path):
    status, output = doctor(DOCTOR, tmp_path)
    assert status == 0, output
    assert "under torchrun" in output and "under mpirun" in output


@pytest.mark.soak
@pytest.mark.multidevice
def test_under_a_launcher_it_connects_those_ranks(tmp_path):
    home = str(runtime_as_cann_install())
    words = [find_mpiexec(), "-n", 3, *DOCTOR, "--device", "npu"]
    status, output = doctor(words, tmp_path, ASCEND_HOME_PATH=home, COMM_OPS_SOC="ascend910b")
    assert status == 0, output
    assert output.count(" compiler ") == output.count("3 ranks on npu, over hccl") == 1


def test_a_driver_without_cann_is_a_problem(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    finding = ascend.check_cann()[0]
    assert finding.state == "PROBLEM"
    assert "set_env.sh" in finding.remedy


def test_cards_are_counted(driver, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(runtime_as_cann_install()))
    libraries, devices = ascend.check_cann()
    assert libraries.state == devices.state == "ok"
    assert f"npu: {ascend.usable_cards()} x " in devices.text


def test_a_package_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"{tmp_path}/gone:")
    [finding] = ascend.check_packages()
    assert finding.state == "PROBLEM"
    assert "gone (on ASCEND_CUSTOM_OPP_PATH) has no libcust_opapi.so" in finding.text


def test_missing_tools_come_with_their_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    remedies = [each.remedy for each in tools.check_compiler() + tools.check_gdb()]
    assert "apt install g++" in remedies[0] and "apt install gdb" in remedies[1]


def test_broken_tools_are_problems(tmp_path, monkeypatch):
    write(
        tmp_path, {"cxx": "#!/bin/sh\nexit 1", "mpiexec": "#!/bin/sh\necho 'mpirun (Open MPI) 5'"}
    )
    write(tmp_path, {"torch.py": "raise OSError('libtorch_cpu.so is cut short')"})
    monkeypatch.setenv("CXX", str(tmp_path / "cxx"))
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path / "cxx"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(tools, "find_mpiexec", lambda: str(tmp_path / "mpiexec"))
    findings = tools.check_compiler() + tools.check_cache() + tools.check_mpi()
    findings.append(pytorch.check_torch()[0])
    assert [(each.state, bool(each.remedy)) for each in findings] == [("PROBLEM", True)] * 4
    assert "of another MPI" in findings[2].text
    assert "cut short" in findings[3].text
