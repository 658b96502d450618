"""Finds a CANN toolkit. It is known by its Ascend C compiler, since a variable proves nothing."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from comm_ops.declaration.cann_versions import CannVersion, installed_version, require_supported
from comm_ops.errors import UsageError

COMPILER_NAMES = ("bisheng", "ccec")
COMPILER_FOLDERS = (
    "compiler/ccec_compiler/bin",
    "tools/bisheng_compiler/bin",
    "tools/ccec_compiler/bin",
    f"{platform.machine()}-linux/ccec_compiler/bin",
    "compiler/bin",
    "bin",
)
CMAKE_MODULES = "compiler/tikcpp/ascendc_kernel_cmake"


@dataclass(frozen=True)
class Toolkit:
    home: Path
    compiler: Path

    @property
    def version(self) -> CannVersion | None:
        return installed_version(self.home, "compiler")

    def require_support(self, soc: str | None = None) -> None:
        """Refuses a release that is too old for comm-ops, or for this chip."""
        version = require_supported(self.home, "compiler")
        if version and soc and not version.knows_chip(soc):
            raise UsageError(
                f"{version} in {self.home} cannot build for {soc}: that needs CANN 9.0. "
                "Install it and source its set_env.sh, or pass --device sim"
            )


def find_toolkit() -> Toolkit | None:
    """The toolkit at $ASCEND_HOME_PATH; if that is unset, one on PATH or in a usual place."""
    for home in _possible_homes():
        for path in (home / folder / n for folder in COMPILER_FOLDERS for n in COMPILER_NAMES):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return Toolkit(home, path)
    return None


def require_toolkit() -> Toolkit:
    toolkit = find_toolkit()
    if toolkit is None:
        homes = ", ".join(map(str, _possible_homes()))
        raise UsageError(
            f"no CANN toolkit: its compiler (bisheng or ccec) is not in {homes}. "
            "Install the toolkit and source its set_env.sh."
        )
    toolkit.require_support()
    return toolkit


def _possible_homes() -> list[Path]:
    if chosen := os.environ.get("ASCEND_HOME_PATH"):
        return [Path(chosen).absolute()]
    on_path = [Path(found) for name in COMPILER_NAMES if (found := shutil.which(name))]
    homes = [up for path in on_path for up in path.parents if (up / CMAKE_MODULES).is_dir()]
    for base in (Path.home() / "Ascend", Path("/usr/local/Ascend")):
        homes += [base / "cann", base / "ascend-toolkit/latest"]
    return homes
