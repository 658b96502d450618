"""The simulator's switches, and what its sanitizer found."""

import ctypes
import functools
import json
from typing import Any

from comm_ops.build.sim_library import simulator_library


@functools.cache
def load_simulator() -> ctypes.CDLL:
    """Load it before any package, which may carry a copy of its own under the same name."""
    return ctypes.CDLL(str(simulator_library()))


class Simulator:
    """Its settings must be equal on all ranks."""

    def __init__(self) -> None:
        self._libraries: dict[int | None, ctypes.CDLL] = {}
        self._settings: dict[str, Any] = {"collect_findings": 1}
        self._new_names: dict[str, str] = {}
        self.follow(load_simulator())

    def follow(self, library: ctypes.CDLL) -> None:
        """Also controls the simulator that `library` links. An older package brings its own."""
        take = getattr(library, "comm_ops_sim_take_findings", None)
        if take is None:
            return
        address = ctypes.cast(take, ctypes.c_void_p).value
        if address not in self._libraries:
            take.restype = ctypes.c_char_p
            self._libraries[address] = library
            self._apply(self._settings)

    def configure(self, *, seed: int | None = None, sanitize: bool | None = None) -> None:
        if seed is not None:
            self._apply({"set_seed": ctypes.c_uint64(seed)})
        if sanitize is not None:
            self._apply({"set_sanitize": int(sanitize)})

    def limit_time(self, seconds: float) -> None:
        """End a kernel that makes no progress for so long, naming its core and line. 0: never."""
        self._apply({"set_timeout": ctypes.c_double(seconds)})

    def rename(self, old: str, new: str) -> None:
        """Memory gets another name in the findings that are taken next."""
        self._new_names[old] = new

    def take_findings(self) -> list[dict[str, Any]]:
        """Those since the last call, as native/sim/core/control.h describes them."""
        texts = [library.comm_ops_sim_take_findings() for library in self._libraries.values()]
        while self._new_names:
            old, new = self._new_names.popitem()
            texts = [text.replace(old.encode(), new.encode()) for text in texts]
        reports = (json.loads(text.decode(errors="replace")) for text in texts)
        return [finding for report in reports for finding in report["findings"]]

    def _apply(self, settings: dict[str, Any]) -> None:
        self._settings |= settings
        for library in self._libraries.values():
            for name, value in settings.items():
                library[f"comm_ops_sim_{name}"](value)
