"""Calling the functions in users' op.py files and goldens. A mistake is reported at its line."""

import functools
import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from comm_ops.errors import CodeError, ShapeError, UsageError

Function = Callable[..., Any]


@functools.cache
def parameter_names(function: Function) -> tuple[str, ...]:
    """Those that it spells out, so not *args or **kwargs."""
    parameters = inspect.signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


def unfilled(function: Function, positional: int) -> dict[str, bool]:
    """The parameters that so many positional arguments leave, and whether each has no default."""
    parameters = list(inspect.signature(function).parameters.values())
    return {
        each.name: each.default is each.empty
        for place, each in enumerate(parameters)
        if each.kind == each.KEYWORD_ONLY
        or (each.kind == each.POSITIONAL_OR_KEYWORD and place >= positional)
    }


def takes_any_keyword(function: Function) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())


def call_by_name(function: Function, known: Mapping[str, Any]) -> Any:
    """Each parameter gets the value of its name."""
    return call_guarded(function, **{name: known[name] for name in parameter_names(function)})


def call_guarded(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (MemoryError, ShapeError, CodeError):
        raise
    except UsageError as error:
        raise CodeError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise raised_by(function, error) from None


def raised_by(function: Function, error: BaseException) -> CodeError:
    file, line = _start(function)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    where = f"{file}:{lines[-1] if lines else line}"
    return CodeError(f"{where}: {_name(function)} raised {type(error).__name__}: {error}")


def mistake_in(function: Function, text: str) -> CodeError:
    """`text` follows the function's name, as in "must return a dict"."""
    file, line = _start(function)
    return CodeError(f"{file}:{line}: {_name(function)} {text}")


def _start(function: Function) -> tuple[str, int]:
    inner = function.func if isinstance(function, functools.partial) else inspect.unwrap(function)
    code = getattr(inner, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else (repr(function), 0)


def _name(function: Function) -> str:
    name = getattr(function, "__name__", "<lambda>")
    return "the function" if name == "<lambda>" else f"{name}()"
