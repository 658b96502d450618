"""Where a result was measured."""

import platform
import re
from pathlib import Path

import torch

from comm_ops import __version__
from comm_ops.bench.results import INSTRUCTION_SET, TORCH_INSTRUCTION_SET
from comm_ops.devices.passes import instruction_set

_GENERATION = ("cpu family", "model", "CPU implementer", "CPU part")


def describe_machine(*, with_mpi: bool, with_passes: bool) -> dict[str, str]:
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    told = dict(re.findall(r"^(.+?)\s*: (.+)", first_core, re.MULTILINE))
    # A virtual machine may give the same name to processors many years apart.
    generation = ", ".join(f"{key} {told[key]}" for key in _GENERATION if key in told)
    facts = {
        "processor": told.get("model name", platform.machine()),
        **({"generation": generation} if generation else {}),
        **({INSTRUCTION_SET: instruction_set()} if with_passes else {}),
        TORCH_INSTRUCTION_SET: torch.backends.cpu.get_cpu_capability().lower(),
        "comm-ops": __version__,
        "torch": str(torch.__version__),
    }
    if with_mpi:
        from mpi4py import MPI

        first_line = re.split(r"[\n\0,]", MPI.Get_library_version())[0]
        facts["mpi"] = " ".join(first_line.split())
    return facts
