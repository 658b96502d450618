"""The Ascend chips that operators are built for."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.errors import UsageError, unknown_name

_TABLE = Path(__file__).parents[1] / "native/sim/tiling_include/comm_ops_chip/table.h"


@dataclass(frozen=True)
class Soc:
    name: str
    npu_arch: int
    ub_bytes: int
    models: dict[int, str]
    """The chip's full name by vector core count, the default model first. Cube cores are half."""
    core_version: int = 0
    """The value of __CCE_AICORE__."""

    def vector_cores(self, cores: int | None = None) -> int:
        """The default core count, or `cores` if a model of this family has that many."""
        if cores is None:
            return next(iter(self.models))
        if cores not in self.models:
            choices = ", ".join(f"{count} ({model})" for count, model in self.models.items())
            raise UsageError(f"--cores {cores}: {self.name} has these vector cores: {choices}")
        return cores


def _rows(macro: str) -> list[tuple[Any, ...]]:
    found = re.findall(rf"^{macro}(\(.*\))$", _TABLE.read_text(encoding="utf-8"), re.MULTILINE)
    return [ast.literal_eval(row) for row in found]


def _models(soc: str) -> dict[int, str]:
    return {cores: name for of, name, _, cores in _rows("COMM_OPS_CHIP_MODEL") if of == soc}


DEFAULT_SOC = "ascend910b"
SOCS = {
    name: Soc(name, architecture, ub_kib << 10, _models(name), core_version)
    for name, architecture, core_version, ub_kib, *_ in _rows("COMM_OPS_CHIP")
}


def canonical_soc(text: str) -> str:
    """A name that `--soc` accepts: one of SOCS, or `cpu`."""
    name = text.strip().lower()
    name = "ascend950" if name == "ascend910_95" else name
    if name != "cpu" and name not in SOCS:
        raise UsageError(unknown_name("SoC", text, [*SOCS, "cpu"]))
    return name


def soc_of_model(model: str) -> str | None:
    """The family of a name that aclrtGetSocName returns, such as Ascend910B3."""
    name = model.lower().replace("ascend910_95", "ascend950")
    return next((family for family in SOCS if name.startswith(family)), None)
