"""Answers the simulator when stage one needs a kernel that is compiled on first use."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from comm_ops.abi.library import Acl

if TYPE_CHECKING:
    from comm_ops.build.sim_first_use import KernelsOnFirstUse

_HEARTBEAT_SECONDS = 0.1
WithoutTimeout = Callable[[str], AbstractContextManager[Any]]
_without_timeout: list[WithoutTimeout] = [contextlib.nullcontext]


def compile_within(without_timeout: WithoutTimeout) -> None:
    """Lets a job stop its clock while a kernel compiles. It is given the name of the stage."""
    _without_timeout[0] = without_timeout


class _KernelBinary(ctypes.Structure):
    _fields_ = (
        ("combination", ctypes.c_size_t),
        ("tiling_key", ctypes.c_uint64),
        ("task_type", ctypes.c_char_p),
        ("entry", ctypes.c_void_p),
    )


_FINDER = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(_KernelBinary))


@dataclass(frozen=True)
class _Answer:
    """It owns the texts that the simulator is given."""

    keys: ctypes.Array[ctypes.c_char]
    task_type: bytes | None = None
    entry: int | None = None


class KernelFinder:
    def __init__(self, acl: Acl, library: ctypes.CDLL, kernels: "KernelsOnFirstUse") -> None:
        self._acl, self._kernels = acl, kernels
        self._install = library["comm_ops_sim_set_kernel_finder"]
        self._install.restype = None
        self._callback = _FINDER(self._find)
        self._answers: dict[tuple[int, int], _Answer] = {}
        self._lock = threading.Lock()
        self._failures: dict[int, BaseException] = {}  # by thread

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        """For stage one on this thread. It raises what went wrong in a compilation."""
        self._install(self._callback)
        try:
            yield
        finally:
            self._install(None)
        if failure := self._failures.pop(threading.get_ident(), None):
            raise failure

    def _find(self, pointer: Any) -> int | None:
        # An exception cannot pass through the operator's C++ code, not even that of Ctrl-C.
        try:
            wanted = pointer.contents
            choice = wanted.combination, wanted.tiling_key
            with self._lock:
                if choice not in self._answers:
                    with _without_timeout[0]("compiling a kernel"), self._keeping_peers_waiting():
                        self._answers[choice] = self._answer(*choice)
            answer = self._answers[choice]
            wanted.task_type, wanted.entry = answer.task_type, answer.entry
            return ctypes.addressof(answer.keys)
        except BaseException as failure:
            self._failures[threading.get_ident()] = failure
            return None

    def _answer(self, combination: int, key: int) -> _Answer:
        keys = self._kernels.keys(combination)
        text = ctypes.create_string_buffer(", ".join(map(str, keys)).encode())
        if key not in keys:
            return _Answer(text)
        kernel = self._kernels.compile(combination, key)
        library = ctypes.CDLL(str(kernel.library), os.RTLD_LOCAL | os.RTLD_NOW)
        entry = ctypes.cast(library[kernel.symbol], ctypes.c_void_p).value
        return _Answer(text, kernel.task_type.encode(), entry)

    @contextlib.contextmanager
    def _keeping_peers_waiting(self) -> Iterator[None]:
        """A rank that needs no compilation is already in the call, with its time limit running."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(_HEARTBEAT_SECONDS):
                self._acl.libraries[0].commOpsNoteProgress()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
