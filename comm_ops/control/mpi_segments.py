"""The files in /dev/shm that an MPI library removes only when it is shut down in good order."""

import contextlib
import os
import re
from pathlib import Path

MPICH_SEGMENT = r"mpich_shm_\w+"
ANY_SEGMENT = rf"{MPICH_SEGMENT}|sm_segment\.\S+|vader_segment\.\S+|ucx_shm_posix_\w+"


def remove_segments(pid: int, pattern: str = ANY_SEGMENT) -> None:
    """Unlink the segments that process `pid` has mapped. Its mappings stay valid."""
    with contextlib.suppress(OSError):
        maps = Path(f"/proc/{pid}/maps").read_text(errors="replace")
        for path in set(re.findall(rf" (/dev/shm/(?:{pattern}))$", maps, re.MULTILINE)):
            with contextlib.suppress(OSError):
                os.unlink(path)
