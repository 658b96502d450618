"""Where a result was measured."""

import platform
import re
from pathlib import Path

import torch

from comm_ops import __version__


def describe_machine(*, with_mpi: bool) -> dict[str, str]:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    facts = {
        "processor": model[1] if model else platform.machine(),
        "comm-ops": __version__,
        "torch": str(torch.__version__),
    }
    if with_mpi:
        from mpi4py import MPI

        first_line = re.split(r"[\n\0,]", MPI.Get_library_version())[0]
        facts["mpi"] = " ".join(first_line.split())
    return facts
