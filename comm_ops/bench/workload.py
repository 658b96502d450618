"""The tensors of one size, which all contenders share, and the check of what they compute."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from comm_ops.cases.calls import Call
from comm_ops.cases.inputs import make_input
from comm_ops.checking import poison
from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.standards import Standard
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.results import Mismatch


class Workload:
    def __init__(
        self,
        call: Call,
        rank: int,
        device: torch.device,
        tick: Callable[[], None],
    ) -> None:
        self.call = call
        self.rank = rank
        self._specs = call.on(rank).tensors
        self._tick = tick
        self._verified: dict[str, np.ndarray] = {}
        self.inputs: list[torch.Tensor | None] = [
            to_torch(make_input(call, tensor, rank), device) if tensor in call.inputs else None
            for tensor in call.operator.inputs
        ]
        self.outputs = tuple(
            torch.empty(
                self._specs[tensor.name].shape,
                dtype=getattr(torch, self._specs[tensor.name].dtype),
                device=device,
            )
            for tensor in call.operator.outputs
        )

    def check(self, run: Callable[[], Any]) -> list[Mismatch]:
        """Calls `run` once. It returns its outputs, or None if it wrote to `self.outputs`."""
        for output in self.outputs:
            _bytes(output).copy_(
                torch.from_numpy(poison.poison_bytes(poison.OUTPUT, output.nbytes))
            )
        returned = run()
        outputs = [returned] if isinstance(returned, torch.Tensor) else returned or self.outputs
        judged = [output.name for output in self.call.on(self.rank).judged]
        actual = {name: each for name, each in self._arrays(outputs).items() if name in judged}
        # The golden is slow, and most contenders give the very bits that it has passed before.
        novel = {name: each for name, each in actual.items() if not self._is_verified(name, each)}
        if not novel:
            return []
        mismatches = compare_outputs(self.call, self.rank, novel, Standard(), tick=self._tick)
        failed = {mismatch.output for mismatch in mismatches}
        self._verified.update({name: novel[name].copy() for name in novel.keys() - failed})
        return mismatches

    def _is_verified(self, name: str, array: np.ndarray) -> bool:
        known = self._verified.get(name)
        return known is not None and np.array_equal(known.view(np.uint8), array.view(np.uint8))

    def _arrays(self, outputs: Any) -> dict[str, np.ndarray]:
        arrays = {}
        for declared, like, tensor in zip(
            self.call.operator.outputs, self.outputs, outputs, strict=True
        ):
            if (tensor.shape, tensor.dtype) != (like.shape, like.dtype):
                raise ValueError(
                    f"{declared.name} is {tensor.dtype} {tuple(tensor.shape)}, "
                    f"but must be {like.dtype} {tuple(like.shape)}"
                )
            dtype = numpy_dtype(self._specs[declared.name].dtype)
            arrays[declared.name] = _bytes(tensor).cpu().numpy().view(dtype).reshape(like.shape)
        return arrays


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().view(-1).view(torch.uint8)


def to_torch(array: np.ndarray, device: torch.device) -> torch.Tensor:
    # Copied to torch's own memory, which is aligned as a user's tensors are.
    tensor = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=device)
    _bytes(tensor).copy_(torch.from_numpy(array.reshape(-1).view(np.uint8)))
    return tensor
