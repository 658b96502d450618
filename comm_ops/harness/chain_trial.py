"""One run of a chain's case: in each call, its steps in order, each taking earlier outputs."""

import time

from comm_ops.cases.calls import Call
from comm_ops.cases.hand_over import blank_inputs, handed_inputs
from comm_ops.errors import UsageError
from comm_ops.harness import trial
from comm_ops.harness.caller import Arrays, Observation

_UNPAUSED = ("back_to_back", "delayed", "overwritten")


class ChainTrial(trial.Trial):
    _failed_hand_over: UsageError | None = None

    def _run_calls(self) -> None:
        """Checking a step holds the ranks together, so some sequences leave it until the end."""
        unchecked: list[tuple[Call, Observation]] = []
        for call in self.calls:
            at_once = call.number == 0 or call.case.sequence not in _UNPAUSED
            earlier: Arrays = {}
            for step in self._steps_of(call):
                seen = self._run_step(step, earlier, at_once)
                if seen is None:
                    return
                earlier |= seen.outputs
                if not at_once:
                    unchecked.append((step, seen))
                elif not self._is_sound(step, seen):
                    return
        for step, seen in unchecked:
            if not self._is_sound(step, seen):
                return
        if self._failed_hand_over:
            raise self._failed_hand_over

    def _run_step(self, step: Call, earlier: Arrays, at_once: bool) -> Observation | None:
        """None if it was refused."""
        caller, rank = self._caller(step), self.group.rank
        inputs = self._inputs(caller, step)
        try:
            inputs |= handed_inputs(step, rank, earlier)
        except UsageError as error:
            if at_once:
                raise
            # Unchecked outputs may be to blame, and the other ranks are waiting in this step.
            self._failed_hand_over = error
            inputs |= blank_inputs(step, rank, earlier)
        if step.late_rank == rank:
            self._step("arriving late on purpose", step)
            time.sleep(trial.LATE_SECONDS)
        invocation = caller.prepare(step, inputs, 0)
        if not at_once:
            self._stage_again(step, invocation)
        elif not self._accepted_everywhere(step, invocation):
            return None
        if not self._launched(step, invocation):
            return None
        self._wait(step)
        if step.case.sequence == "overwritten":
            invocation.overwrite_inputs()
        return invocation.observe().copied()

    def _is_sound(self, step: Call, seen: Observation) -> bool:
        """Check a step. Later ones could hang on wrong outputs, and would only repeat the fault."""
        known = set(self.findings.mismatches)
        self._check(step, seen)
        if step.operator is step.root.steps[-1].operator:
            return True
        outputs = step.on(self.group.rank).outputs
        sound = known == set(self.findings.mismatches)
        return all(self.group.all_gather(sound and len(seen.outputs) == len(outputs)))
