"""A job's task: the benchmark of each matmul operator, which checks every contender's result."""

from comm_ops.bench.preparation import load_contender
from comm_ops.bench.settings import BenchSettings
from comm_ops.bench.sweep import Sweep
from comm_ops.declaration import list_operators


def check_every_contender(options, group, progress):
    settings = BenchSettings(iters=1, warmup_iters=0, agg_iters=2, pin=False)
    for operator in (each for each in list_operators() if each.builtin and each.has_cpu_kernel):
        loaded = load_contender(operator, options, group, progress)
        sweep = Sweep(loaded, options, settings, group, progress)
        for dtype in ("bfloat16", "float32"):
            timings = sweep.measure((6, 5, 8), dtype).timings
            wrong = {name: timings[name].wrong for name in ("fused", "ordinary", "gloo", "mpi")}
            assert set(wrong.values()) == {0}, sweep.complaints
