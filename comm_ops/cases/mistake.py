"""How an L2 call differs from a valid one, and the codes that may refuse it."""

from dataclasses import dataclass, field
from typing import Any

from comm_ops.declaration.resolved import ResolvedCall
from comm_ops.declaration.shapes import Shape

NULL_POINTER = 161001
INVALID_PARAMETER = 161002
RUNTIME_ERROR = 361001
"""From stage one, CANN's answer to a group that names no communicator."""
INNER_ERROR = 561000
"""From stage two, CANN's answer to a strided input of an OpDef with no AutoContiguous."""
TILING_ERROR = 561002

NULL_CODES = (NULL_POINTER,)
DTYPE_CODES = (INVALID_PARAMETER,)
# An Ascend C operator checks shapes and attributes in its tiling, whose failure has its own code.
VALUE_CODES = (INVALID_PARAMETER, TILING_ERROR)


@dataclass(frozen=True)
class Mistake:
    name: str
    description: str
    codes: tuple[int, ...]
    shapes: dict[str, Shape | None] = field(default_factory=dict)
    """By tensor; None passes NULL."""
    dtypes: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    """By attribute or scalar."""
    is_consistent: bool = False
    """The arguments agree with each other, so only the communicator can show the mistake."""
    advice: str = ""
    """For an Ascend C operator that accepts it."""
    whole: ResolvedCall | None = field(default=None, compare=False)
    """The wrong call, if it obeys the operator's rules and only breaks a limit."""

    def codes_on(self, device: str) -> tuple[int, ...]:
        only_cann = (RUNTIME_ERROR, TILING_ERROR)
        return tuple(code for code in self.codes if code not in only_cann or device != "cpu")
