"""Builds, checks and times the model. This runs in a process that the watchdog can end."""

import importlib
import time
from collections.abc import Callable

import torch

from comm_ops.errors import UsageError
from comm_ops.perf import networks, store
from comm_ops.perf.specification import Measurement, PerfRun
from comm_ops.perf.weights import Weights, make_input, make_weights

# (what is being done, how much of it is done, out of how much)
Report = Callable[[str, float, int], None]


class ActivationError(Exception):
    """The device's results are not numbers that a timing could stand on."""


class _Cpu:
    def __init__(self) -> None:
        capability = torch.backends.cpu.get_cpu_capability()
        self.name = f"cpu ({capability}, {torch.get_num_threads()} threads)"

    def network(self, mode: str, weights: Weights, image: torch.Tensor) -> networks.Network:
        if mode == "int8":
            return networks.cpu_int8_network(weights, image)
        return networks.bfloat16_network(weights, image, "cpu")

    def synchronize(self) -> None:
        """A CPU's work is done when its call returns."""


class _Npu:
    def __init__(self, device_id: int) -> None:
        try:
            self._torch_npu = importlib.import_module("torch_npu")
        except (ImportError, OSError, RuntimeError) as error:
            raise UsageError(
                f"the npu device needs torch_npu, which did not import: {error}. "
                "Pass --device cpu, or see `comm-ops doctor`"
            ) from None
        self._cards = self._torch_npu.npu
        if device_id >= (count := self._cards.device_count()):
            raise UsageError(
                f"--device-id {device_id}: torch_npu sees {count} card(s), numbered from 0. "
                "Check ASCEND_RT_VISIBLE_DEVICES, or see `comm-ops doctor`"
            )
        self._cards.set_device(device_id)
        self._device = f"npu:{device_id}"
        self.name = f"{self._device} ({self._cards.get_device_name(device_id)})"

    def network(self, mode: str, weights: Weights, image: torch.Tensor) -> networks.Network:
        if mode == "int8":
            return networks.npu_int8_network(weights, image, self._device, self._torch_npu)
        return networks.bfloat16_network(weights, image, self._device)

    def synchronize(self) -> None:
        self._cards.synchronize()


@torch.inference_mode()
def measure(run: PerfRun, report: Report) -> Measurement:
    device = _Cpu() if run.device == "cpu" else _Npu(run.device_id)
    network = device.network(run.mode, _weights(run, report), make_input(run.shape))
    layers = len(network.layers)
    # The check is also the warm-up.
    check_activations(network, lambda done: report("Checking", done, layers))

    report("Testing", 0, run.samples)
    device.synchronize()
    start = time.perf_counter()
    for sample in range(run.samples):
        maps = network.input
        for index, layer in enumerate(network.layers):
            report("Testing", sample + index / layers, run.samples)
            maps = layer(maps)
        device.synchronize()
    seconds = time.perf_counter() - start
    report("Testing", run.samples, run.samples)
    return Measurement(seconds, device.name, network.method)


def check_activations(network: networks.Network, layers_done: Callable[[int], None]) -> None:
    """Chips save power, and so run faster, on zeros; NaN can be slower or faster."""
    maps = network.input
    for number, layer in enumerate(network.layers, start=1):
        maps = layer(maps)
        values = network.to_float(maps.cpu())
        if not values.isfinite().all():
            raise ActivationError(f"layer {number} gave values that are not finite")
        # A ReLU leaves about half.
        if (share := int(values.count_nonzero()) / values.numel()) < 0.1:
            raise ActivationError(f"only {share:.1%} of the values of layer {number} are not zero")
        layers_done(number)


def _weights(run: PerfRun, report: Report) -> Weights:
    if run.skip_build:
        return Weights.from_bytes(store.load_build(run))
    layers = iter(range(1, run.shape.layers + 1))
    weights = make_weights(
        run.shape, run.mode, lambda: report("Building", next(layers), run.shape.layers)
    )
    store.save_build(run, weights.to_bytes())
    return weights
