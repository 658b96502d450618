"""Dataclasses to strict JSON values and back, checking each value against its annotation."""

import dataclasses
import functools
import json
import math
import types
import typing
from pathlib import Path
from typing import Any, Literal, TypeVar

from comm_ops.errors import UsageError

T = TypeVar("T")

OMITTED_IF_EMPTY = {"omitted_if_empty": True}
"""Metadata for a field that a record gained later, so that old records stay as they were."""
_NON_FINITE = ("nan", "inf", "-inf")


class RecordError(ValueError):
    """A JSON value does not have the form of the record it should hold."""


def to_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf"."""
    if dataclasses.is_dataclass(value):
        return {
            each.name: to_json(getattr(value, each.name))
            for each in dataclasses.fields(value)
            if each.metadata != OMITTED_IF_EMPTY or getattr(value, each.name)
        }
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(float(value))
    return value


def from_json(kind: type[T], value: Any) -> T:
    """Keys that `kind` lacks are ignored, so that a format can grow within one version."""
    return _convert(kind, value, "")


def read_versioned(
    path: Path, what: str, version_key: str, version: int, oldest: int | None = None
) -> dict[str, Any]:
    """The JSON object in a file of ours, such as a "report". UsageError says why it is not one."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a {what}, or is damaged: {error}") from None
    found = content.get(version_key) if isinstance(content, dict) else None
    if type(found) is not int:
        raise UsageError(f"{path} is not a {what}: it has no {version_key!r} version")
    if not (oldest or version) <= found <= version:
        remedy = "upgrade comm-ops" if found > version else "use the comm-ops that wrote it"
        raise UsageError(f"{path} is a version {found} {what}, and we read {version}; {remedy}")
    return content


def _convert(kind: Any, value: Any, where: str) -> Any:
    if kind is Any or (type(value) is kind and kind in (bool, int, float, str)):
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _convert_union(arguments, value, where)
    if origin is Literal and value in arguments:
        return value
    if kind is float and (value in _NON_FINITE or (type(value) is int and abs(value) < 2**1000)):
        return float(value)
    if origin in (list, tuple) and isinstance(value, list | tuple):
        return origin(_convert(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(value))
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _convert_record(kind, value, where)
    raise RecordError(f"{where.lstrip('.') or 'the content'} cannot be {value!r:.60}")


def _convert_union(choices: tuple[Any, ...], value: Any, where: str) -> Any:
    if value is None and types.NoneType in choices:
        return None
    *others, last = (choice for choice in choices if choice is not types.NoneType)
    for choice in others:
        try:
            return _convert(choice, value, where)
        except RecordError:
            continue
    return _convert(last, value, where)


def _convert_record(kind: Any, values: dict[str, Any], where: str) -> Any:
    given = {}
    for name, annotation, required in _fields(kind):
        if name in values:
            given[name] = _convert(annotation, values[name], f"{where}.{name}")
        elif required:
            raise RecordError(f"{where}.{name} is missing".lstrip("."))
    return kind(**given)


@functools.cache
def _fields(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = typing.get_type_hints(kind)
    return [
        (each.name, hints[each.name], each.default is each.default_factory is dataclasses.MISSING)
        for each in dataclasses.fields(kind)
    ]
