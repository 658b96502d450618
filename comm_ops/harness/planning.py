"""What is found out about the cases before they run.

A case that the user asked for ends the run if it cannot be made. One that comm-ops aimed at an edge
skips with the reason, since nobody chose its size or its values.
"""

import dataclasses
import os
from collections.abc import Callable

from comm_ops.cases.arithmetic import arithmetic_in
from comm_ops.cases.by_rank import as_golden_sees, golden_inputs
from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.golden import run_golden
from comm_ops.cases.inputs import make_input
from comm_ops.cases.listed import scenarios_of
from comm_ops.cases.made_inputs import fingerprint, require_repeatable
from comm_ops.cases.selection import skip_reason
from comm_ops.cases.shapes import LARGE_ELEMENTS
from comm_ops.control.group import Group
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.errors import UsageError
from comm_ops.harness.capacity import card_shortage, host_shortages
from comm_ops.harness.leniency import limits_are_exact
from comm_ops.harness.window_size import VARIABLE, provide_window
from comm_ops.options import RunOptions


@dataclasses.dataclass(frozen=True)
class Planner:
    """Every method is collective, and gives the same on all ranks."""

    operator: Operator
    options: RunOptions
    group: Group

    def runnable(self, cases: list[Case]) -> list[Case]:
        place = (self.options.impl, self.options.device, self.options.soc, self.group.size)
        return [case for case in cases if skip_reason(self.operator, case, *place) is None]

    def within_host(self, cases: list[Case]) -> list[Case]:
        cases = self._excused(cases, self._obstacle)
        runnable, device = self.runnable(cases), self.options.device
        return self._short_of(cases, host_shortages(self.operator, runnable, device, self.group))

    def within_card(self, cases: list[Case], free: int) -> list[Case]:
        free, ranks = min(self.group.all_gather(free)), self.group.size
        found = {c.id: card_shortage(self.operator, c, free, ranks) for c in self.runnable(cases)}
        return self._short_of(cases, {case_id: text for case_id, text in found.items() if text})

    def with_fingerprints(self, cases: list[Case]) -> list[Case]:
        """It is also where a mistake in make_inputs shows, before anything is built."""
        group = self.group
        for case in [each for each in self.runnable(cases) if not each.edge][:1]:
            members = next(each for each in case.groups(group.size) if group.rank in each)
            call = calls_of(self.operator, case, members, soc=self.options.soc)[0]
            require_repeatable(call, members.index(group.rank))
            _try_golden(call)
        cases = self._excused(cases, self._trouble_with_data)
        own = self.runnable(cases)[group.rank :: group.size]
        mine = {c.id: fingerprint(self.operator, c, group.size, self.options.repeat) for c in own}
        made = {case_id: each for part in group.all_gather(mine) for case_id, each in part.items()}
        return [dataclasses.replace(case, made=made.get(case.id, "")) for case in cases]

    def notes(self) -> list[str]:
        whole = whole_of(self.operator)
        listed = scenarios_of(whole, self.group.size) if whole.scenarios else []
        dropped = [
            s.dtype for s in listed if s.dtype and canonical_dtype(s.dtype) not in whole.dtypes
        ]
        if not dropped or self.options.cases:
            return []
        names = " or ".join(dict.fromkeys(dropped))
        return [f"{len(dropped)} scenario(s) make no case: {whole.name} does not take {names}"]

    def _obstacle(self, case: Case) -> str | None:
        options = self.options
        may_refuse = options.device != "cpu" and not limits_are_exact(self.operator, options)
        if options.impl == "torch" and may_refuse:
            return "a refusal at this edge would end the job, so it needs --impl aclnn"
        if os.environ.get(VARIABLE, "").strip():
            provide_window(self.operator, [case], options, self.group.size)
        return None

    def _trouble_with_data(self, case: Case) -> None:
        fingerprint(self.operator, case, self.group.size, self.options.repeat)
        members = case.groups(self.group.size)[0]
        call = calls_of(self.operator, case, members, soc=self.options.soc)[0]
        _try_golden(call)
        # Above, such an operator's golden is tried only with the default attributes.
        if self.operator.is_basic and case.attributes and call.on(0).nbytes <= LARGE_ELEMENTS:
            inputs = golden_inputs(call, lambda t, rank: as_golden_sees(make_input(call, t, rank)))
            run_golden(call, inputs, 0, call.sizes)

    def _excused(self, cases: list[Case], why: Callable[[Case], str | None]) -> list[Case]:
        """The ranks share out the cases at edges."""
        aimed, mine = [case for case in self.runnable(cases) if case.edge], {}
        for case in aimed[self.group.rank :: self.group.size]:
            try:
                mine[case.id] = why(case)
            except UsageError as error:
                mine[case.id] = str(error)
        found = {
            case_id: text for part in self.group.all_gather(mine) for case_id, text in part.items()
        }
        return [dataclasses.replace(c, excuse=found.get(c.id) or c.excuse) for c in cases]

    def _short_of(self, cases: list[Case], shortages: dict[str, str]) -> list[Case]:
        for case in (each for each in cases if each.id in shortages and not each.edge):
            raise UsageError(shortages[case.id])
        return [dataclasses.replace(c, excuse=shortages.get(c.id, c.excuse)) for c in cases]


def _try_golden(call: Call) -> None:
    for step in call.steps:
        arithmetic_in(call.judged_as(step))
