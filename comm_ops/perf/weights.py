"""Seeded weights, scaled layer by layer so that activations neither die out nor overflow."""

import io
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

from comm_ops.perf.specification import ModelShape

# Activations keep this root mean square: large enough to survive rounding to integers, and far
# enough below 127 that few are clipped.
ACTIVATION_LEVEL = 16.0
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights could saturate.
_LARGEST_WEIGHT = 63
_CALIBRATION_SIDE = 8


class Weights(NamedTuple):
    kernels: torch.Tensor
    """layers × out × in × kernel × kernel, in int8 or bfloat16."""
    scales: torch.Tensor
    """What each layer's sums are multiplied by. For bfloat16 that is already in the kernels."""

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        torch.save(self._asdict(), buffer)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Weights":
        return cls(**torch.load(io.BytesIO(data), weights_only=True))


def make_weights(shape: ModelShape, mode: str, layer_done: Callable[[], None]) -> Weights:
    generator = torch.Generator().manual_seed(0)
    size = (shape.channels, shape.channels, shape.kernel, shape.kernel)
    # A small map that wraps round behaves like the middle of a large one.
    probe = make_input(shape)[..., :_CALIBRATION_SIDE, :_CALIBRATION_SIDE].float()
    kernels, scales = [], []
    for _ in range(shape.layers):
        kernel = torch.randint(-_LARGEST_WEIGHT, _LARGEST_WEIGHT + 1, size, generator=generator)
        wrapped = functional.pad(probe, [shape.kernel // 2] * 4, mode="circular")
        sums = functional.conv2d(wrapped, kernel.float()).relu()
        scale = ACTIVATION_LEVEL / float(sums.square().mean().sqrt())
        probe = (sums * scale).round()
        kernels.append(kernel.to(torch.int8) if mode == "int8" else (kernel * scale).bfloat16())
        scales.append(scale if mode == "int8" else 1.0)
        layer_done()
    return Weights(torch.stack(kernels), torch.tensor(scales))


def make_input(shape: ModelShape) -> torch.Tensor:
    size = (shape.batch, shape.channels, shape.height, shape.width)
    generator = torch.Generator().manual_seed(1)
    return torch.randint(0, 2 * int(ACTIVATION_LEVEL), size, generator=generator, dtype=torch.int8)
