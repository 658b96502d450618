"""A job's task: the benchmark of each built-in operator, which checks every contender's result."""

import itertools

from comm_ops.bench.placements import PAGE
from comm_ops.bench.points import Point, chosen_choices
from comm_ops.bench.preparation import load_contender
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sweep import Sweep
from comm_ops.declaration import list_operators

SHAPES = {3: (6, 5, 8), 4: (5, 24, 3, 6)}
OFFSETS = {"0,72/24,1088": ((0, 72), (24, 1088)), "64/0": ((64,), (0,))}


def require_placed(workload, group):
    """Each contender is bound to these tensors. Of a chain, this sees the first step."""
    inputs, outputs = OFFSETS[workload.pages.placement]
    for tensors, offsets in (
        (workload.inputs, inputs),
        (workload.inputs_for_peers(), inputs),
        (workload.outputs, outputs),
    ):
        present = [each for each in tensors if each is not None]
        for tensor, offset in zip(present, itertools.cycle(offsets)):
            assert not tensor.numel() or tensor.data_ptr() % PAGE == offset
    return {}


def check_every_contender(options, group, progress):
    placements = tuple(OFFSETS)
    settings = BenchSettings(iters=1, warmup_iters=0, agg_iters=2, pin=False, placements=placements)
    for operator in (each for each in list_operators() if each.builtin and each.has_cpu_kernel):
        loaded = load_contender(operator, options, group, progress)
        sweep = Sweep(loaded, options, settings, group, progress)
        shape, (usual, *others) = SHAPES[len(operator.sample)], chosen_choices(operator, ())
        points = [Point(shape, dtype, usual) for dtype in operator.dtypes[-2:]]
        for point in points + [Point(shape, "bfloat16", choices) for choices in others]:
            timings = sweep.measure(point, require_placed)[0].timings
            wrong = {name: timings[name].wrong for name in ("fused", "ordinary", "gloo", "mpi")}
            assert set(wrong.values()) == {0}, sweep.complaints
