"""The ways to compute one workload, each as a call with no arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from comm_ops.bench import collectives
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY
from comm_ops.bench.steps import Steps
from comm_ops.bench.timing import Run
from comm_ops.bench.workload import Workload
from comm_ops.declaration.catalog import companion_file, load_function, load_unfused
from comm_ops.pytorch import api


def fused_contenders(workload: Workload, loaded: Loaded, impl: str) -> dict[str, Run]:
    name, inputs = workload.call.operator.name, workload.inputs
    keywords = {**workload.call.attributes, "group": loaded.torch_group}
    if loaded.function:
        return {FUSED: partial(loaded.function, *inputs, **keywords)}
    keywords["out"] = workload.outputs
    ordinary = partial(api.function_of(name), *inputs, **keywords)
    if impl == "torch":
        return {FUSED: ordinary}
    first = inputs[0]
    if first is not None and first.is_cpu:
        # The input that travels. The others stay in the memory that every contender uses.
        inputs = [api.empty(first.shape, first.dtype).copy_(first), *inputs[1:]]
    return {FUSED: api.plan(name, *inputs, **keywords), ORDINARY: ordinary}


def unfused_contenders(workload: Workload, loaded: Loaded, *, with_mpi: bool) -> dict[str, Run]:
    operator, attributes = workload.call.operator, workload.call.attributes
    backend, torch_group = (
        "gloo" if loaded.torch_device.type == "cpu" else "hccl",
        loaded.torch_group,
    )
    steps = steps_of(workload)
    if steps is None or operator.collective is None:
        if companion_file(operator, "unfused.py") is None:
            return {}
        run = partial(load_unfused(operator), *workload.inputs, group=torch_group, **attributes)
        return {backend if operator.communicates else COMPUTE: run}
    exchanges = {backend: collectives.by_torch(operator.collective, steps, torch_group)}
    if with_mpi:
        exchanges["mpi"] = collectives.by_mpi(operator.collective, steps)
    runs = {name: round_collective(steps, exchange) for name, exchange in exchanges.items()}
    return {**runs, COMPUTE: round_collective(steps, None)}


def steps_of(workload: Workload) -> Steps | None:
    call = workload.call
    path = companion_file(call.operator, "steps.py")
    if path is None:
        return None
    tensors = (*workload.inputs, *workload.outputs)
    return load_function(path, "steps")(*tensors, ranks=len(call.members), **call.attributes)


def round_collective(steps: Steps, exchange: Callable[[], Any] | None) -> Run:
    parts = [part for part in (steps.before, exchange, steps.after) if part]

    def run() -> None:
        for part in parts:
            part()

    return run
