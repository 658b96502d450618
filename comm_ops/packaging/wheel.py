"""Builds the comm-ops wheel, and what it carries beyond the Python sources."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from comm_ops.build.cache import scratch_folder
from comm_ops.build.compiler import BuildError
from comm_ops.build.extension import extension_library
from comm_ops.build.operators import build_operator, device_libraries
from comm_ops.build.settings import BuildSettings
from comm_ops.build.toolchain import export_prebuilt
from comm_ops.declaration import list_operators
from comm_ops.declaration.catalog import bundled_root
from comm_ops.files import require_writable, write_atomically
from comm_ops.packaging.requirements import declared_requirements, unmet

_WITH_SETUPTOOLS = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"


def build_wheel(checkout: Path, destination: Path, pip_options: list[str]) -> Path:
    require_writable(destination / "wheel", "--wheel")
    with scratch_folder() as scratch:
        # pip would fetch a setuptools of its own, which takes a network.
        if not unmet(declared_requirements(checkout, "requires")):
            command = [sys.executable, "-c", _WITH_SETUPTOOLS, str(scratch)]
        elif importlib.util.find_spec("pip"):
            command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", str(scratch), "."]
            command += pip_options
        else:
            raise BuildError("cannot build a wheel", "install pip, or a current setuptools")
        done = subprocess.run(
            command, cwd=checkout, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if done.returncode != 0:
            raise BuildError("the wheel did not build", "\n".join(done.stdout.splitlines()[-40:]))
        (made,) = scratch.glob("*.whl")
        write_atomically(destination / made.name, made.read_bytes())
    return destination / made.name


def fill_package(package: Path) -> None:
    """Adds the bundled operators and the built libraries to the wheel's copy of comm_ops/."""
    for name in ("experimental", "golden"):
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(bundled_root() / name, package / "bundled" / name, ignore=ignored)
    for library in (*device_libraries("sim"), extension_library()):
        export_prebuilt(library, package / "prebuilt")
    for operator in list_operators():
        if operator.has_cpu_kernel:
            built = build_operator(operator, BuildSettings("cpu"))
            export_prebuilt(built.library, package / "prebuilt")
