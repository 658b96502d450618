"""One line of the doctor's report."""

import textwrap
from dataclasses import dataclass
from typing import Literal

_TOPIC_WIDTH = 12
_STATE_WIDTH = 9


@dataclass(frozen=True)
class Finding:
    topic: str
    state: Literal["ok", "absent", "PROBLEM"]
    """`absent` is something optional, which does not fail the check."""
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        body = self.text + (f"\nremedy: {self.remedy}" if self.remedy else "")
        indented = textwrap.indent(body, " " * (_STATE_WIDTH + _TOPIC_WIDTH)).lstrip()
        return f"{self.state:<{_STATE_WIDTH}}{self.topic:<{_TOPIC_WIDTH}}{indented}"
