"""Running cases one after another on a loaded implementation."""

import dataclasses
import itertools
import time

from comm_ops.cases.calls import Call, calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.invalid import mistakes_in
from comm_ops.cases.made_inputs import fingerprint
from comm_ops.cases.mistake import Mistake
from comm_ops.cases.selection import skip_reason
from comm_ops.checking.standards import Standard
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator
from comm_ops.declaration.chains import steps_of
from comm_ops.errors import UsageError
from comm_ops.findings.judge import Judge
from comm_ops.harness.aclnn_caller import AclnnCaller
from comm_ops.harness.chain_trial import ChainTrial
from comm_ops.harness.conditions import Surroundings, conditions_of, other_cores
from comm_ops.harness.direct_caller import DirectCaller
from comm_ops.harness.history import CallHistory
from comm_ops.harness.leniency import leniency_for
from comm_ops.harness.sanitizer_log import SanitizerLog
from comm_ops.harness.subject import Subject
from comm_ops.harness.trial import Findings, Inconclusive, Trial
from comm_ops.harness.window_words import HOOK, WindowWords
from comm_ops.harness.wrapping import Wrapping
from comm_ops.options import RunOptions
from comm_ops.results import RankResult

Members = tuple[int, ...]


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
        self._judge = judge or Judge(options, steps_of(operator), [], world.size, [])
        self._surroundings = Surroundings(subject, options)
        self._groups: dict[tuple[Members, ...], Group] = {(world.members,): world}
        self._linked: object = None
        """What tells the communicators of the last case that surely moved data."""

    def run(self, case: Case) -> RankResult:
        """Collective over the whole job."""
        options, world = self._options, self._world
        reason = skip_reason(
            self._operator, case, options.impl, options.device, options.soc, world.size
        )
        if reason := reason or other_cores(case, options) or self._not_in_header(case):
            return RankResult(world.rank, "skip", reason)
        start = time.perf_counter()
        self._progress.step("making the communicator", case.id)
        communicators = self._communicators_of(case)
        if communicators and communicators != self._linked:
            self._linked = None
            self._progress.connecting()
        result = RankResult(world.rank, "pass", runs=0)
        failed = []
        for number, run in self._runs(case):
            if not number or case.sequence == "wrapping":
                group = self._connect(case)
            failed += [] if self._passes(run, group, result) else [number]
        self._progress.step("waiting for the other ranks' results")
        failed_anywhere = set(itertools.chain(*world.all_gather(failed)))
        for caller in self._subject.callers():
            caller.release()
        result.failed_runs = len(failed_anywhere) if failed else 0
        result.seconds = time.perf_counter() - start
        # A view may have been refused, and an edge may be an empty call.
        if not (failed_anywhere or case.edge) and case.layout == "contiguous":
            self._linked = communicators
        return result

    def _communicators_of(self, case: Case) -> object:
        """Equal for cases that share HCCL's communicators. Their first call makes the links."""
        operator, ranks = self._operator, self._world.size
        if self._options.device != "npu" or not operator.communicates:
            return None
        parts = [self._first_call(case, each).group_parts() for each in case.groups(ranks)]
        return case.split, parts, conditions_of(operator, case, self._options, ranks)

    def _connect(self, case: Case) -> Group:
        ranks = self._world.size
        self._surroundings.provide(conditions_of(self._operator, case, self._options, ranks))
        group, declared = self._part_of(case.groups(ranks)), self._declared_groups(case)
        for caller in self._subject.callers():
            caller.connect(group, declared)
        return group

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
        first = result.verdict != "fail"
        log = SanitizerLog(self._subject.simulator, self._judge, run.id, result)
        try:
            if run.sequence == "wrapping":
                found = self._wrapped(calls, group, log, first)
            else:
                found = self._trial(calls, group, log, first)
            self._forgive(run, found, group, log)
        except Inconclusive as reason:
            if first:
                result.verdict, result.reason = "skip", str(reason)
            return True
        unjudged = {name for name, judged in found.judged.items() if not judged}
        result.unjudged = sorted(
            unjudged.intersection(result.unjudged) if result.runs else unjudged
        )
        result.runs += 1
        result.note = result.note or "; ".join(found.notes)
        if found.failed and first:
            made = fingerprint(self._operator, run, self._world.size)
            result.verdict, result.case = "fail", dataclasses.replace(run, made=made).to_json()
            result.reason = ""
            result.mismatches, result.problems = list(found.mismatches.values()), found.problems
        return not found.failed

    def _trial(self, calls: list[Call], group: Group, log: SanitizerLog, explain: bool) -> Findings:
        return (ChainTrial if self._operator.after else Trial)(
            self._subject, self._standard, group, self._progress, self._history, log, calls, explain
        ).run()

    def _wrapped(
        self, calls: list[Call], group: Group, log: SanitizerLog, explain: bool
    ) -> Findings:
        caller = self._subject.caller
        assert isinstance(caller, AclnnCaller)
        if not hasattr(caller.entry.library.code, HOOK):
            raise Inconclusive(
                "the package's own simulator is too old to move counters: rebuild it"
            )
        communicators = [each for each in caller.communicators if each]
        words = WindowWords(caller.entry.library.code, communicators, group)

        def run(call: Call, unreported: bool) -> Findings:
            unread = RankResult(group.rank, "pass")
            quiet = SanitizerLog(self._subject.simulator, self._judge, call.case.id, unread)
            return self._trial([call], group, quiet if unreported else log, explain)

        return Wrapping(calls, run, words, group).run()

    def _forgive(self, case: Case, found: Findings, group: Group, log: SanitizerLog) -> None:
        """Collective. Raises Inconclusive if all that any rank found is no fault."""
        mistake = self._mistake(case) if case.invalid else None
        leniency = leniency_for(self._operator, case, mistake, self._options)
        if leniency is None:
            return
        texts = [each.text for each in found.problems if each.kind == leniency.kind]
        worse = bool(found.mismatches) or len(texts) < len(found.problems)
        everyone = group.all_gather([texts[:1], worse])
        told = [text for theirs, _ in everyone for text in theirs]
        if not told or any(worse for _, worse in everyone):
            return
        if leniency.warns:
            found.problems = log.warn("edge-refused", f"{leniency.reason}: {told[0]}")
            if self._options.strict:
                return
        raise Inconclusive(f"{leniency.reason}: {told[0]}" if not mistake else leniency.reason)

    def _mistake(self, case: Case) -> Mistake:
        device = self._subject.caller.kernel
        call = calls_of(self._operator, case, self._world.members, device, self._options.soc)[0]
        known = mistakes_in(call, 0)
        if case.invalid not in known:
            raise UsageError(f"{self._operator.name} has no invalid call {case.invalid!r}")
        return known[case.invalid]

    def _first_call(self, case: Case, members: Members) -> Call:
        return calls_of(self._operator, case, members, soc=self._options.soc)[0]

    def _declared_groups(self, case: Case) -> list[Group | None]:
        """This rank's part of each. Every rank takes part in making them all."""
        calls = [self._first_call(case, members) for members in case.groups(self._world.size)]
        parts_by_group = (
            [
                tuple(call.members[rank] for rank in part)
                for call in calls
                for part in call.group_parts()[group.name]
            ]
            for group in self._operator.groups
        )
        return [self._part_of(parts) if parts else None for parts in parts_by_group]

    def _part_of(self, parts: list[Members]) -> Group:
        if tuple(parts) not in self._groups:
            group = self._world.split(parts)
            assert group is not None
            self._groups[tuple(parts)] = group
        return self._groups[tuple(parts)]

    def _not_in_header(self, case: Case) -> str | None:
        """A case cannot vary a parameter that this build of the operator does not take."""
        caller = self._subject.caller
        if isinstance(caller, DirectCaller) and (case.invalid or case.other_form):
            first = calls_of(self._operator, case, self._world.members, "sim", self._options.soc)[0]
            wrong = self._mistake(case) if case.invalid else None
            return caller.cannot_make(first.steps[-1].on(0), wrong, case.other_form)
        varied = {case.other_form} if case.other_form else set()
        if case.invalid:
            mistake = self._mistake(case)
            varied = {*mistake.values, *mistake.shapes, *mistake.dtypes}
        if not varied or not isinstance(caller, AclnnCaller):
            return None
        missing = varied - set(caller.entry.binding.parameter_names)
        # Without one of its values, a mistake of several parts would be another mistake.
        if missing == varied or (case.invalid and missing & mistake.values.keys()):
            return f"this build's header has no {' or '.join(sorted(missing))}"
        return None
