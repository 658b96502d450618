"""Cases that an operator lists itself, and the choices that its make_inputs offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from comm_ops.declaration.shapes import Shape


@dataclass(frozen=True, kw_only=True)
class Scenario:
    shape: Shape
    gate: bool = False
    """It belongs to L0 as well as L1."""
    dtype: str | None = None
    """By default, every dtype of the operator."""
    data: str = "varied"
    sequence: str = "in_a_row"
    layout: str = "contiguous"
    split: str = "whole"
    given: tuple[str, ...] = ()
    """The optional inputs that are given."""
    other_shape: tuple[str, ...] = ()
    """The inputs that take their `or_shape`."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, str] = field(default_factory=dict)
    uneven: bool = False
    """Whatever is in `per_rank` differs between the ranks."""
    idle: bool = False
    """It is uneven, and the sizes in `per_rank` are 0 on one rank."""
    group_sizes: Mapping[str, int] = field(default_factory=dict)
