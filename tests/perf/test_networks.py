import dataclasses
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional

from comm_ops.perf import networks
from comm_ops.perf.measure import ActivationError, check_activations
from comm_ops.perf.specification import ModelShape
from comm_ops.perf.weights import Weights, make_input, make_weights

SMALL = ModelShape(layers=4, channels=32, height=9, width=12)


def weights_for(mode):
    return Weights.from_bytes(make_weights(SMALL, mode, lambda: None).to_bytes())


def stand_in_for_torch_npu():
    """Checks the arguments that the vendor documents, and computes on the CPU."""

    def npu_quant_matmul(rows, matrix, scale, *, output_dtype):
        assert rows.dtype == matrix.dtype == output_dtype == torch.int8
        assert (
            rows.dim() == matrix.dim() == 2 and scale.dtype == torch.int64 and scale.shape == (1,)
        )
        return networks.cpu_product(matrix, scale.int().view(torch.float32).item())(rows)

    return SimpleNamespace(
        npu_trans_quant_param=lambda scale: scale.view(torch.int32).long(),
        npu_quant_matmul=npu_quant_matmul,
    )


FORMS = {
    "bfloat16": ("bfp16", lambda *model: networks.bfloat16_network(*model, "cpu")),
    "quantized": ("int8", networks.cpu_int8_network),
    "npu": (
        "int8",
        lambda *model: networks.npu_int8_network(*model, "cpu", stand_in_for_torch_npu()),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_layer_is_the_convolution_that_is_counted(form):
    mode, make_network = FORMS[form]
    weights = weights_for(mode)
    network = make_network(weights, make_input(SMALL))
    maps = network.input
    for layer, kernel, scale in zip(network.layers, *weights, strict=True):
        sums = functional.conv2d(network.to_float(maps).double(), kernel.double(), padding=1)
        maps = layer(maps)
        rounding = {"atol": 0.501, "rtol": 0} if mode == "int8" else {"atol": 0.01, "rtol": 2**-7}
        torch.testing.assert_close(
            network.to_float(maps).double(), (sums * scale).relu(), **rounding
        )
        assert maps.element_size() == kernel.element_size() == (1 if mode == "int8" else 2)


@pytest.mark.parametrize(("factor", "problem"), [(0.0, "not zero"), (torch.inf, "not finite")])
def test_dead_or_overflowing_activations_are_noticed(factor, problem):
    network = networks.bfloat16_network(weights_for("bfp16"), make_input(SMALL), "cpu")
    layers = [*network.layers[:2], lambda maps: maps * factor]
    with pytest.raises(ActivationError, match=f"layer 3.*{problem}"):
        check_activations(dataclasses.replace(network, layers=layers), lambda _: None)
