"""The job's task for `comm-ops bench`. Rank 0 prints and writes the results."""

import dataclasses
import itertools

from comm_ops import records
from comm_ops.bench import table
from comm_ops.bench.baseline import (
    comparison_notes,
    regressions,
    require_a_common_placement,
    require_comparable,
)
from comm_ops.bench.limits import require_timeable
from comm_ops.bench.placements import chosen_placements
from comm_ops.bench.plot import require_plottable, save_plot
from comm_ops.bench.points import Point, case_of
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.results import BenchResult, load_result, save_result
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sizes import chosen_points
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.skipping import skip_reason
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator, find_operator
from comm_ops.devices import choose_device, choose_soc
from comm_ops.errors import EXIT_PASS, EXIT_WRONG, UsageError
from comm_ops.files import require_writable
from comm_ops.harness.capacity import require_host_memory
from comm_ops.harness.window_size import provide_window
from comm_ops.options import RunOptions

_NO_TIMING = "the simulator's times are not the chip's"


def check_request(options: RunOptions, settings: BenchSettings, ranks: int) -> None:
    """All that can be refused without ranks or a device."""
    if options.device == "sim":
        raise UsageError(f"{_NO_TIMING}: use --device cpu or npu")
    if options.impl == "unfused":
        raise UsageError("every benchmark times the unfused form beside --impl: leave it out")
    operator = find_operator(options.op, options.project)
    require_timeable(operator, settings)
    for point in chosen_points(operator, settings, ranks):
        case_of(operator, point)
    for option, path in (("--json", settings.json), ("--plot", settings.plot)):
        if path is not None:
            require_writable(path, option)
    if settings.plot is not None:
        require_plottable(settings.plot)
    placements = chosen_placements(settings.placements, "npu" if options.device == "npu" else "cpu")
    if settings.baseline is not None and (old := load_result(settings.baseline)).rows:
        require_a_common_placement(old, placements, settings.baseline)


def bench_rank(options: RunOptions, group: Group, progress: Progress) -> int:
    settings = records.from_json(BenchSettings, options.extra)
    leads = group.rank == 0
    if leads:
        check_request(options, settings, group.size)
    group.barrier()
    operator = find_operator(options.op, options.project)
    with progress.unhurried("looking for the device"):
        options = _with_device(operator, options)
    with progress.unhurried("making inputs"):
        points, skipped = _supported_points(operator, settings, options, group.size)
    cases = [case_of(operator, point) for point in points]
    require_host_memory(operator, cases, options.device, group)
    if options.device == "npu":
        _require_one_communicator(operator, cases, options, group)
    window_notes = provide_window(operator, cases, options, group.size)
    loaded = load_contender(operator, options, group, progress)
    notes_by_rank = group.all_gather([*loaded.notes, *window_notes])
    notes = list(dict.fromkeys(note for each in notes_by_rank for note in each))
    if leads:
        for note in notes:
            print(f"# {note}", flush=True)

    # Only now may torch be imported.
    from comm_ops.bench.sweep import Sweep

    sweep = Sweep(loaded, options, settings, group, progress)
    result = sweep.result
    result.notes.extend(notes)
    old = load_result(settings.baseline) if leads and settings.baseline else None
    if old and settings.baseline:
        planned = itertools.product(points, settings.timed_parts(bool(operator.after)))
        require_comparable(old, result, planned, settings.baseline)
    for point in points:
        printed = len(result.rows)
        sweep.measure(point)
        for index in range(printed, len(result.rows)) if leads else ():
            print(*table.lines_of(result, index), sep="\n", flush=True)
    status = EXIT_PASS
    if leads:
        with progress.unhurried("writing the results"):
            status = _conclude(result, old, settings, [*skipped, *sweep.complaints])
    return group.all_gather(status)[0]


def _with_device(operator: Operator, options: RunOptions) -> RunOptions:
    """As for `run`, except that `auto` never means the simulator."""
    device = choose_device(operator, options)
    if device == "sim":
        if not operator.has_cpu_kernel and not options.vendor_name:
            raise UsageError(f"{operator.name} has no CPU kernel, and {_NO_TIMING}")
        device = choose_device(operator, dataclasses.replace(options, device="cpu"))
    return dataclasses.replace(options, device=device, soc=choose_soc(device, options))


def _supported_points(
    operator: Operator, settings: BenchSettings, options: RunOptions, ranks: int
) -> tuple[list[Point], list[str]]:
    """Those to time, and why each of the others is skipped."""
    points, skipped = [], []
    for point in chosen_points(operator, settings, ranks):
        case = case_of(operator, point)
        if reason := skip_reason(operator, case, options.impl, options.device, options.soc, ranks):
            skipped.append(f"skipped {point}: {reason}")
        else:
            points.append(point)
    if not points:
        raise UsageError(f"there is nothing to time on {options.device}; {skipped[0]}")
    return points, skipped


def _require_one_communicator(
    operator: Operator, cases: list[Case], options: RunOptions, group: Group
) -> None:
    """A card's kernel may hang if what decides its window's layout changes between calls."""
    calls = [calls_of(operator, case, group.members, "npu", options.soc)[0] for case in cases]
    for steps in zip(*(call.steps for call in calls), strict=True):
        for name in steps[0].operator.fixed_per_communicator:
            if len({step.on(0).values[name] for step in steps}) > 1:
                raise UsageError(
                    f"{name} must not change on a communicator, and a benchmark has only one: "
                    "time each of its values in a run of its own"
                )


def _conclude(
    result: BenchResult, old: BenchResult | None, settings: BenchSettings, notes: list[str]
) -> int:
    slower = regressions(old, result, settings.noise) if old else []
    if old:
        notes = [*notes, *comparison_notes(old, result)]
        notes += [f"REGRESSION at {each}" for each in slower] or ["no regression"]
    print(*table.footer(result), *(f"# {note}" for note in notes), sep="\n", flush=True)
    if settings.json:
        save_result(result, settings.json)
    if settings.plot:
        save_plot(result, settings.plot)
    return EXIT_WRONG if result.wrong or slower else EXIT_PASS
