"""Seeded inputs. An element is a hash of its position, so any rank can make any part of any."""

import functools
import zlib
from collections.abc import Callable

import numpy as np

from comm_ops.cases.arithmetic import arithmetic_in, operand_count, rounding_count, term_count
from comm_ops.cases.blocks import Block
from comm_ops.cases.by_rank import as_golden_sees
from comm_ops.cases.calls import Call
from comm_ops.cases.formats import is_float, widened
from comm_ops.cases.made_inputs import made_input, made_names
from comm_ops.cases.pools import POOL_BITS, POOL_SIZE, Pool, Recipe, pool_of
from comm_ops.declaration import Input
from comm_ops.declaration.dtypes import numpy_dtype

DATA_VERSION = 1
"""That of the seeded pools. A case that needs more has a later one: see `Case.data_version`."""
CHUNK = 2**16


def make_input(
    call: Call, tensor: Input, rank: int, tick: Callable[[], None] = lambda: None
) -> np.ndarray:
    """The whole input of one member."""
    spec = call.on(rank).tensors[tensor.name]
    if (made := made_input(call, tensor, rank)) is not None:
        return made.astype(numpy_dtype(spec.dtype))
    source = _source(call.root, tensor.name, rank)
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
    """One block of the same values, as the golden takes them."""
    resolved = call.on(rank)
    if call.differs_by_rank and not block.cuts:
        tensor = next(each for each in resolved.inputs if each.name == tensor.name)
        block = block if block.whole is resolved.sizes else Block(resolved.sizes, {})
    if (made := made_input(call, tensor, rank)) is not None:
        return as_golden_sees(block.take(tensor, made))
    source = _source(call.root, tensor.name, rank)
    positions = block.positions(tensor)
    return source.pool.wide.take(source.picks(positions.ravel())).reshape(positions.shape)


def has_whole_inputs(call: Call) -> bool:
    def is_whole(tensor: Input, rank: int) -> bool:
        made = made_input(call, tensor, rank)
        if made is None:
            return _source(call.root, tensor.name, rank).pool.whole
        return bool((widened(made) == np.rint(widened(made))).all())

    ranks = range(len(call.members)) if made_names(call) else call.distinct_ranks
    return all(is_whole(tensor, rank) for rank in ranks for tensor in call.on(rank).inputs)


class _Source:
    def __init__(self, call: Call, name: str, rank: int) -> None:
        tensor = next(each for each in call.on(rank).inputs if each.name == name)
        dtype = call.on(rank).tensors[name].data_dtype
        rank = 0 if tensor.replicated else rank
        self._recipe = _recipe(call, tensor, dtype, rank)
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


def _recipe(call: Call, tensor: Input, dtype: str, rank: int) -> Recipe:
    sizes, given, arithmetic = call.on(rank).sizes, operand_count(call), arithmetic_in(call)
    computed = [output for output in call.on(rank).judged if not output.moved]
    declared = tensor.name.partition("[")[0]
    addends = max(0, given - 2) * len(call.members)
    terms = max([1, *(term_count(output, sizes) + addends for output in computed)])
    rounds_once = arithmetic.degree == 1 and all(
        output.name in arithmetic.polynomial and rounding_count(output, sizes, given) == 1
        for output in computed
    )
    chosen_range = call.case.ranges.get(declared)
    kind = "uniform" if chosen_range else call.data
    return Recipe(
        kind=kind,
        dtype=dtype,
        terms=terms,
        degree=arithmetic.degree,
        rounds_once=rounds_once and terms <= 2,
        first=kind == "subnormal" and declared == call.operator.inputs[0].name,
        within=chosen_range or tensor.values,
        owner=(rank, len(call.members)) if kind == "coded" else (0, 1),
        coarse=call.case.dtype if call.case.coarse and is_float(call.case.dtype) else None,
    )
