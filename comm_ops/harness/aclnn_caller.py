"""`--impl aclnn`: both stages of the C call."""

import contextlib
import dataclasses
import math
from typing import Any

from comm_ops.build import address_sanitizer
from comm_ops.cases.calls import Call
from comm_ops.cases.mistake import INNER_ERROR, Mistake
from comm_ops.declaration import Operator
from comm_ops.devices import AclnnOperator, StagedCall, TensorArgument
from comm_ops.errors import CallRefused, DeviceError
from comm_ops.harness.caller import Arrays, Observation
from comm_ops.harness.device_caller import Buffers, Communicators, DeviceCaller, DeviceInvocation
from comm_ops.results import Problem


class AclnnCaller(DeviceCaller):
    def __init__(
        self,
        operator: Operator,
        entry: AclnnOperator,
        made: Communicators | None = None,
        chain_buffers: Buffers | None = None,
        *,
        asan: bool = False,
    ) -> None:
        super().__init__(operator, entry.device, made, chain_buffers)
        self.entry, self.asan = entry, asan

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> "AclnnInvocation":
        return AclnnInvocation(self, call, inputs, slot)


class AclnnInvocation(DeviceInvocation):
    _caller: AclnnCaller
    _staged: StagedCall | None = None

    def stage(self) -> str | None:
        try:
            self._staged = self._stage_one(self._arguments)
        except CallRefused as refusal:
            return str(refusal)
        return None

    def stage_wrongly(self, mistake: Mistake) -> list[Problem]:
        """Make the mistake in stage one. A call that it accepts is never launched."""
        codes = mistake.codes_on(self._caller.device.name)
        wanted = " or ".join(map(str, codes))
        try:
            self._stage_one({**self._arguments, **self._spoiled(mistake)}).discard()
        except CallRefused as refusal:
            if refusal.code in codes:
                return []
            text = f"{mistake.description}, which must give {wanted}, but {refusal}"
            return [Problem("wrong_code", text)]
        text = f"stage one accepted a call in which {mistake.description}; it must give {wanted}"
        return [Problem("accepted", ". ".join(filter(None, [text, mistake.advice])))]

    def launch(self) -> None:
        assert self._staged is not None
        address = self._provide_workspace(self._staged.workspace_size)
        self._note_launched()
        self._staged.watch_shapes(output.name for output in self._outputs)
        with self._watching_guards():
            self._staged.launch(address)

    def has_strided_input(self) -> bool:
        """A view of one row, or of none, may be contiguous all the same."""
        return any(map(_is_strided, self._tensors.values()))

    def copies_views(self) -> bool:
        """Whether stage one asked for more workspace than it does for contiguous inputs."""
        assert self._staged is not None
        dense = {n: dataclasses.replace(t, strides=None) for n, t in self._tensors.items()}
        try:
            other = self._stage_one(self._arguments_with(dense))
        except CallRefused:
            return False
        other.discard()
        return self._staged.workspace_size > other.workspace_size

    def launch_or_refusal(self) -> str | None:
        """Launch it. Returns the refusal if stage two does not take a strided input."""
        try:
            self.launch()
        except DeviceError as error:
            if error.code != INNER_ERROR or not self.has_strided_input():
                raise
            self._launched = False
            return str(error)
        return None

    def abandon(self) -> None:
        if self._staged is not None:
            self._staged.discard()

    def observe(self) -> Observation:
        seen = super().observe()
        seen.computed_shapes = self._staged.computed_shapes if self._staged else {}
        return seen

    def _watching_guards(self) -> contextlib.AbstractContextManager[None]:
        if not self._caller.asan:
            return contextlib.nullcontext()
        sides = [side for memory in self._memory.values() for side in memory.sides()]
        return address_sanitizer.forbidding(sides)

    def _stage_one(self, arguments: dict[str, Any]) -> StagedCall:
        return self._caller.entry.stage_one(arguments, *self._caller.communicators)


def _is_strided(tensor: TensorArgument) -> bool:
    shape = tensor.shape
    return all(shape) and any(
        shape[axis] != 1 and stride != math.prod(shape[axis + 1 :])
        for axis, stride in enumerate(tensor.strides or ())
    )
