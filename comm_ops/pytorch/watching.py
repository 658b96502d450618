"""Lets the harness see the tensors that a kernel of `torch.ops.comm_ops` allocates."""

from collections.abc import Callable
from typing import Any

import torch

MODES: "list[torch.overrides.TorchFunctionMode]" = []
"""The last is entered again inside each kernel, where torch has switched it off."""


def watched(kernel: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        if not MODES:
            return kernel(*arguments)
        with MODES[-1]:
            return kernel(*arguments)

    return run
