"""An operator's steps at one size, joined by their hand-over data. Most have only one step.

What the golden's between_steps does, such as the experts of an MoE layer, is never timed. Its
results wait in tensors of their own, and every other hand-over is the earlier output itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from comm_ops.bench.timing import Run, in_turn
from comm_ops.bench.workload import Tensors, Workload, same_bits
from comm_ops.cases.hand_over import handed_inputs
from comm_ops.control.group import Group
from comm_ops.results import Mismatch

Bind = Callable[["Chain", Workload], dict[str, Run]]
"""Gives the contenders of one step by name, or none if it has none."""


class Chain:
    def __init__(self, workloads: Sequence[Workload]) -> None:
        self.workloads = workloads

    def contenders(self, bind: Bind) -> dict[str, "Contender"]:
        """Collective: a step is bound once those before it have run. Empty if one has no form."""
        by_step: list[dict[str, Run]] = []
        earlier: list[Tensors] = []
        for workload in self.workloads:
            self._hand_over(workload, earlier)
            if not (runs := bind(self, workload)):
                return {}
            by_step.append(runs)
            if workload is not self.workloads[-1]:
                earlier.append(workload.results(next(iter(runs.values()))()))
        return {name: Contender(self, [runs[name] for runs in by_step]) for name in by_step[-1]}

    def calling(self, function: Callable[..., Any], workload: Workload, **keywords: Any) -> Run:
        """For a function that may return new tensors each time, which later steps must get."""
        if len(self.workloads) == 1:
            return partial(function, *workload.inputs, **keywords)
        later = self.workloads[self.workloads.index(workload) + 1 :]

        def run() -> Any:
            returned = function(*workload.inputs, **keywords)
            for each in later:
                _pass_on(workload.results(returned), each)
            return returned

        return run

    def check(self, runs: Sequence[Run], group: Group) -> list[Mismatch]:
        """Collective. A wrong step ends it, since later ones could hang on what it hands over."""
        earlier: list[Tensors] = []
        for workload, run in zip(self.workloads, runs, strict=True):
            self._hand_over(workload, earlier)
            workload.poison()
            earlier.append(workload.results(run()))
            mismatches = workload.judge(earlier[-1])
            for mismatch in mismatches if workload is not self.workloads[-1] else ():
                mismatch.output = f"{workload.call.operator.name}.{mismatch.output}"
            if any(group.all_gather(bool(mismatches))):
                return mismatches
        return []

    def _hand_over(self, workload: Workload, earlier: Sequence[Tensors]) -> None:
        arrays: dict[str, np.ndarray] = {}
        for source, results in zip(self.workloads, earlier, strict=False):
            arrays |= source.arrays(results)
        sources = {each.name: each.taken_from or "" for each in workload.call.operator.inputs}
        step = workload.step
        # between_steps is slow, and most placements and contenders hand it the same bits.
        if not step.handed or not same_bits(step.handed[0], arrays):
            arrays = {name: array.copy() for name, array in arrays.items()}
            inputs = handed_inputs(workload.call, workload.rank, arrays).items()
            made = {name: None if each is arrays[sources[name]] else each for name, each in inputs}
            step.handed = arrays, made
        for name, values in step.handed[1].items():
            if values is None:
                workload.aliases[name] = sources[name]
            else:
                workload.fill(name, values)
        for results in earlier:
            _pass_on(results, workload)


@dataclass(frozen=True)
class Contender:
    chain: Chain
    runs: list[Run]
    """One for each step."""

    @property
    def whole(self) -> Run:
        return in_turn(self.runs) if len(self.runs) > 1 else self.runs[0]


def _pass_on(results: Tensors, workload: Workload) -> None:
    for name, source in workload.aliases.items():
        if source in results:
            workload.given[name] = results[source]
