"""The task of `comm-ops run`: what each rank of a job does."""

import dataclasses
from collections.abc import Callable

from comm_ops.cases.case import Case
from comm_ops.cases.custom import validate_case
from comm_ops.cases.selection import select_cases
from comm_ops.checking.standards import Standard
from comm_ops.control.group import Group
from comm_ops.control.progress import PeerError, Progress
from comm_ops.declaration import Operator, find_operator
from comm_ops.declaration.chains import steps_of
from comm_ops.devices import choose_device, choose_soc
from comm_ops.findings.judge import Judge, entries_for
from comm_ops.harness.card_limits import on_these_hosts, with_these_builtins
from comm_ops.harness.card_warnings import card_warnings
from comm_ops.harness.notes import run_notes
from comm_ops.harness.planning import Planner
from comm_ops.harness.session import Session
from comm_ops.harness.subject import find_earlier_kernels, find_kernel, load_subject
from comm_ops.harness.window_size import provide_window
from comm_ops.options import BUILTIN_IMPLS, RunOptions
from comm_ops.reports.wording import name_ranks
from comm_ops.results import RunPlan


def run_rank(options: RunOptions, group: Group, progress: Progress) -> None:
    def choose(operator: Operator, settled: RunOptions) -> list[Case]:
        return select_cases(operator, settled, settled.device, group.size)

    _run(choose, options, group, progress)


def run_cases(cases: list[Case], options: RunOptions, group: Group, progress: Progress) -> None:
    """Run these cases in place of those that `options` select."""
    _run(lambda *_: cases, options, group, progress)


def _run(
    choose: Callable[[Operator, RunOptions], list[Case]],
    asked: RunOptions,
    group: Group,
    progress: Progress,
) -> None:
    operator = find_operator(asked.op, asked.project)
    standard = Standard.from_options(asked)
    with progress.unhurried("looking for the device"):
        device = choose_device(operator, asked)
        options = dataclasses.replace(asked, device=device, soc=choose_soc(device, asked))

    # Whatever can be refused is refused before the build, which may take a while.
    cases = choose(operator, options)
    for case in cases:
        validate_case(operator, case)
    notes = run_notes(operator, options, standard)
    entries = entries_for(operator, options)
    _require_same_options(options, group)
    planner = Planner(operator, options, group)
    notes += planner.notes()
    cases = planner.within_host(on_these_hosts(operator, cases, options, group))
    with progress.unhurried("making inputs"):
        cases = planner.with_fingerprints(cases)

    with progress.unhurried("building"):
        # With no --soc, a simulator package decides the chip.
        open_chip = device == "sim" and asked.soc is None
        wanted = dataclasses.replace(options, soc=None) if open_chip else options
        provider = find_kernel(operator, wanted, device)
    if open_chip and provider and provider.socs and options.soc not in provider.socs:
        options = dataclasses.replace(options, soc=provider.socs[0])
        planner = Planner(operator, options, group)
        cases = planner.with_fingerprints(planner.within_host(choose(operator, options)))
    with progress.unhurried("building"):
        earlier = find_earlier_kernels(operator, options)
    providers = [each for each in (*earlier.values(), provider) if each]
    cases = with_these_builtins(operator, cases, options, group, providers)
    notes += provide_window(operator, planner.runnable(cases), options, group.size)
    notes += card_warnings(operator, planner.runnable(cases), options, group.size)
    subject = load_subject(operator, provider, options, group, progress, earlier)
    if subject.device and device == "npu":
        cases = planner.within_card(cases, subject.device.free_memory())

    judge = Judge(options, steps_of(operator), providers, group.size, entries)
    direct = operator.direct if device == "sim" else None
    progress.announce(
        RunPlan(
            op=operator.name,
            aclnn_name=" or ".join(direct.names) if direct else operator.aclnn_name,
            impl=options.impl,
            device=device,
            case_ids=[case.id for case in cases],
            soc=options.soc,
            transport=subject.transport,
            provider=subject.provider,
            notes=[*subject.notes, *notes],
            cases=[case.to_json() for case in cases],
            findings_file=judge.file,
            entries=judge.entry_states([case.id for case in cases]),
        )
    )
    session = Session(operator, subject, options, group, progress, judge)
    for case in cases:
        progress.finished(case.id, session.run(case))
    if subject.device:
        progress.step("closing the device")
        subject.close()


def _require_same_options(options: RunOptions, group: Group) -> None:
    """Before connecting, which each kind of `--impl` does its own way. Rank 0 wins a tie."""
    mine = {
        # A file may lie elsewhere on another host.
        "--impl": options.impl if options.impl in BUILTIN_IMPLS else "FILE.py:FUNC",
        "--seed": options.seed,
        "--repeat": options.repeat,
        "--schedules": options.schedules,
        "--cores": options.cores,
        "--asan": options.asan,
        "--large": options.large,
        "--wrap-counters": options.wrap_counters,
    }
    everyone = group.all_gather(mine)
    for flag in mine:
        values = [theirs[flag] for theirs in everyone]
        usual = max(values, key=values.count)
        if odd := [rank for rank, value in enumerate(values) if value != usual]:
            culprits = [group.members[rank] for rank in odd]
            raise PeerError(
                f"the ranks disagree about {flag}: {name_ranks(culprits)} would run with "
                f"{values[odd[0]]}, the others with {usual}. "
                "Start every rank with the same options.",
                culprits,
            )
