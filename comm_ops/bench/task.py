"""The job's task for `comm-ops bench`. Rank 0 prints and writes the results."""

import dataclasses

from comm_ops import records
from comm_ops.bench import table
from comm_ops.bench.baseline import comparison_notes, regressions, require_comparable
from comm_ops.bench.limits import require_timeable
from comm_ops.bench.plot import require_plottable, save_plot
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.results import BenchResult, load_result, save_result
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sizes import case_of, chosen_dtypes, chosen_shapes
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration import Operator, find_operator
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.devices import choose_device, choose_soc
from comm_ops.errors import EXIT_PASS, EXIT_WRONG, UsageError
from comm_ops.files import require_writable
from comm_ops.harness.capacity import require_host_memory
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
    _cases(operator, settings, ranks)
    for option, path in (("--json", settings.json), ("--plot", settings.plot)):
        if path is not None:
            require_writable(path, option)
    if settings.plot is not None:
        require_plottable(settings.plot)
    if settings.baseline is not None:
        load_result(settings.baseline)


def bench_rank(options: RunOptions, group: Group, progress: Progress) -> int:
    settings = records.from_json(BenchSettings, options.extra)
    leads = group.rank == 0
    if leads:
        check_request(options, settings, group.size)
    group.barrier()
    operator = find_operator(options.op, options.project)
    with progress.unhurried("looking for the device"):
        options = _with_device(operator, options)
    cases, skipped = _supported_cases(operator, settings, group.size, options.device, options.soc)
    require_host_memory(
        operator, [case_of(operator, *each) for each in cases], options.device, group
    )
    loaded = load_contender(operator, options, group, progress)
    notes_by_rank = group.all_gather(list(loaded.notes))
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
        require_comparable(old, result, cases, settings.baseline)
    for shape, dtype in cases:
        row = sweep.measure(shape, dtype)
        if leads:
            heading = table.heading(result, row) if len(result.rows) == 1 else []
            print(*heading, table.line(result, row), sep="\n", flush=True)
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


def _cases(operator: Operator, settings: BenchSettings, ranks: int) -> list[tuple[Shape, str]]:
    return [
        (shape, dtype)
        for dtype in chosen_dtypes(operator, settings)
        for shape in chosen_shapes(operator, settings, dtype, ranks)
    ]


def _supported_cases(
    operator: Operator, settings: BenchSettings, ranks: int, device: str, soc: str | None
) -> tuple[list[tuple[Shape, str]], list[str]]:
    """Those to time, and why each of the others is skipped."""
    cases, skipped = [], []
    for shape, dtype in _cases(operator, settings, ranks):
        if reason := operator.excludes(device, soc, dtype, operator.sizes_of(shape, ranks)):
            skipped.append(f"skipped {format_shape(shape)} {dtype}: {reason}")
        else:
            cases.append((shape, dtype))
    if not cases:
        raise UsageError(f"there is nothing to time on {device}; {skipped[0]}")
    return cases, skipped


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
