"""What pyproject.toml cannot say: the wheel holds the bundled operators and built libraries."""

import shutil
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithLibraries(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return
        package = Path(self.build_lib, "comm_ops")
        shutil.rmtree(package, ignore_errors=True)  # or files deleted since would be packed
        super().run()
        sys.path.insert(0, str(Path(__file__).resolve().parent))
        from comm_ops.errors import UsageError
        from comm_ops.packaging.wheel import fill_package

        try:
            fill_package(package)
        except UsageError as error:
            raise SystemExit(f"comm-ops: error: {error}") from None


class AnyPythonWheel(bdist_wheel):
    """The libraries are loaded by ctypes, so they suit every Python on this platform."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithLibraries, "bdist_wheel": AnyPythonWheel},
)
