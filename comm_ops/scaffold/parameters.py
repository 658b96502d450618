"""One parameter of an existing operator, as far as its sources describe it."""

from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["input", "output", "scalar"]


@dataclass
class DraftParameter:
    name: str
    role: Role
    in_header: str = ""
    optional: bool = False
    dtypes: tuple[str, ...] = ()
    """A tensor's dtype in each of the OpDef's combinations."""
    value: Any = None
    value_is_known: bool = True
    item_type: type | None = None
    """Set for a scalar that is a list."""
    is_list: bool = False
    """Set for a tensor list."""
    on_host: bool = False
    """Set for an input that callers pass as a number or an array."""
    overwrites: str | None = None
    group: str | None = None
    """The group after the first that a scalar is about."""
