"""The torch.distributed groups that Python operators get, under any launcher.

They are apart from the control plane, so an operator that skips a collective cannot be paired with
one of the harness's.
"""

import contextlib
import datetime
from collections.abc import Callable, Sequence
from typing import Any

from comm_ops.control.placement import Placement
from comm_ops.errors import UsageError

# The supervisors end a hang, and know whom to blame; torch's own deadline must not come first.
NO_DEADLINE = datetime.timedelta(days=20)
AUTOLOAD_VARIABLE = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def import_distributed() -> Any:
    try:
        import torch.distributed
    except (ImportError, RuntimeError, OSError) as error:
        raise UsageError(f"`import torch` fails: {error} (try `comm-ops doctor`)") from None
    return torch.distributed


class TorchGroups:
    def __init__(self, placement: Placement, open_store: Callable[[], Any]) -> None:
        self._placement = placement
        self._open_store = open_store
        self._everyone = tuple(range(placement.size))
        self._expected = [self._everyone]
        self._backends: list[str] = []
        self._groups: dict[tuple[str, tuple[int, ...]], Any] = {}

    def expect(self, parts: Sequence[Sequence[int]]) -> None:
        """Note subgroups. All ranks do, since torch wants all present when any group is made."""
        for members in map(tuple, parts):
            if members not in self._expected:
                self._expected.append(members)
                for backend in self._backends:
                    self._make(backend, members)

    def get(self, backend: str, members: tuple[int, ...]) -> Any:
        if members not in self._expected:
            raise ValueError("only the whole job and its direct subgroups have torch groups")
        if backend not in self._backends:
            for each in self._expected:
                self._make(backend, each)
            self._backends.append(backend)
        return self._groups[backend, members]

    def entered(self) -> list[tuple[str, list[int], int]]:
        """Each group's name, members, and collectives entered, by torch's own count.

        Groups that an operator made for itself are among them.
        """
        if not self._backends:
            return []
        distributed = import_distributed()
        counts = []
        for group in list(distributed.distributed_c10d._world.pg_map):
            # Not every backend counts, and another thread may be making or ending the group.
            with contextlib.suppress(RuntimeError, ValueError, LookupError, AttributeError):
                count = group._get_backend(group._device_types[0])._get_sequence_number_for_group()
                counts.append((group.group_name, distributed.get_process_group_ranks(group), count))
        return counts

    def close(self) -> None:
        if self._groups and import_distributed().is_initialized():
            import_distributed().destroy_process_group()
        self._groups.clear()

    def _make(self, backend: str, members: tuple[int, ...]) -> None:
        distributed = import_distributed()
        if backend == "hccl":
            _import_torch_npu()
        if self._groups:
            group = distributed.new_group(list(members), timeout=NO_DEADLINE, backend=backend)
        else:
            distributed.init_process_group(
                backend,
                store=distributed.PrefixStore("operator", self._open_store()),
                rank=self._placement.rank,
                world_size=self._placement.size,
                timeout=NO_DEADLINE,
            )
            group = distributed.group.WORLD
        self._groups[backend, members] = group


def _import_torch_npu() -> None:
    try:
        import torch_npu  # noqa: F401  (registers the backend)
    except ImportError as error:
        raise UsageError(
            f"a Python --impl on npu needs torch_npu: {error} (try `comm-ops doctor`)"
        ) from None
