"""One run of one case on one rank: its calls in their sequence, and the checks on each."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from comm_ops.cases.calls import Call
from comm_ops.cases.hand_over import blank_inputs, handed_inputs
from comm_ops.cases.invalid import mistakes_in
from comm_ops.checking.compare import Coverage, compare_outputs
from comm_ops.checking.computed_shapes import wrong_shapes
from comm_ops.checking.standards import Standard
from comm_ops.control.group import Group
from comm_ops.control.progress import PeerError, Progress
from comm_ops.errors import DeviceError, UsageError
from comm_ops.harness.aclnn_caller import AclnnInvocation
from comm_ops.harness.caller import Arrays, Caller, Invocation, Observation, inputs_for
from comm_ops.harness.device_caller import DeviceInvocation
from comm_ops.harness.direct_caller import DirectInvocation
from comm_ops.harness.guarded import ASCEND_C_DEVICES, PADDING
from comm_ops.harness.history import CallHistory
from comm_ops.harness.sanitizer_log import SanitizerLog
from comm_ops.harness.shared_outputs import differences_between_ranks
from comm_ops.harness.subject import Subject
from comm_ops.results import Mismatch, Problem

LATE_SECONDS = 0.03


class Inconclusive(Exception):
    """The case cannot be judged, so it skips. All ranks of its group raise it together."""


@dataclass
class Findings:
    mismatches: dict[str, Mismatch] = field(default_factory=dict)
    """By output: its first wrong call, or a later one if only that shows a pattern."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    judged: dict[str, bool] = field(default_factory=dict)
    """By output, whether the golden defined any element of it in any call."""

    @property
    def failed(self) -> bool:
        return bool(self.mismatches or self.problems)


