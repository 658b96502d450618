"""One rank's part in a benchmark: set up, then time and check each size."""

import dataclasses
from collections.abc import Callable
from functools import partial

import torch

from comm_ops.bench.contenders import fused_contenders, unfused_contenders
from comm_ops.bench.machine import describe_machine
from comm_ops.bench.pinning import pin_ranks
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, BenchResult, Row
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sizes import bus_factor, case_of, message_elements
from comm_ops.bench.timing import Run, Timer
from comm_ops.bench.workload import Workload
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.shapes import Shape, format_shape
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

    def measure(self, shape: Shape, dtype: str, more: MoreContenders | None = None) -> Row:
        operator, ranks = self._loaded.operator, self._group.size
        self._progress.step("making inputs", f"{format_shape(shape)} {dtype}")
        workload = self._workload(case_of(operator, shape, dtype))
        runs = fused_contenders(workload, self._loaded, self._options.impl)
        runs |= unfused_contenders(workload, self._loaded, with_mpi=self._with_mpi)
        runs |= more(workload, self._group) if more else {}
        timings = self._timer.time(runs)
        for name, run in runs.items():
            if self._settings.check and name != COMPUTE:
                wrong = self._count_wrong(name, run, workload)
                timings[name] = dataclasses.replace(timings[name], wrong=wrong)
        count = message_elements(operator, shape, ranks)
        size = count * DTYPES[dtype].itemsize
        algbw = size / timings[FUSED].time / 1e3
        busbw = algbw * bus_factor(operator, ranks)
        row = Row(
            shape=shape,
            dtype=dtype,
            size=size,
            count=count,
            algbw=algbw,
            busbw=busbw,
            timings=timings,
        )
        self.result.rows.append(row)
        return row

    def _workload(self, case: Case) -> Workload:
        operator, options = self._loaded.operator, self._options
        call = calls_of(operator, case, self._group.members, options.device, options.soc)[0]
        tick = partial(self._progress.step, "checking")
        return Workload(call, self._group.rank, self._loaded.torch_device, tick)

    def _count_wrong(self, name: str, run: Run, workload: Workload) -> int:
        found = []
        for _ in range(self._settings.check):
            self._progress.step(f"checking {name}")
            found += [(each.output, each.count, each.diagnosis) for each in workload.check(run)]
        by_rank = self._group.all_gather(found)
        case = workload.call.case
        self.complaints += [
            f"{name} is wrong at {format_shape(case.shape)} {case.dtype}: "
            f"{count} element(s) of {output} on rank {rank}: {diagnosis}"
            for rank, mismatches in enumerate(by_rank)
            for output, count, diagnosis in mismatches[:1]
        ][:1]
        return sum(count for mismatches in by_rank for _, count, _ in mismatches)
