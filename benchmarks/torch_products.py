"""torch's ways to multiply narrow matrices, and finding the fastest on this processor.

Without 16-bit or int8 instructions, widening to float32 is many times faster than torch.mm.
"""

import functools
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch

from comm_ops.bench.timing import Run, in_turn
from comm_ops.declaration.shapes import Shape, format_shape
from comm_ops.devices.int8_gemm import EXACT_IN_FLOAT32
from comm_ops.operators.torch_int8 import int8_product_into
from comm_ops.operators.torch_product import Way, plain

BLOCKS = ((None, None), (64, None), (256, None), (None, 64), (None, 256), (1024, 256), (1024, 1024))
"""In how much of K and N a weight is widened at a time, for the copy to stay in the cache."""
HOPELESS = 5
FASTEST: dict[str, tuple[str, Way]] = {}


def laid_out(shape: Shape, transposed: bool, make: Callable[[Shape], torch.Tensor]) -> torch.Tensor:
    """A transposed weight lies as torch.nn.Linear stores it."""
    return make((*shape[:-2], shape[-1], shape[-2])).mT if transposed else make(shape)


def by_the_fastest_way(out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor) -> Run:
    """A Way. It tries torch's ways once for each kind of product."""
    kind = f"{rows.dtype} {len(rows)}x{format_shape(weight.shape)}"
    if kind not in FASTEST:
        # The operands may be outputs that nothing has written yet.
        FASTEST[kind] = fastest_way(*map(torch.ones_like, (out, rows, weight)))
    return FASTEST[kind][1](out, rows, weight)


def fastest_way(out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor) -> tuple[str, Way]:
    """One that is far behind on a few rows is not tried on all of them."""
    floats = out.is_floating_point()
    ways: dict[str, Way] = {"torch.mm": plain} if floats else {"int8 product": int8_product_into}
    if out.dtype == torch.float32:
        return "torch.mm", plain
    k, n = weight.shape
    longest = k if floats else min(k, EXACT_IN_FLOAT32)
    for depth, width in ((min(d or k, longest), min(w or n, n)) for d, w in BLOCKS):
        ways[f"widened in blocks of {depth}x{width}"] = partial(_widened, depth, width)

    def seconds(names: Sequence[str], count: int, tries: int) -> dict[str, float]:
        runs = {name: ways[name](out[:count], rows[:count], weight) for name in names}
        return {name: min(timeit.repeat(run, number=1, repeat=tries)) for name, run in runs.items()}

    times = seconds(list(ways), 8, tries=4)
    if len(rows) > 8:
        least = min(times.values())
        hopeful = [name for name in ways if times[name] < HOPELESS * least]
        times = seconds(hopeful, len(rows), tries=2)
    name = min(times, key=times.__getitem__)
    return name, ways[name]


@functools.cache
def _scratch(purpose: str, bits: int) -> torch.Tensor:
    return torch.empty(2**bits)


def _floats(purpose: str, shape: Shape) -> torch.Tensor:
    """Experts share this memory, so that it stays in the cache."""
    count = shape[0] * shape[1]
    return _scratch(purpose, count.bit_length())[:count].view(shape)


def _widened(
    depth: int, width: int, out: torch.Tensor, rows: torch.Tensor, weight: torch.Tensor
) -> Run:
    left = _floats("rows", rows.shape)
    # Longer sums of integers are finished in int32, to stay exact.
    span = len(weight) if out.is_floating_point() else EXACT_IN_FLOAT32

    def calls(target: torch.Tensor, columns: torch.Tensor) -> Iterator[Run]:
        sums = _floats("sums", target.shape)
        whole = _floats("whole", target.shape).view(torch.int32)
        for start in range(0, len(weight), span):
            part = slice(start, start + span)
            pairs = zip(left[:, part].split(depth, 1), columns[part].split(depth), strict=True)
            for index, (a, b) in enumerate(pairs):
                wide = laid_out(b.shape, b.stride(0) == 1, partial(_floats, "weight"))
                yield partial(wide.copy_, b)
                yield partial(sums.addmm_, a, wide, beta=min(index, 1))
            yield partial((whole if start else target).copy_, sums)
            if start:
                yield partial(target.add_, whole)

    blocks = zip(out.split(width, 1), weight.split(width, 1), strict=True)
    return in_turn([partial(left.copy_, rows), *(run for each in blocks for run in calls(*each))])
