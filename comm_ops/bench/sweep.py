"""One rank's part in a benchmark: set up, then time and check each size."""

import dataclasses
import functools
from collections.abc import Callable, Container
from functools import partial

import torch

from comm_ops.bench import contenders
from comm_ops.bench.chain import Bind, Chain, Contender
from comm_ops.bench.machine import describe_machine
from comm_ops.bench.pages import Pages
from comm_ops.bench.pinning import pin_ranks
from comm_ops.bench.placements import chosen_placements
from comm_ops.bench.points import Point, case_of
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, BenchResult, Row, at_median_placements
from comm_ops.bench.settings import ALONE, BenchSettings
from comm_ops.bench.timing import Run, Timer
from comm_ops.bench.traffic import message_elements, traffic_of
from comm_ops.bench.workload import Step, Workload
from comm_ops.cases.calls import Call, calls_of
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration.chains import steps_of
from comm_ops.options import RunOptions

MoreContenders = Callable[[Workload, Group], dict[str, Run]]
"""Called at each placement."""
Entrants = dict[str, dict[str, Contender]]
"""By placement, and then by name."""


class Sweep:
    def __init__(
        self,
        loaded: Loaded,
        options: RunOptions,
        settings: BenchSettings,
        group: Group,
        progress: Progress,
        effort: float = 1,
    ) -> None:
        self._loaded, self._options, self._settings = loaded, options, settings
        self._group, self._progress = group, progress
        operator, device = loaded.operator, options.device
        self._with_mpi = group.engine == "mpi" and device == "cpu"
        self.placements = chosen_placements(settings.placements, device)
        torch.set_num_threads(settings.threads)
        synchronize = torch.get_device_module(device).synchronize if device == "npu" else None
        self._timer = Timer(
            group, settings, synchronize, lambda name: progress.step(f"timing {name}"), effort
        )
        reduces = operator.collective in ("all_reduce", "reduce_scatter")
        with_passes = device == "cpu" and len(loaded.functions) < len(steps_of(operator))
        machine = describe_machine(with_mpi=self._with_mpi, with_passes=with_passes)
        self.result = BenchResult(
            op=operator.name,
            impl=options.impl,
            device=device,
            world_size=group.size,
            threads=settings.threads,
            pinned=settings.pin and pin_ranks(group, settings.threads),
            redop="sum" if reduces else "none",
            machine={**machine, "kernel": loaded.origin},
        )
        self.complaints: list[str] = []
        """What was wrong, for each contender and size that was."""

    def measure(
        self, point: Point, more: MoreContenders | None = None, without: Container[str] = ()
    ) -> list[Row]:
        """One row, or for a chain one for each part that is timed.

        A contender of `more` is not checked if its name starts with that of COMPUTE.
        """
        operator, options, group = self._loaded.operator, self._options, self._group
        self._progress.step("making inputs", str(point))
        case = case_of(operator, point)
        call = calls_of(operator, case, group.members, options.device, options.soc)[0]
        pages = Pages(self._loaded.torch_device)
        entrants = {
            placement: {name: each for name, each in named.items() if name not in without}
            for placement, named in self._contenders(call, pages, more).items()
        }
        elements = [group.all_gather(message_elements(step, group.rank)) for step in call.steps]
        by_part = {
            timed: self._timer.time(
                {
                    placement: {
                        name: each.runs[-1] if timed == ALONE else each.whole
                        for name, each in named.items()
                    }
                    for placement, named in entrants.items()
                },
                pages.move_to,
            )
            for timed in self._settings.timed_parts(bool(operator.after))
        }
        wrong = {
            name: self._count_wrong(name, entrants, pages, point)
            for name in entrants[self.placements[0]]
            if self._settings.check and not name.startswith(COMPUTE)
        }
        rows = []
        for timed, unchecked in by_part.items():
            placed = {
                placement: {
                    name: dataclasses.replace(timing, wrong=wrong.get(name, {}).get(placement))
                    for name, timing in named.items()
                }
                for placement, named in unchecked.items()
            }
            timings = at_median_placements(placed)
            steps = slice(-1 if timed == ALONE else 0, None)
            traffic = traffic_of(call.steps[steps], elements[steps])
            nanoseconds = timings[FUSED].time * 1e3
            row = Row(
                shape=point.shape,
                dtype=point.dtype,
                size=traffic.size,
                count=traffic.count,
                algbw=traffic.size / nanoseconds,
                busbw=traffic.bus_bytes / nanoseconds,
                timings=timings,
                placements=placed,
                choices=point.choices,
                timed=timed,
            )
            rows.append(row)
        self.result.rows.extend(rows)
        return rows

    def _contenders(self, call: Call, pages: Pages, more: MoreContenders | None) -> Entrants:
        loaded, group = self._loaded, self._group
        tick = partial(self._progress.step, "checking")

        @functools.cache
        def steps_of_form(form: Bind | None) -> list[Step]:
            return [Step(step) for step in call.steps]

        def bound(form: Bind) -> dict[str, Contender]:
            """Hand-over data suits only the form that made it, so a chain's forms share none."""
            steps = steps_of_form(form if len(call.steps) > 1 else None)
            chain = Chain([Workload(step, group.rank, pages, tick) for step in steps])
            return chain.contenders(form)

        fused = partial(contenders.fused, loaded, self._options.impl)
        in_steps = partial(contenders.unfused_in_steps, loaded, self._with_mpi)
        as_function = partial(contenders.unfused_as_function, loaded)

        def others(_: Chain, workload: Workload) -> dict[str, Run]:
            return more(workload, group) if more else {}

        found = {}
        for placement in self.placements:
            pages.move_to(placement)
            found[placement] = bound(fused) | (bound(in_steps) or bound(as_function))
            found[placement] |= bound(others) if more else {}
        return found

    def _count_wrong(
        self, name: str, entrants: Entrants, pages: Pages, point: Point
    ) -> dict[str, int]:
        """At each placement."""
        counts, complaints = {}, []
        for placement, named in entrants.items():
            pages.move_to(placement)
            found = []
            for _ in range(self._settings.check):
                self._progress.step(f"checking {name}")
                mismatches = named[name].chain.check(named[name].runs, self._group)
                found += [(each.output, each.count, each.diagnosis) for each in mismatches]
            by_rank = self._group.all_gather(found)
            complaints += [
                f"{count} element(s) of {output} on rank {rank}: {diagnosis}"
                for rank, mismatches in enumerate(by_rank)
                for output, count, diagnosis in mismatches[:1]
            ]
            counts[placement] = sum(count for mismatches in by_rank for _, count, _ in mismatches)
        if complaints:
            where = " ".join(placement for placement, count in counts.items() if count)
            self.complaints.append(
                f"{name} is wrong at {point}: {complaints[0]} (page offsets: {where})"
            )
        return counts