@dataclass
class Trial:
    subject: Subject
    standard: Standard
    group: Group
    progress: Progress
    history: CallHistory
    sanitizer: SanitizerLog
    calls: list[Call]
    explain: bool
    """Look for patterns. Once a case has failed, its other runs are only counted."""
    findings: Findings = field(default_factory=Findings)
    _views_taken: set[str] = field(default_factory=set, init=False)

    def run(self) -> Findings:
        case = self.calls[0].case
        try:
            if case.invalid:
                self._invalid_call(self.calls[0], case.invalid)
            self._run_calls()
        except DeviceError as error:
            raise self.sanitizer.failure(error, self.group.members[self.group.rank]) from None
        return self.findings

    def _run_calls(self) -> None:
        sequence = self.calls[0].case.sequence
        if sequence == "back_to_back":
            self._back_to_back()
        elif sequence in ("delayed", "overwritten"):
            self._staggered()
        else:
            for call in self.calls:
                self._alone(call)

    def _alone(self, call: Call) -> None:
        invocation = self._prepare(call)
        if self._accepted_everywhere(call, invocation) and self._launched(call, invocation):
            self._wait(call)
            self._check(call, invocation.observe())

    def _back_to_back(self) -> None:
        """Nothing holds a rank back between the calls: no barrier, no wait and no checking."""
        invocations = [self._prepare(call, slot=call.number) for call in self.calls]
        if not self._accepted_everywhere(self.calls[0], invocations[0]):
            return
        launched = []
        for call, invocation in zip(self.calls, invocations, strict=True):
            if call.number:
                self._stage_again(call, invocation)
            if self._launched(call, invocation):
                launched.append((call, invocation))
        self._wait(self.calls[-1])
        for call, invocation in launched:
            self._check(call, invocation.observe())

    def _staggered(self) -> None:
        """The late rank's buffers keep its previous data until it arrives, for peers to misread."""
        caller, observations = self.subject.caller, []
        inputs = [self._inputs(caller, call) for call in self.calls]
        for call in self.calls:
            if call.late_rank == self.group.rank:
                self._step("arriving late on purpose", call)
                time.sleep(LATE_SECONDS)
            invocation = caller.prepare(call, inputs[call.number], 0)
            if call.number:
                self._stage_again(call, invocation)
            elif not self._accepted_everywhere(call, invocation):
                return
            if not self._launched(call, invocation):
                continue
            self._wait(call)
            if call.case.sequence == "overwritten":
                invocation.overwrite_inputs()
            observations.append((call, invocation.observe().copied()))
        for call, seen in observations:
            self._check(call, seen)

    def _invalid_call(self, call: Call, name: str) -> None:
        mistake = mistakes_in(call, self.group.rank)[name]
        call = self._steps_of(call)[-1]
        invocation = self._prepare(call)
        assert isinstance(invocation, DeviceInvocation)
        self._step("stage one of an invalid call", call)
        self._add(invocation.stage_wrongly(mistake))
        self._wait(call)
        self._add(invocation.observe().problems)

    def _steps_of(self, call: Call) -> list[Call]:
        return [step.run_by(self._caller(step).kernel) for step in call.steps]

    def _caller(self, step: Call) -> Caller:
        return self.subject.of(step.operator).caller

    def _prepare(self, call: Call, slot: int = 0) -> Invocation:
        inputs = self._inputs(self.subject.caller, call) | blank_inputs(call, self.group.rank, {})
        self._step("copying inputs to the device", call)
        return self.subject.caller.prepare(call, inputs, slot)

    def _inputs(self, caller: Caller, call: Call) -> Arrays:
        self._step("making inputs", call)
        return inputs_for(caller, call, self.group.rank, lambda: self._step("making inputs", call))

    def _accepted_everywhere(self, call: Call, invocation: Invocation) -> bool:
        """Ranks agree before stage two, or one that refused would leave the others waiting."""
        self._step(_first_stage(invocation), call)
        refusal = invocation.stage()
        # Peers still inside a Python function never come to agree, and the hang must say why.
        self._step("agreeing on stage one" + (f", after {refusal}" if refusal else ""), call)
        refusals = self.group.all_gather(refusal is not None)
        if any(refusals):
            self._judge_refusal(call, invocation, refusal, all(refusals))
        return not any(refusals)

    def _judge_refusal(
        self, call: Call, invocation: Invocation, refusal: str | None, is_shared: bool
    ) -> None:
        invocation.abandon()
        self._note_judged(call, ())
        self._wait(call)
        self._add(invocation.observe().problems)
        if refusal is None:
            return
        if not is_shared:
            text = f"call {call.number} was refused here but not on every rank: {refusal}"
            self._add([Problem("refused", text)])
        elif call.viewed and not (
            call.case.layout == "declared_transposed" and self.subject.provider
        ):
            self.findings.notes.append(f"refused {call.viewed} as a view")
        else:
            self._add(
                [Problem("refused", f"call {call.number} is valid, but was refused: {refusal}")]
            )

    def _stage_again(self, call: Call, invocation: Invocation) -> None:
        self._step(_first_stage(invocation), call)
        if refusal := invocation.stage():
            text = f"call {call.number} was refused, though call 0 was just like it: {refusal}"
            raise PeerError(text, [self.group.members[self.group.rank]])

    def _launched(self, call: Call, invocation: Invocation) -> bool:
        """False on every rank if stage two refused a view, as CANN does with no AutoContiguous."""
        is_aclnn = isinstance(invocation, AclnnInvocation)
        self._step("stage two" if is_aclnn else "the function", call)
        untried = call.viewed is not None and call.viewed not in self._views_taken
        if is_aclnn and untried and self._caller(call).kernel in ASCEND_C_DEVICES:
            assert isinstance(invocation, AclnnInvocation)
            return self._launched_with_view(call, invocation)
        invocation.launch()
        return True

    def _launched_with_view(self, call: Call, invocation: AclnnInvocation) -> bool:
        assert call.viewed is not None
        strided = self.group.all_gather(invocation.has_strided_input())
        may_part = any(strided) and not all(strided) and call.operator.communicates
        if may_part and not self._is_copied(call, invocation):
            return False
        refusal = invocation.launch_or_refusal()
        self._step("agreeing on stage two" + (f", after {refusal}" if refusal else ""), call)
        refusals = self.group.all_gather(refusal is not None)
        if any(refusals):
            self._judge_refusal(call, invocation, refusal, refusals == strided)
        elif any(strided):
            self._views_taken.add(call.viewed)
        return not any(refusals)

    def _is_copied(self, call: Call, invocation: AclnnInvocation) -> bool:
        """If only some ranks' stage two refused, the others' kernels would wait for ever."""
        is_safe = not invocation.has_strided_input() or invocation.copies_views()
        if all(self.group.all_gather(is_safe)):
            return True
        invocation.abandon()
        self._wait(call)
        if any(self.group.all_gather(self.findings.failed)):
            return False
        raise Inconclusive(
            f"{call.viewed} is strided on some ranks only, and is not copied. If stage two "
            "refused it there, the others would hang: give it AutoContiguous() in the OpDef"
        )

    def _wait(self, call: Call) -> None:
        self._step("synchronising", call)
        self._caller(call).synchronize()
        self.findings.problems += self.sanitizer.take_problems()

    def _check(self, step: Call, seen: Observation) -> None:
        call, rank = step.root.judged_as(step), self.group.rank
        # The reports speak of the named operator, so what concerns an earlier step names it.
        prefix = "" if call.chain is None else f"{step.operator.name}."
        seen.problems += wrong_shapes(call, rank, seen.computed_shapes)
        for problem in seen.problems if prefix else ():
            problem.text = f"in {step.operator.name}, {problem.text}"
        self._add(seen.problems)
        known = self.findings.mismatches
        coverage = Coverage()
        explained = [
            name
            for name in seen.outputs
            if prefix + name in known and (known[prefix + name].patterns or not self.explain)
        ]
        for mismatch in compare_outputs(
            call,
            rank,
            seen.outputs,
            self.standard,
            baseline=self._baseline(step),
            other_calls=self.history.others_like(call, [c.judged_as(step) for c in self.calls]),
            explain=self.explain,
            ignored=explained,
            coverage=coverage,
            tick=lambda: self._step("comparing with the golden", step),
        ):
            mismatch.output = prefix + mismatch.output
            # That one call was only a little off does not explain another that was far off.
            if set(mismatch.patterns) - {"rounding"} or mismatch.output not in known:
                known[mismatch.output] = mismatch
        self._note_judged(step, coverage.judged)
        self.history.add(call)
        self._step("comparing with the other ranks", step)
        self._add(differences_between_ranks(call, seen.outputs, coverage.undefined, self.group))

    def _note_judged(self, step: Call, names: Collection[str]) -> None:
        call, judged = step.root.judged_as(step), self.findings.judged
        prefix = "" if call.chain is None else f"{step.operator.name}."
        for output in call.on(self.group.rank).judged:
            name = prefix + output.name
            judged[name] = judged.get(name, False) or output.name in names

    def _baseline(self, last: Call) -> Arrays | None:
        """What the unfused forms give, as far as this step."""
        if self.subject.baseline is None:
            return None
        outputs: Arrays = {}
        for step in last.root.steps:
            caller = self.subject.of(step.operator).baseline
            assert caller is not None
            step = step.run_by(caller.kernel)
            inputs = self._inputs(caller, step) | handed_inputs(step, self.group.rank, outputs)
            self._step("the unfused form", step)
            invocation = caller.prepare(step, inputs, 0)
            invocation.launch()
            caller.synchronize()
            seen = invocation.observe()
            for problem in seen.problems:
                raise UsageError(f"--standard dual needs a sound unfused form, but: {problem.text}")
            outputs |= seen.outputs
            if step.operator is last.operator:
                break
        return outputs

    def _add(self, problems: list[Problem]) -> None:
        """Later calls mostly repeat the faults of the first, which would only bury them."""
        reported = {problem.kind for problem in self.findings.problems}
        for problem in problems:
            if problem.kind == PADDING:
                self.findings.problems += self.sanitizer.warn(PADDING, problem.text)
            elif problem.kind not in reported:
                self.findings.problems.append(problem)

    def _step(self, stage: str, call: Call) -> None:
        stage += f" ({call.operator.name})" if call.chain else ""
        self.progress.step(stage, call.case.id, call.number)


def _first_stage(invocation: Invocation) -> str:
    return "the function" if isinstance(invocation, DirectInvocation) else "stage one"
