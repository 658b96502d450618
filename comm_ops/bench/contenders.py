"""The ways to compute one workload, each as a call with no arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from comm_ops.bench import collectives
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY
from comm_ops.bench.steps import Steps
from comm_ops.bench.timing import Run
from comm_ops.bench.workload import Workload
from comm_ops.cases.calls import Call
from comm_ops.declaration.catalog import companion_file, load_function, load_unfused
from comm_ops.declaration.functions import parameter_names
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
    if not steps or operator.collective is None:
        if companion_file(operator, "unfused.py") is None:
            return {}
        run = partial(load_unfused(operator), *workload.inputs, group=torch_group, **attributes)
        return {backend if operator.communicates else COMPUTE: run}
    exchanges = {backend: partial(collectives.by_torch, operator.collective, group=torch_group)}
    if with_mpi:
        exchanges["mpi"] = partial(collectives.by_mpi, operator.collective)
    runs = {name: round_collectives(steps, exchange) for name, exchange in exchanges.items()}
    return {**runs, COMPUTE: round_collectives(steps, None)}


def steps_of(workload: Workload) -> list[Steps]:
    tensors = (*workload.inputs, *workload.outputs)
    return steps_on(tensors, workload.call, workload.rank)


def steps_on(tensors: Sequence[Any], call: Call, rank: int) -> list[Steps]:
    """Empty if the operator has no steps.py, or one that does not cover this call."""
    path = companion_file(call.operator, "steps.py")
    if path is None:
        return []
    function = load_function(path, "steps")
    keywords = {"ranks": len(call.members), **call.on(rank).attributes}
    if "rank" in parameter_names(function):
        keywords["rank"] = rank
    steps = function(*tensors, **keywords)
    return [steps] if isinstance(steps, Steps) else list(steps or ())


def round_collectives(steps: Sequence[Steps], exchange: Callable[[Steps], Run] | None) -> Run:
    """`exchange` binds a collective to its tensors. With none, this is the compute alone."""
    every = ((each.before, exchange(each) if exchange else None, each.after) for each in steps)
    return in_turn([part for parts in every for part in parts if part])


def in_turn(parts: Sequence[Run]) -> Run:
    def run() -> None:
        for part in parts:
            part()

    return run
