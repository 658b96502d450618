"""Set-up, with real venv and pip, offline, from wheels that are empty but for their names."""

import sys
import zipfile
from importlib import metadata

import pytest
from support.packages import CHECKOUT, copy_checkout, execute, succeed, without_packages

from comm_ops.packaging.environment import TORCH_PIN
from comm_ops.packaging.requirements import declared_requirements, unmet


def write_wheel(folder, name, version, files):
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        own = {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
            f"{info}/RECORD": "",
        }
        for path, content in {**files, **own}.items():
            wheel.writestr(path, content)


@pytest.fixture
def wheels(tmp_path):
    folder = tmp_path / "my wheels"
    folder.mkdir()
    wanted = declared_requirements(CHECKOUT, "dependencies", "mpi", "test")
    for name in {each.split(">=")[0] for each in [*wanted, "mpich"]} - {"setuptools"}:
        write_wheel(folder, name, "99", {})
    write_wheel(folder, "torch", TORCH_PIN.split("==")[1], {"torch.py": "origin = 'pinned'"})
    setuptools = metadata.distribution("setuptools")
    files = {
        str(file): file.read_binary()
        for file in setuptools.files
        if file.suffix != ".pyc" and "tests" not in file.parts and file.locate().exists()
    }
    write_wheel(folder, "setuptools", setuptools.version, files)
    return folder


def bare_python(tmp_path, torch_version=None):
    succeed([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], {})
    (site,) = tmp_path.glob("bare/lib/python*/site-packages")
    if torch_version:
        write_wheel(tmp_path, "torch", torch_version, {"torch.py": "origin = 'theirs'"})
        zipfile.ZipFile(next(tmp_path.glob("torch-*.whl"))).extractall(site)
    env = without_packages(tmp_path, PYTHON=tmp_path / "bare/bin/python", PYTHONPATH=None)
    return {name: value for name, value in env.items() if not name.startswith("PIP_")}


def test_requirements_are_read_and_compared():
    assert "numpy>=1.26" in declared_requirements(CHECKOUT, "dependencies")
    asked = ["pytest", "pytest>=7.10", "pytest>=100", "no-such-distribution"]
    assert unmet(asked) == asked[2:]


def test_building_needs_only_the_standard_library(tmp_path):
    checkout = copy_checkout(tmp_path / "clone")
    flags = ["--experimental", "--ops=all_gather_add", "--soc=cpu"]
    assert "Built" in succeed(["bash", "build.sh", *flags], bare_python(tmp_path), checkout)
    assert not (checkout / ".venv").exists()


def test_a_torch_that_is_too_old_is_not_replaced(tmp_path):
    checkout = copy_checkout(tmp_path / "clone")
    done = execute(["bash", "build.sh", "--setup"], bare_python(tmp_path, "2.1.0"), checkout)
    assert (done.returncode, "never replaces" in done.stdout) == (2, True)
    assert not (checkout / ".venv").exists()


@pytest.mark.soak
@pytest.mark.needs("setuptools")
@pytest.mark.parametrize(("installed", "origin"), [(None, "pinned"), ("2.7.1+cpu", "theirs")])
def test_set_up_pins_torch_or_reuses_it(tmp_path, wheels, installed, origin):
    checkout = copy_checkout(tmp_path / "a 目录")
    env = bare_python(tmp_path, installed)
    command = ["bash", "build.sh", "--setup", "--wheels", wheels]
    assert "source .venv/bin/activate" in succeed(command, env, checkout)
    probe = "import torch, importlib.util as u; print(torch.origin, u.find_spec('comm_ops').origin)"
    shown = succeed([checkout / ".venv/bin/python", "-c", probe], env, tmp_path)
    assert shown == f"{origin} {checkout}/comm_ops/__init__.py\n"
    assert (checkout / ".venv/bin/torchrun").exists()
    assert "Setting up" not in succeed(command, env, checkout)
