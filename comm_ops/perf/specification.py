"""What is measured. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

UNITS = {"int8": "TOPS@INT8", "bfp16": "TFLOPS@bFP16"}


@dataclass(frozen=True)
class ModelShape:
    """Like convolutions that keep the map's size, each followed by a ReLU."""

    layers: int = 64
    batch: int = 1
    channels: int = 256
    height: int = 64
    width: int = 64
    kernel: int = 3

    @property
    def operations_per_sample(self) -> int:
        """A multiplication and an addition count as two."""
        outputs = self.batch * self.channels * self.height * self.width
        return self.layers * outputs * 2 * self.channels * self.kernel**2


@dataclass(frozen=True)
class PerfRun:
    work_dir: Path
    device: str
    device_id: int
    mode: str
    samples: int
    skip_build: bool
    timeout: float
    shape: ModelShape = ModelShape()


@dataclass(frozen=True)
class Measurement:
    seconds: float
    device_name: str
    method: str
