"""Values as they are written in a drafted op.py."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class IfGiven:
    """Stands for the function that says whether a call has an optional input."""

    name: str

    def __call__(self, **axes: int | None) -> bool:
        return axes[self.name] is not None

    def __str__(self) -> str:
        return f"lambda {self.name}: {self.name} is not None"


def literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{literal(key)}: {literal(each)}' for key, each in value.items())}}}"
    if isinstance(value, float) and value - value != 0:
        return f'float("{value}")'
    return str(value)
