"""Seeded inputs. An element is a hash of its position, so any rank can make any part of any."""

import functools
import zlib
from collections.abc import Callable

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_of, rounding_count, term_count
from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import Call
from comm_ops.cases.pools import POOL_BITS, POOL_SIZE, Pool, Recipe, pool_of
from comm_ops.declaration import Input
from comm_ops.declaration.dtypes import numpy_dtype

DATA_VERSION = 1
"""Goes up whenever a case would get other data than before."""
CHUNK = 2**16


def make_input(
    call: Call, tensor: Input, rank: int, tick: Callable[[], None] = lambda: None
) -> np.ndarray:
    """The whole input of one member."""
    source, spec = _source(call, tensor, rank), call.on(rank).tensors[tensor.name]
    pool = source.pool.stored.astype(numpy_dtype(spec.dtype), copy=False)
    values = np.empty(spec.elements, pool.dtype)
    kind = np.uint32 if values.size < 2**32 else np.uint64
    for start in range(0, values.size, CHUNK):
        tick()
        part = values[start : start + CHUNK]
        picks = source.picks(np.arange(start, start + part.size, dtype=kind))
        np.take(pool, picks, out=part, mode="clip")
    return values.reshape(spec.shape)


def input_block(call: Call, tensor: Input, rank: int, block: Block) -> np.ndarray:
    """One block of the same values, in float64."""
    source = _source(call, tensor, rank)
    positions = block.positions(tensor)
    return source.pool.wide.take(source.picks(positions.ravel())).reshape(positions.shape)


def has_whole_inputs(call: Call) -> bool:
    return all(_source(call, tensor, 0).pool.whole for tensor in call.inputs)


class _Source:
    def __init__(self, call: Call, tensor: Input, rank: int) -> None:
        rank = 0 if tensor.replicated else rank
        self._recipe = _recipe(call, tensor, rank)
        self._in_order = self._recipe.kind == "coded" or self.pool.stored.size != POOL_SIZE
        stream = f"{call.case.seed} {call.members[rank]} {call.number} {tensor.name}"
        self._seed = np.uint32(zlib.crc32(stream.encode(), zlib.crc32(call.case.id.encode())))

    @property
    def pool(self) -> Pool:
        return pool_of(self._recipe)

    def picks(self, positions: np.ndarray) -> np.ndarray:
        """Indices into the pool."""
        if self._in_order:
            period = self.pool.stored.size
            return ((positions % period).astype(np.intp) + int(self._seed)) % period
        if positions.dtype != np.uint32:
            # With the high half mixed in, a kernel whose index wraps at 2^32 reads other values.
            positions = (positions + (positions >> 32) * 0x632BE5AB).astype(np.uint32)
        positions = positions * np.uint32(0x9E3779B1)
        positions ^= self._seed
        for multiplier in (0x85EBCA6B, 0xC2B2AE35):
            positions ^= positions >> 15
            positions *= np.uint32(multiplier)
        positions >>= 32 - POOL_BITS
        return positions


_source = functools.lru_cache(maxsize=256)(_Source)


def _recipe(call: Call, tensor: Input, rank: int) -> Recipe:
    operator, sizes, given = call.operator, call.sizes, len(call.inputs)
    arithmetic = arithmetic_of(operator, len(call.members))
    computed = [output for output in operator.outputs if not output.moved]
    addends = max(0, given - 2) * len(call.members)
    terms = max([1, *(term_count(output, sizes) + addends for output in computed)])
    rounds_once = arithmetic.degree == 1 and all(
        output.name in arithmetic.polynomial and rounding_count(output, sizes, given) == 1
        for output in computed
    )
    chosen_range = call.case.ranges.get(tensor.name)
    kind = "uniform" if chosen_range else call.data
    return Recipe(
        kind=kind,
        dtype=call.on(rank).tensors[tensor.name].data_dtype,
        terms=terms,
        degree=arithmetic.degree,
        rounds_once=rounds_once and terms <= 2,
        first=kind == "subnormal" and tensor is operator.inputs[0],
        within=chosen_range or tensor.values,
        owner=(rank, len(call.members)) if kind == "coded" else (0, 1),
    )
