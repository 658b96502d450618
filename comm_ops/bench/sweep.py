"""One rank's part in a benchmark: set up, then time and check each size."""

import dataclasses
from collections.abc import Callable
from functools import partial

import torch

from comm_ops.bench import contenders
from comm_ops.bench.chain import Chain, Contender
from comm_ops.bench.machine import describe_machine
from comm_ops.bench.pinning import pin_ranks
from comm_ops.bench.points import Point, case_of
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, BenchResult, Row
from comm_ops.bench.settings import ALONE, BenchSettings
from comm_ops.bench.timing import Run, Timer
from comm_ops.bench.traffic import message_elements, traffic_of
from comm_ops.bench.workload import Workload
from comm_ops.cases.calls import Call, calls_of
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.options import RunOptions

MoreContenders = Callable[[Workload, Group], dict[str, Run]]


class Sweep:
    def __init__(
        self,
        loaded: Loaded,
        options: RunOptions,
        settings: BenchSettings,
        group: Group,
        progress: Progress,
    ) -> None:
        self._loaded, self._options, self._settings = loaded, options, settings
        self._group, self._progress = group, progress
        operator, device = loaded.operator, options.device
        self._with_mpi = group.engine == "mpi" and device == "cpu"
        torch.set_num_threads(settings.threads)
        synchronize = torch.get_device_module(device).synchronize if device == "npu" else None
        self._timer = Timer(
            group, settings, synchronize, lambda name: progress.step(f"timing {name}")
        )
        reduces = operator.collective in ("all_reduce", "reduce_scatter")
        self.result = BenchResult(
            op=operator.name,
            impl=options.impl,
            device=device,
            world_size=group.size,
            threads=settings.threads,
            pinned=settings.pin and pin_ranks(group, settings.threads),
            redop="sum" if reduces else "none",
            machine={**describe_machine(with_mpi=self._with_mpi), "kernel": loaded.origin},
        )
        self.complaints: list[str] = []
        """What was wrong, for each contender and size that was."""

    def measure(self, point: Point, more: MoreContenders | None = None) -> list[Row]:
        """One row, or for a chain one for each part that is timed.

        A contender of `more` is not checked if its name starts with that of COMPUTE.
        """
        operator, options, group = self._loaded.operator, self._options, self._group
        self._progress.step("making inputs", str(point))
        case = case_of(operator, point)
        call = calls_of(operator, case, group.members, options.device, options.soc)[0]
        entrants = self._contenders(call, more)
        elements = [group.all_gather(message_elements(step, group.rank)) for step in call.steps]
        by_part = {
            timed: self._timer.time(
                {
                    name: each.runs[-1] if timed == ALONE else each.whole
                    for name, each in entrants.items()
                }
            )
            for timed in self._settings.timed_parts(bool(operator.after))
        }
        wrong = {
            name: self._count_wrong(name, each, point)
            for name, each in entrants.items()
            if self._settings.check and not name.startswith(COMPUTE)
        }
        rows = []
        for timed, timings in by_part.items():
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
                timings={
                    name: dataclasses.replace(timing, wrong=wrong.get(name))
                    for name, timing in timings.items()
                },
                choices=point.choices,
                timed=timed,
            )
            rows.append(row)
        self.result.rows.extend(rows)
        return rows

    def _contenders(self, call: Call, more: MoreContenders | None) -> dict[str, Contender]:
        loaded, group = self._loaded, self._group
        tick = partial(self._progress.step, "checking")
        make = partial(Workload, rank=group.rank, device=loaded.torch_device, tick=tick, shared={})
        first = Chain([make(step) for step in call.steps])

        def another() -> Chain:
            """Hand-over data suits only the form that made it, so the forms share none."""
            return Chain([make(step) for step in call.steps]) if len(call.steps) > 1 else first

        found = first.contenders(partial(contenders.fused, loaded, self._options.impl))
        in_steps = partial(contenders.unfused_in_steps, loaded, self._with_mpi)
        as_function = partial(contenders.unfused_as_function, loaded)
        found |= another().contenders(in_steps) or another().contenders(as_function)
        if more:
            found |= another().contenders(lambda _, workload: more(workload, group))
        return found

    def _count_wrong(self, name: str, contender: Contender, point: Point) -> int:
        found = []
        for _ in range(self._settings.check):
            self._progress.step(f"checking {name}")
            mismatches = contender.chain.check(contender.runs, self._group)
            found += [(each.output, each.count, each.diagnosis) for each in mismatches]
        by_rank = self._group.all_gather(found)
        self.complaints += [
            f"{name} is wrong at {point}: "
            f"{count} element(s) of {output} on rank {rank}: {diagnosis}"
            for rank, mismatches in enumerate(by_rank)
            for output, count, diagnosis in mismatches[:1]
        ][:1]
        return sum(count for mismatches in by_rank for _, count, _ in mismatches)
