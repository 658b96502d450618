"""Compiles one kernel of an operator, once tiling has chosen its types and key."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import file_sha256
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_errors import KERNEL_LIBRARY, explained
from comm_ops.build.sim_kernels import KernelRow, KernelRows
from comm_ops.build.sim_library import simulator_library
from comm_ops.build.sim_templates import Instance
from comm_ops.build.toolchain import Target, build, is_compiled
from comm_ops.errors import UsageError


@dataclass(frozen=True)
class CompiledKernel:
    library: Path
    symbol: str
    task_type: str


class KernelsOnFirstUse:
    def __init__(self, rows: KernelRows, combinations: Sequence[int], *, warnings: bool) -> None:
        self._rows, self._combinations, self._warnings = rows, combinations, warnings
        self._first_contents: dict[Path, str] = {}
        # A mistake in the kernel's structure should show before the first call.
        for combination in combinations[:1]:
            self._row(combination)

    def keys(self, combination: int) -> list[int]:
        if combination not in self._combinations:
            return []
        return [instance.key for instance in self._row(combination).instances]

    def compile(self, combination: int, key: int) -> CompiledKernel:
        """`key` is one of `keys`. Of several processes, one compiles and the others wait."""
        row = self._row(combination)
        instance = next(each for each in row.instances if each.key == key)
        with explained(self._rows.files.kernel):
            # A build of all keys may have left a unit that holds this one too.
            shared = next(group for group in row.writer.groups(row.instances) if instance in group)
            target = self._target(row, shared)
            library = build(target if is_compiled(target) else self._target(row, [instance]))
        self._require_unchanged()
        return CompiledKernel(library, row.writer.symbol(instance), instance.task_type)

    def _row(self, combination: int) -> KernelRow:
        self._require_unchanged()
        with explained(self._rows.files.kernel):
            row = self._rows.row(combination)
        for path in row.writer.scan.files:
            self._first_contents.setdefault(path, _content(path))
        return row

    def _target(self, row: KernelRow, group: Sequence[Instance]) -> Target:
        return Target(
            KERNEL_LIBRARY,
            row.sources(group),
            libraries=[simulator_library(), runtime_library()],
            link_flags=["-Wl,--no-undefined", "-Wl,-Bsymbolic"],
            debug=self._rows.debug,
            warnings=self._warnings,
        )

    def _require_unchanged(self) -> None:
        """One run must not mix two versions of the kernel."""
        for path, content in list(self._first_contents.items()):
            if _content(path) != content:
                raise UsageError(
                    f"{path} changed after this process loaded the operator, and a call now needs "
                    "a kernel that is not compiled yet. Start the run again"
                )


def _content(path: Path) -> str:
    return file_sha256(path) if path.is_file() else ""
