"""The model as layers that can run, in each form that some device needs."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import torch
from torch.nn import functional

from comm_ops.perf.weights import Weights

Layer = Callable[[torch.Tensor], torch.Tensor]
# Given a layer's matrix and scale: int8 rows in, int8 rows out.
MakeProduct = Callable[[torch.Tensor, float], Layer]


@dataclass(frozen=True)
class Network:
    method: str
    input: torch.Tensor
    layers: list[Layer]
    to_float: Layer
    """An activation as batch × channels × height × width floats."""


def bfloat16_network(weights: Weights, image: torch.Tensor, device: str) -> Network:
    layout = torch.channels_last if device == "cpu" else torch.contiguous_format

    def make_layer(kernel: torch.Tensor) -> Layer:
        kernel = kernel.contiguous(memory_format=layout).to(device)
        return lambda maps: functional.conv2d(maps, kernel, padding=kernel.shape[-1] // 2).relu_()

    maps = image.bfloat16().contiguous(memory_format=layout).to(device)
    return Network("conv2d", maps, list(map(make_layer, weights.kernels)), torch.Tensor.float)


def cpu_int8_network(weights: Weights, image: torch.Tensor) -> Network:
    """torch's quantized convolution is the quickest, for as long as torch has it."""
    if hasattr(torch.ops.quantized, "conv2d_relu") and hasattr(torch, "quantize_per_tensor"):
        return quantized_network(weights, image)
    return patch_network(weights, image, "cpu", cpu_product)


def quantized_network(weights: Weights, image: torch.Tensor) -> Network:
    backend = torch.backends.quantized
    if backend.engine == "none" or backend.engine not in backend.supported_engines:
        backend.engine = next(name for name in backend.supported_engines if name != "none")

    def make_layer(kernel: torch.Tensor, scale: float) -> Layer:
        quantized = torch.quantize_per_tensor(kernel * scale, scale, 0, torch.qint8)
        padding = [kernel.shape[-1] // 2] * 2
        packed = torch.ops.quantized.conv2d_prepack(quantized, None, [1, 1], padding, [1, 1], 1)
        return lambda maps: torch.ops.quantized.conv2d_relu(maps, packed, 1.0, 0)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*deprecated")
        floats = image.float().contiguous(memory_format=torch.channels_last)
        maps = torch.quantize_per_tensor(floats, 1.0, 0, torch.quint8)
        layers = list(map(make_layer, weights.kernels, weights.scales.tolist()))
    return Network(f"quantized conv2d ({backend.engine})", maps, layers, torch.Tensor.dequantize)


def npu_int8_network(
    weights: Weights, image: torch.Tensor, device: str, npu: ModuleType
) -> Network:
    """torch_npu shows its int8 convolution only in graph mode; its int8 product runs eagerly."""
    return patch_network(weights, image, device, functools.partial(_npu_product, npu))


def patch_network(
    weights: Weights, image: torch.Tensor, device: str, make_product: MakeProduct
) -> Network:
    """Each convolution as one matrix product, with a row for each patch of the map."""

    def make_layer(kernel: torch.Tensor, scale: float) -> Layer:
        side = kernel.shape[-1]
        matrix = kernel.permute(2, 3, 1, 0).flatten(end_dim=2).contiguous()
        product = make_product(matrix.to(device), scale)

        def layer(maps: torch.Tensor) -> torch.Tensor:
            _, height, width, _ = maps.shape
            padded = functional.pad(maps, [0, 0, *[side // 2] * 4])
            shifts = [(row, column) for row in range(side) for column in range(side)]
            patches = torch.cat([padded[:, y : y + height, x : x + width] for y, x in shifts], -1)
            return product(patches.flatten(end_dim=2)).relu_().reshape(maps.shape)

        return layer

    return Network(
        "int8 matrix product over patches",
        image.permute(0, 2, 3, 1).contiguous().to(device),
        list(map(make_layer, weights.kernels, weights.scales.tolist())),
        lambda maps: maps.permute(0, 3, 1, 2).float(),
    )


def cpu_product(matrix: torch.Tensor, scale: float) -> Layer:
    return lambda rows: (torch._int_mm(rows, matrix) * scale).round_().clamp_(-128, 127).char()


def _npu_product(npu: ModuleType, matrix: torch.Tensor, scale: float) -> Layer:
    packed = npu.npu_trans_quant_param(torch.tensor([scale]).to(matrix.device))
    return lambda rows: npu.npu_quant_matmul(rows, matrix, packed, output_dtype=torch.int8)
