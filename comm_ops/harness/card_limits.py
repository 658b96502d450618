"""The cases that cannot run on these very cards: by their hosts, or by the installed CANN.

Such a case skips with the reason. If that leaves nothing to run, the run is refused.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.selection import runs_kernel, skip_reason
from comm_ops.control.group import Group
from comm_ops.control.network import host_identity
from comm_ops.declaration import Operator
from comm_ops.declaration.builtin_gaps import Release
from comm_ops.declaration.chains import steps_of
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.packaging.builtin_release import builtin_release
from comm_ops.packaging.provider import Provider


def on_these_hosts(
    operator: Operator, cases: list[Case], options: RunOptions, group: Group
) -> list[Case]:
    """Collective."""
    if options.device != "npu":
        return cases
    steps = [s for s in steps_of(operator) if runs_kernel(s, operator, options.impl, "npu")]
    hosts = group.all_gather(host_identity())

    def why(case: Case) -> str | None:
        for members in case.groups(group.size):
            count = len({hosts[rank] for rank in members})
            for step in steps:
                if reason := step.excludes_hosts("npu", options.soc, len(members), count):
                    return reason
        return None

    return _excused(operator, cases, options, group, why)


def with_these_builtins(
    operator: Operator,
    cases: list[Case],
    options: RunOptions,
    group: Group,
    providers: Sequence[Provider],
) -> list[Case]:
    """Collective. Where hosts differ, the oldest release decides."""
    if options.device != "npu":
        return cases
    own = [each.operator.name for each in providers if each.origin == "builtin"]
    everyone = group.all_gather([own, builtin_release()])
    built_in = {name for names, _ in everyone for name in names}
    release = min(((each[0], each[1]) for _, each in everyone if each), default=None)

    def why(case: Case) -> str | None:
        return gap_in(operator, case, built_in, options.soc, release, group.size)

    return _excused(operator, cases, options, group, why)


def gap_in(
    operator: Operator,
    case: Case,
    built_in: Collection[str],
    soc: str | None,
    release: Release | None,
    ranks: int,
) -> str | None:
    """Why the case fails with CANN's own build of the steps named in `built_in`."""
    for place, step in enumerate(steps_of(operator)):
        gaps = step.builtin_gaps if step.name in built_in else ()
        for gap in (each for each in gaps if each.is_open(soc, release)):
            if step is operator and case.invalid and gap.misses(case.invalid):
                return f"{gap.subject} {gap.outcome}"
            if gap.limits is None:
                continue
            for members in case.groups(ranks):
                call = calls_of(operator, case, members, "npu", soc)[0].steps[place]
                for rank in call.distinct_ranks:
                    if reason := call.on(rank).breaks(gap.limits):
                        return f"for {gap.subject}, {reason}"
    return None


def _excused(
    operator: Operator,
    cases: list[Case],
    options: RunOptions,
    group: Group,
    why: Callable[[Case], str | None],
) -> list[Case]:
    place = (options.impl, options.device, options.soc, group.size)
    reasons = {c.id: why(c) for c in cases if skip_reason(operator, c, *place) is None}
    if reasons and all(reasons.values()):
        raise UsageError(f"no case can run here: {next(iter(reasons.values()))}")
    return [dataclasses.replace(case, excuse=reasons.get(case.id) or case.excuse) for case in cases]
