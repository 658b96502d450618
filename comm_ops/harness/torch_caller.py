"""Every `--impl` that is a Python function of torch tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from comm_ops.cases.calls import Call
from comm_ops.cases.mistake import INNER_ERROR
from comm_ops.checking import poison
from comm_ops.control.group import Group
from comm_ops.control.progress import PeerError
from comm_ops.errors import DeviceError
from comm_ops.harness.caller import Arrays, Observation, group_keywords, input_shape
from comm_ops.harness.guarded import ASCEND_C_DEVICES, Guarded, View
from comm_ops.harness.guards import GuardPlan, Site
from comm_ops.harness.torch_memory import FreshTensors, TorchMemory, torch_site
from comm_ops.harness.torch_outputs import as_array, by_output, malformed
from comm_ops.pytorch import watching
from comm_ops.results import Problem

_REFUSALS = (ValueError, TypeError, RuntimeError, AssertionError)


class TorchCaller:
    def __init__(
        self, function: Callable[..., Any], device: str, kernel: str | None = None
    ) -> None:
        """`device` is torch's name for it."""
        self.function, self.device, self.kernel = function, torch.device(device), kernel
        self.process_group: Any = None
        self.other_groups: list[Any] = []
        self.rank = 0
        self._sites: dict[tuple[int, str], Site[TorchMemory]] = {}
        self.fresh = FreshTensors(self.device)

    def connect(self, ranks: Group, groups: Sequence[Group | None] = ()) -> None:
        backend = "gloo" if self.device.type == "cpu" else "hccl"
        self.rank = ranks.rank
        self.process_group, *self.other_groups = (
            group.torch_group(backend) if group else None for group in groups or [ranks]
        )

    def prepare(self, call: Call, inputs: Arrays, slot: int) -> "TorchInvocation":
        return TorchInvocation(self, call, inputs, slot)

    def reserve(self, slot: int, name: str, nbytes: int) -> Site[TorchMemory]:
        site = self._sites.get((slot, name))
        if site is None or site.capacity < nbytes:
            site = self._sites[slot, name] = torch_site(nbytes, self.device)
        return site

    def synchronize(self) -> None:
        if self.device.type != "cpu":
            getattr(torch, self.device.type).synchronize()

    def release(self) -> None:
        self._sites.clear()


class TorchInvocation:
    def __init__(self, caller: TorchCaller, call: Call, inputs: Arrays, slot: int) -> None:
        self._caller, self._call = caller, call
        self._resolved = call.on(caller.rank)
        self._in_place = {output.overwrites for output in self._resolved.outputs}
        self._guarded: list[Guarded] = []
        self._tensors: dict[str, torch.Tensor] = {}
        self._returned: list[Any] = []
        for name, values in inputs.items():
            view = View.of(
                self._resolved.tensors[name], input_shape(call, caller.rank, name, values)
            )
            nbytes = view.length * values.itemsize
            plan = GuardPlan.of(call, caller.rank, name, values.dtype, name in self._in_place)
            site = caller.reserve(slot, name, nbytes)
            guarded = Guarded(name, site, nbytes, plan)
            guarded.write(view.storage(values, plan))
            self._guarded.append(guarded)
            dtype = getattr(torch, values.dtype.name)
            if view.length:
                elements = site.memory.elements(guarded, dtype)
                offset = elements.storage_offset() + view.offset
                self._tensors[name] = elements.as_strided(view.shape, view.strides, offset)
            else:
                self._tensors[name] = torch.empty(view.shape, dtype=dtype, device=caller.device)

    def stage(self) -> str | None:
        """A function has no stage one, so one that may refuse a view is run to its end here."""
        if self._call.viewed is None:
            return None
        try:
            self._run()
        except PeerError:
            raise
        except DeviceError as error:
            if error.code != INNER_ERROR or error.function != self._call.operator.aclnn_name:
                raise
            return str(error)
        except _REFUSALS as refusal:
            return f"{type(refusal).__name__}: {str(refusal).strip().partition(chr(10))[0]}"
        return None

    def launch(self) -> None:
        if not self._returned:
            self._run()

    def abandon(self) -> None:
        self._returned.clear()

    def overwrite_inputs(self) -> None:
        for guarded in (each for each in self._guarded if each.name not in self._in_place):
            guarded.fill(poison.STALE_INPUT)

    def observe(self) -> Observation:
        seen, tensors = Observation(), {}
        for returned in self._returned:
            try:
                values = by_output(self._resolved, returned)
            except ValueError as error:
                seen.problems.append(Problem("outputs", str(error)))
                break
            for output in self._resolved.outputs:
                value = (
                    self._tensors[output.overwrites] if output.overwrites else values[output.name]
                )
                if fault := malformed(self._resolved, output, value, self._caller.device):
                    seen.problems.append(fault)
                else:
                    seen.outputs[output.name] = as_array(value)
                    tensors[output.name] = value
        padded = self._caller.kernel in ASCEND_C_DEVICES
        seen.problems += self._caller.fresh.damage(self._call, tensors, padded)
        for guarded in self._guarded:
            in_place = guarded.name in self._in_place
            seen.problems += guarded.damage(self._call.number, padded=padded and in_place)
        return seen

    def _run(self) -> None:
        caller, resolved = self._caller, self._resolved
        operator = resolved.operator
        groups = dict(zip(operator.groups[1:], caller.other_groups, strict=False))
        keywords = {key: groups.get(group) for key, group in group_keywords(operator).items()}
        keywords |= {"group": caller.process_group, **resolved.attributes}
        for guarded in (each for each in self._guarded if each.name in self._in_place):
            guarded.allow_changes()
        tensors = resolved.packed(operator.inputs, self._tensors)
        caller.fresh.begin(self._call, caller.rank)
        watching.MODES.append(caller.fresh)
        try:
            with caller.fresh:
                self._returned = [caller.function(*tensors, **keywords)]
        finally:
            watching.MODES.pop()
