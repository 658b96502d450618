"""Whole tensors that every rank knows, and the unsplit computations that operators stand for."""

import contextlib
import datetime
import os

import torch
import torch.distributed as dist

BACKEND = os.environ.get("COMPILE_BACKEND", "aot_eager")


def drawn(*shapes, seed=0, dtype=torch.float32):
    """Small whole numbers, so that no sum is rounded."""
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(-2, 3, each, generator=generator).to(dtype) for each in shapes]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def compiled(function, **keywords):
    torch.compiler.reset()
    return torch.compile(function, **{"backend": BACKEND, "fullgraph": True, **keywords})


@contextlib.contextmanager
def new_group():
    group = dist.new_group(timeout=datetime.timedelta(seconds=120))
    yield group
    dist.barrier()
    dist.destroy_process_group(group)
