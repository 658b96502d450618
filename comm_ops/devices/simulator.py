"""The simulator's switches, and what its sanitizer found."""

import ctypes
import functools
import json
from typing import Any

from comm_ops.build.sim_library import simulator_library


@functools.cache
def load_simulator() -> ctypes.CDLL:
    """Load it before any package, which carries a copy of its own under the same name."""
    return ctypes.CDLL(str(simulator_library()))


class Simulator:
    """Its settings must be equal on all ranks."""

    def __init__(self) -> None:
        self._library = load_simulator()
        self._library.comm_ops_sim_take_findings.restype = ctypes.c_char_p
        self._library.comm_ops_sim_collect_findings(1)

    def configure(self, *, seed: int | None = None, sanitize: bool | None = None) -> None:
        if seed is not None:
            self._library.comm_ops_sim_set_seed(ctypes.c_uint64(seed))
        if sanitize is not None:
            self._library.comm_ops_sim_set_sanitize(int(sanitize))

    def limit_time(self, seconds: float) -> None:
        """End a kernel that makes no progress for so long, naming its core and line. 0: never."""
        self._library.comm_ops_sim_set_timeout(ctypes.c_double(seconds))

    def take_findings(self) -> list[dict[str, Any]]:
        """Those since the last call, as native/sim/core/control.h describes them."""
        text = self._library.comm_ops_sim_take_findings().decode(errors="replace")
        return json.loads(text)["findings"]
