"""The headers with which a project supplies what the simulator does not have."""

from dataclasses import dataclass
from pathlib import Path

FOLDER = "sim_include"
KERNEL_HEADER = "extra_kernel_api.h"
HOST_HEADER = "extra_host_api.h"


@dataclass(frozen=True)
class OwnApi:
    include_dirs: tuple[Path, ...] = ()  # searched before the simulator's
    for_kernels: tuple[Path, ...] = ()  # included after kernel_operator.h
    for_host_code: tuple[Path, ...] = ()  # included before the first line

    @staticmethod
    def of_project(project: Path) -> "OwnApi":
        folder = project / FOLDER
        if not folder.is_dir():
            return OwnApi()

        def present(name: str) -> tuple[Path, ...]:
            return (folder / name,) if (folder / name).is_file() else ()

        return OwnApi((folder,), present(KERNEL_HEADER), present(HOST_HEADER))


NO_OWN_API = OwnApi()
