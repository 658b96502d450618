"""The contenders that all_gather_add's goals add to those of `comm-ops bench`."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

from comm_ops.bench.timing import Run, RunWithin
from comm_ops.bench.workload import Workload
from comm_ops.control.group import Group
from comm_ops.devices import TensorArgument, passes
from comm_ops.pytorch import api
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.kernels import choice, library_for

OPERATOR = "all_gather_add"
BOTH_STAGES, NO_PEER = "two-stage", "no-peer"


def more_contenders(alone: Group, workload: Workload, group: Group) -> dict[str, Run]:
    """The loop with no peer runs with each variant too, so a bad choice cannot hide in both."""
    loop = without_peer(workload, group, alone)
    forced = {
        f"{NO_PEER}:{name}": RunWithin(functools.partial(_forced, name), loop)
        for name in passes.variants()
    }
    return {BOTH_STAGES: both_stages(workload, group), NO_PEER: loop, **forced}


@contextlib.contextmanager
def _forced(variant: str) -> Iterator[None]:
    passes.force_variant(variant)
    try:
        yield
    finally:
        passes.force_variant(None)


def both_stages(workload: Workload, group: Group) -> Run:
    """aclnnAllGatherAddGetWorkspaceSize, then aclnnAllGatherAdd, with `a` in device memory."""
    operator = workload.call.operator
    library = library_for(operator, "cpu", choice())
    connection = connection_of(group.torch_group("gloo"))
    tensors = [
        each for each in (*workload.inputs_for_peers(), *workload.outputs) if each is not None
    ]
    described = {
        each.name: TensorArgument(tensor.data_ptr(), tuple(tensor.shape), "float16")
        for each, tensor in zip(operator.tensors, tensors, strict=True)
    }
    arguments = library.arguments(described, connection.communicator())
    size, executor = ctypes.c_uint64(), ctypes.c_void_p()
    stream = ctypes.c_void_p(connection.device("cpu").stream)
    # Converted once, as a C caller would have them.
    typed = zip(library.first.argtypes, arguments.values, strict=False)
    values = [*(kind(value) for kind, value in typed), ctypes.byref(size), ctypes.byref(executor)]
    first, second = (
        type(stage)(ctypes.cast(stage, ctypes.c_void_p).value)
        for stage in (library.first, library.second)
    )

    def run(_kept_alive: object = (tensors, arguments)) -> None:
        if first(*values) or second(None, size, executor, stream):
            raise RuntimeError(library.acl.recent_error())

    return run


def without_peer(workload: Workload, group: Group, alone: Group) -> Run:
    """The same loop over as many bytes: each rank alone, with all the ranks' `a` as its own."""
    a, b = workload.given.values()
    _, whole = api.function_of(OPERATOR)(a, b, group.torch_group("gloo"), out=workload.outputs)
    whole = workload.pages.copy_of(NO_PEER, whole, ("input", 0), api.empty)
    return api.plan(OPERATOR, whole, b, group=alone.torch_group("gloo"), out=workload.outputs)
