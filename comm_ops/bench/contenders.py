"""The ways to compute one step, each as a call with no arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from comm_ops.bench import collectives
from comm_ops.bench.chain import Chain
from comm_ops.bench.preparation import Loaded
from comm_ops.bench.results import COMPUTE, FUSED, ORDINARY
from comm_ops.bench.steps import Steps
from comm_ops.bench.timing import Run, in_turn
from comm_ops.bench.workload import Workload
from comm_ops.cases.calls import Call
from comm_ops.declaration.catalog import companion_file, load_function, load_unfused
from comm_ops.declaration.functions import parameter_names
from comm_ops.pytorch import api


def fused(loaded: Loaded, impl: str, chain: Chain, workload: Workload) -> dict[str, Run]:
    name = workload.call.operator.name
    keywords = {**workload.attributes, "group": loaded.torch_group}
    if function := loaded.functions.get(name):
        return {FUSED: chain.calling(function, workload, **keywords)}
    keywords["out"] = workload.outputs
    if loaded.functions:
        return {FUSED: chain.calling(api.function_of(name), workload, **keywords)}
    ordinary = partial(api.function_of(name), *workload.inputs, **keywords)
    if impl == "torch":
        return {FUSED: ordinary}
    return {FUSED: api.plan(name, *workload.inputs_for_peers(), **keywords), ORDINARY: ordinary}


def unfused_in_steps(
    loaded: Loaded, with_mpi: bool, chain: Chain, workload: Workload
) -> dict[str, Run]:
    kind = workload.call.operator.collective
    if kind is None or not (steps := steps_of(workload)):
        return {}
    exchanges = {_backend(loaded): partial(collectives.by_torch, kind, group=loaded.torch_group)}
    if with_mpi:
        exchanges["mpi"] = partial(collectives.by_mpi, kind)
    runs = {name: round_collectives(steps, exchange) for name, exchange in exchanges.items()}
    return {**runs, COMPUTE: round_collectives(steps, None)}


def unfused_as_function(loaded: Loaded, chain: Chain, workload: Workload) -> dict[str, Run]:
    operator = workload.call.operator
    if companion_file(operator, "unfused.py") is None:
        return {}
    keywords = {**workload.attributes, "group": loaded.torch_group}
    name = _backend(loaded) if loaded.operator.communicates else COMPUTE
    return {name: chain.calling(load_unfused(operator), workload, **keywords)}


def steps_of(workload: Workload) -> list[Steps]:
    return steps_on((*workload.inputs, *workload.outputs), workload.call, workload.rank)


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


def _backend(loaded: Loaded) -> str:
    return "gloo" if loaded.torch_device.type == "cpu" else "hccl"
