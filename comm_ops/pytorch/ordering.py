"""Checks that a compiled graph makes its calls in the order of the program.

Each traced call is given its place in its graph. One that runs out of turn shows that place to its
peers, which then disagree unless they are out of turn in the same way. All other calls show 0, so
compiled and eager ranks can mix, wherever they call from.

A call that records an identity backward shows one more bit. Its backward pass meets no peer, so
this is the only time at which ranks can notice that they disagree about it.
"""

import contextlib
import itertools
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._guards import CompileContext

from comm_ops.pytorch.connection import Connection
from comm_ops.pytorch.groups import PLACE_MARK, member_group
from comm_ops.pytorch.runtime_collectives import connected

NOWHERE = 0
IDENTITY_BACKWARD = 1 << 62
"""The runtime knows this bit of a place, and names it in its errors."""
_PLACES_IN_A_GRAPH = 1 << 24

# By tracer, and then by group and pass.
_last_places: "weakref.WeakKeyDictionary[Any, dict[Any, int]]" = weakref.WeakKeyDictionary()


def current_tracer() -> Any:
    mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    return None if mode is None else mode.tracer


@contextlib.contextmanager
def tracing_call(tracer: Any, group_name: str, bits: int = 0) -> Iterator[str]:
    """Around the tracing of a call on a group. Gives the group's name with the call's place."""
    places, nodes = _last_places.setdefault(tracer, {}), tracer.graph.nodes
    # A backward pass is traced with its forward pass, but runs as a graph of its own.
    key, start = (
        (member_group(group_name).group_name, torch._C._current_graph_task_id()),
        len(nodes),
    )
    # Not random, since torch's caches are keyed by the graph's text.
    graph = zlib.crc32(f"{CompileContext.current_compile_id()} {start}".encode())
    place = places.get(key, graph * _PLACES_IN_A_GRAPH) + 1
    with never_recomputed(tracer):
        yield f"{group_name}{PLACE_MARK}{place | bits}"
    if len(nodes) > start:
        places[key] = place


@contextlib.contextmanager
def never_recomputed(tracer: Any) -> Iterator[None]:
    """Takes what is traced meanwhile out of activation checkpointing, so its outputs are kept.

    A rank would repeat only the calls whose outputs its own backward pass needs, in its own order.
    """
    nodes = tracer.graph.nodes if tracer else ()
    start = len(nodes)
    yield
    for node in itertools.islice(reversed(nodes), len(nodes) - start):
        node.meta.pop("recompute", None)


@contextlib.contextmanager
def running_call(connection: Connection, place: int) -> Iterator[None]:
    shown = place & IDENTITY_BACKWARD
    graph, index = divmod(place - shown, _PLACES_IN_A_GRAPH)
    if index <= 1 or connection.last_places.get(graph) == index - 1:
        connection.last_places[graph] = index
    else:
        shown |= index
    if shown == NOWHERE:
        yield
        return
    communicator = connected(connection)
    try:
        communicator.notes.place = shown
        yield
    finally:
        communicator.notes.place = NOWHERE
