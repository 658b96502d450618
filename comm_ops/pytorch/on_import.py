"""Makes `torch.ops.comm_ops` exist as soon as both packages are imported, in either order."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_with_torch() -> None:
    if "torch" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _AfterTorch())


def _register() -> None:
    if sys.modules["torch"] is not None:
        importlib.import_module("comm_ops.pytorch.torch_ops")


class _AfterTorch:
    """An import finder that leaves the finding to the others, and acts when torch has loaded."""

    def __init__(self) -> None:
        self._asking = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch" or self._asking:
            return None
        self._asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_then_register(module: ModuleType) -> None:
                load(module)
                if self in sys.meta_path and module.__name__ == "torch":
                    sys.meta_path.remove(self)
                    _register()

            spec.loader.exec_module = load_then_register  # type: ignore[method-assign]
        return spec
