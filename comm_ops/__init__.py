"""Fused communication + compute operators for Ascend: build, launch, verify, call.

Importing this does not import torch. The PyTorch API loads when one of its names is first used.
"""

import importlib
from typing import Any

from comm_ops.pytorch.on_import import register_with_torch

__version__ = "0.1.0"

_API = ("empty", "load_project", "plan", "use_kernel")


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module 'comm_ops' has no attribute {name!r}")
    if name == "nn":
        return importlib.import_module("comm_ops.nn")
    api = importlib.import_module("comm_ops.pytorch.api")
    globals()[name] = getattr(api, name) if name in _API else api.function_of(name)
    return globals()[name]


def __dir__() -> list[str]:
    from comm_ops.declaration.catalog import operator_files

    return sorted({*globals(), *_API, "nn", *operator_files()})


register_with_torch()
