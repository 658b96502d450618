"""Running cases one after another on a loaded implementation."""

import dataclasses
import itertools
import time

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.invalid import mistakes
from comm_ops.cases.selection import skip_reason
from comm_ops.checking.standards import Standard
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator
from comm_ops.errors import UsageError
from comm_ops.findings.judge import Judge
from comm_ops.harness.aclnn_caller import AclnnCaller
from comm_ops.harness.history import CallHistory
from comm_ops.harness.sanitizer_log import SanitizerLog
from comm_ops.harness.subject import Subject
from comm_ops.harness.trial import Trial
from comm_ops.options import RunOptions
from comm_ops.results import RankResult


class Session:
    def __init__(
        self,
        operator: Operator,
        subject: Subject,
        options: RunOptions,
        world: Group,
        progress: Progress,
        judge: Judge | None = None,
    ) -> None:
        """`options` name a real device and chip, not `auto`. No `judge` accepts no error."""
        self._operator, self._subject, self._options = operator, subject, options
        self._world, self._progress = world, progress
        self._standard = Standard.from_options(options)
        self._history = CallHistory()
        self._judge = judge or Judge(options, [operator], [], world.size, [])
        self._groups: dict[str, Group] = {"whole": world}

    def run(self, case: Case) -> RankResult:
        """Collective over the whole job."""
        options, world = self._options, self._world
        reason = skip_reason(
            self._operator, case, options.impl, options.device, options.soc, world.size
        )
        if reason := reason or self._not_in_header(case):
            return RankResult(world.rank, "skip", reason)
        start = time.perf_counter()
        self._progress.step("making the communicator", case.id)
        group = self._group_of(case)
        callers = list(filter(None, (self._subject.caller, self._subject.baseline)))
        for caller in callers:
            caller.connect(group)
        result = RankResult(world.rank, "pass", runs=0)
        failed = [
            number for number, run in self._runs(case) if not self._passes(run, group, result)
        ]
        self._progress.step("waiting for the other ranks' results")
        failed_anywhere = set(itertools.chain(*world.all_gather(failed)))
        for caller in callers:
            caller.release()
        result.failed_runs = len(failed_anywhere) if failed else 0
        result.seconds = time.perf_counter() - start
        return result

    def _runs(self, case: Case) -> "enumerate[Case]":
        schedules = self._options.schedules if self._subject.simulator else 1
        return enumerate(
            dataclasses.replace(case, seed=case.seed + repeat, schedule=case.schedule + schedule)
            for repeat in range(self._options.repeat)
            for schedule in range(schedules)
        )

    def _passes(self, run: Case, group: Group, result: RankResult) -> bool:
        """Run it, and put the first failure in `result`."""
        if self._subject.simulator:
            self._subject.simulator.configure(seed=run.schedule)
        calls = calls_of(
            self._operator, run, group.members, self._subject.caller.kernel, self._options.soc
        )
        first = result.verdict == "pass"
        log = SanitizerLog(self._subject.simulator, self._judge, run.id, result)
        found = Trial(
            self._subject, self._standard, group, self._progress, self._history, log, calls, first
        ).run()
        result.runs += 1
        result.note = result.note or "; ".join(found.notes)
        if found.failed and first:
            result.verdict, result.case = "fail", run.to_json()
            result.mismatches, result.problems = list(found.mismatches.values()), found.problems
        return not found.failed

    def _group_of(self, case: Case) -> Group:
        if case.split not in self._groups:
            group = self._world.split(case.groups(self._world.size))
            assert group is not None
            self._groups[case.split] = group
        return self._groups[case.split]

    def _not_in_header(self, case: Case) -> str | None:
        """A case cannot vary a parameter that this build of the operator does not take."""
        caller = self._subject.caller
        varied = {case.other_form} if case.other_form else set()
        if case.invalid:
            known = mistakes(self._operator, case.shape, case.dtype, self._world.size)
            if case.invalid not in known:
                raise UsageError(f"{self._operator.name} has no invalid call {case.invalid!r}")
            mistake = known[case.invalid]
            varied = {*mistake.values, *mistake.shapes, *mistake.dtypes}
        if not varied or not isinstance(caller, AclnnCaller):
            return None
        if varied.isdisjoint(caller.entry.binding.parameter_names):
            return f"this build's header has no {' or '.join(sorted(varied))}"
        return None
