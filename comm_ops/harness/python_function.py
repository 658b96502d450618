"""Finding the Python function that `--impl` names."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import load_function, load_module, load_unfused
from comm_ops.errors import UsageError
from comm_ops.harness.caller import group_keywords
from comm_ops.options import split_impl


def python_function(operator: Operator, impl: str) -> Callable[..., Any]:
    """A bare FILE.py means the function that is named after the operator."""
    if impl == "unfused":
        return load_unfused(operator)
    file, name = split_impl(impl)
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"--impl {impl}: there is no file {path}")
    # As for a script, the modules beside it can be imported.
    sys.path.insert(0, str(path.parent))
    if name is None:
        names = (operator.name, operator.based_on or operator.name)
        name = next((each for each in names if hasattr(load_module(path), each)), operator.name)
    function = load_function(path, name)
    inputs = [tensor.name for tensor in operator.inputs]
    keywords = ["group", *group_keywords(operator), *(each.name for each in operator.attributes)]
    try:
        inspect.signature(function, follow_wrapped=False).bind(*inputs, **dict.fromkeys(keywords))
    except TypeError as error:
        wanted = ", ".join([*inputs, "*", *keywords])
        raise UsageError(f"--impl {impl} must be callable as {name}({wanted}): {error}") from None
    except ValueError:
        pass  # A built-in function has no signature to check.
    return function
