"""What a communicator must not see change, and so when the cases need new ones."""

import os
from dataclasses import dataclass

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import LEAST_WINDOW, Case
from comm_ops.declaration import Operator
from comm_ops.devices.debugger_gate import under_debugger
from comm_ops.harness.device_caller import DeviceCaller
from comm_ops.harness.subject import Subject
from comm_ops.harness.window_size import VARIABLE
from comm_ops.options import RunOptions


@dataclass(frozen=True)
class Conditions:
    cores: int | None
    """A kernel may keep a flag for each core in its window."""
    window_mebibytes: int | None = None
    """None leaves it as the run has it."""
    fixed: frozenset[tuple[str, object]] = frozenset()
    """The values of what the operator lists in `fixed_per_communicator`."""
    owner: Case | None = None
    """A case that must find the windows new, and leaves them unfit for others."""


def conditions_of(operator: Operator, case: Case, options: RunOptions, ranks: int) -> Conditions:
    device, soc = options.device, options.soc
    calls = [calls_of(operator, case, members, device, soc)[0] for members in case.groups(ranks)]
    steps = [step for call in calls for step in call.steps]
    fixed = frozenset(
        (name, step.on(0).values[name])
        for step in steps
        for name in step.operator.fixed_per_communicator
    )
    window = None
    if case.edge == LEAST_WINDOW:
        needs = (s.on(rank).window_bytes(device, soc) for s in steps for rank in s.distinct_ranks)
        window = max(1, -(-max(needs) // 2**20))
    owner = case if case.sequence == "wrapping" else None
    return Conditions(case.cores or options.cores, window, fixed, owner)


def other_cores(case: Case, options: RunOptions) -> str | None:
    """The reason to skip a case that is for another core count than the user fixed."""
    if case.cores and options.cores not in (None, case.cores):
        return f"the case is for {case.cores} cores, but --cores is {options.cores}"
    return None


class Surroundings:
    """The chip, window size and communicators that the next case finds."""

    def __init__(self, subject: Subject, options: RunOptions) -> None:
        self._subject, self._options = subject, options
        self._now = Conditions(options.cores)
        self._unused = True
        self._run_window = os.environ.get(VARIABLE)

    def provide(self, wanted: Conditions) -> None:
        """Collective. The callers must connect afterwards."""
        now, unused = self._now, self._unused
        self._now, self._unused = wanted, False
        if wanted.cores != now.cores:
            self._use_cores(wanted.cores)
        if wanted.window_mebibytes != now.window_mebibytes:
            window = wanted.window_mebibytes or self._run_window
            os.environ.pop(VARIABLE, None)
            os.environ.update({VARIABLE: str(window)} if window else {})
        elif unused or (wanted == now and not wanted.owner):
            return
        self._disconnect()

    def _use_cores(self, cores: int | None) -> None:
        options = self._options
        if self._subject.device:
            self._subject.device.use_cores(cores)
            return
        from comm_ops.pytorch import api

        debug = options.debug or under_debugger()
        api.use_kernel("sim", soc=options.soc, cores=cores, vendor=options.vendor_name, debug=debug)

    def _disconnect(self) -> None:
        for caller in self._subject.callers():
            if isinstance(caller, DeviceCaller):
                caller.disconnect()
            elif caller.kernel and self._options.device != "npu":
                from comm_ops.pytorch.connection import CONNECTIONS

                while CONNECTIONS:
                    CONNECTIONS.popitem()[1].close()
