"""Reads the operator JSON from which msOpGen makes a project."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.build.sim_opdef import GE_TYPES, AttributeDef, OpDef, SocConfig, TensorDef
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError, unknown_name

_GE_NAMES = {
    **{each.dtype: name for name, each in GE_TYPES.items()},
    **{name.removeprefix("DT_").lower(): name for name in GE_TYPES},
    "fp16": "DT_FLOAT16",
    "half": "DT_FLOAT16",
    "fp32": "DT_FLOAT",
}
_OTHER_TYPES = ("complex32", "complex64", "complex128", "string", "resource", "hifloat8")
_PARAM_TYPES = ("required", "optional", "dynamic")
# By the JSON's word without its underscores: the OpDef's kind, and the type of one value.
_KINDS: dict[str, tuple[str, type]] = {
    "int": ("int", int),
    "float": ("float", float),
    "bool": ("bool", bool),
    "string": ("str", str),
    "str": ("str", str),
    "listint": ("listInt", int),
    "listfloat": ("listFloat", float),
    "listbool": ("listBool", bool),
}


def read_operator_json(path: Path, name: str) -> OpDef:
    """If the file has several operators, `name` picks one."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is neither a folder nor valid JSON: {error}") from None
    try:
        entries = _objects(document if isinstance(document, list) else [document], "the file", "op")
        fitting = [
            each for each in entries if plain(each["op"]) == plain(name) or len(entries) == 1
        ]
        if not fitting:
            known = ", ".join(each["op"] for each in entries) or "none"
            raise UsageError(f"it has no operator that is named like {name}. It has: {known}")
        return _opdef(fitting[0])
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _objects(value: Any, where: str, key: str) -> list[Mapping[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise UsageError(f"{where} must be a list of objects")
    for each in value:
        word = each.get(key)
        if not (isinstance(word, str) and word.isascii() and word.isidentifier()):
            raise UsageError(f'each object in {where} needs a C name as its "{key}", not {word!r}')
    return value


def _opdef(entry: Mapping[str, Any]) -> OpDef:
    for key in entry:
        if key not in ("op", "language", "input_desc", "output_desc", "attr"):
            known = ("op", "language", "input_desc", "output_desc", "attr")
            raise UsageError(unknown_name("key", key, known))
    inputs, outputs, attributes = (
        _objects(entry.get(key) or [], key, "name") for key in ("input_desc", "output_desc", "attr")
    )
    for side in (inputs, outputs):
        names = [each["name"] for each in (*side, *attributes)]
        for name in (name for name in names if names.count(name) > 1):
            raise UsageError(f"two parameters are named {name}")
    rows = max((len(_words(each, "type")) for each in (*inputs, *outputs)), default=1)
    sides = [tuple(_tensor(each, rows) for each in side) for side in (inputs, outputs)]
    config = SocConfig(DEFAULT_SOC, sides[0], sides[1], "", "")
    return OpDef(entry["op"], tuple(map(_attribute, attributes)), (), False, (config,))


def _words(entry: Mapping[str, Any], key: str) -> list[str]:
    value = entry.get(key)
    words = value.split(",") if isinstance(value, str) else value
    if not words or not isinstance(words, list) or not all(isinstance(w, str) for w in words):
        raise UsageError(f'{entry["name"]} needs a "{key}": a word, or a list of words')
    return [word.strip().lower() for word in words]


def _param_type(entry: Mapping[str, Any]) -> str:
    word = str(entry.get("param_type", "required")).strip().lower()
    if word not in _PARAM_TYPES:
        raise UsageError(f"{entry['name']}: {unknown_name('param_type', word, _PARAM_TYPES)}")
    return word


def _tensor(entry: Mapping[str, Any], rows: int) -> TensorDef:
    words = [word.removeprefix("dt_") for word in _words(entry, "type")]
    for word in (each for each in words if each not in (*_GE_NAMES, *_OTHER_TYPES)):
        raise UsageError(f"{entry['name']}: {unknown_name('type', word, _GE_NAMES)}")
    if len(words) not in (1, rows):
        raise UsageError(f"{entry['name']} has {len(words)} types, but another tensor has {rows}")
    types = tuple(_GE_NAMES.get(word, f"DT_{word.upper()}") for word in words) * (
        rows // len(words)
    )
    kind = _param_type(entry)
    return TensorDef(
        entry["name"], kind == "optional", types, ("ND",) * rows, "", kind == "dynamic"
    )


def _attribute(entry: Mapping[str, Any]) -> AttributeDef:
    word = plain(_words(entry, "type")[0])
    if word not in _KINDS:
        raise UsageError(f"{entry['name']}: {unknown_name('attribute type', word, _KINDS)}")
    kind, item = _KINDS[word]
    given = entry.get("default_value")
    is_list, has_default = (
        kind.startswith("list"),
        given is not None and (given != "" or item is str),
    )
    if not has_default:
        return AttributeDef(entry["name"], kind, False, [] if is_list else item())
    try:
        # The files often write a number or a list as a string.
        value = json.loads(given.lower()) if isinstance(given, str) and item is not str else given
    except ValueError:
        value = None
    values = value if isinstance(value, list) else [value]
    fits = all(type(each) is item or (item, type(each)) == (float, int) for each in values)
    if not fits or is_list != isinstance(value, list):
        raise UsageError(f"the default_value of {entry['name']} is no {kind}: {given!r}")
    default = list(map(item, values)) if is_list else item(value)
    return AttributeDef(entry["name"], kind, _param_type(entry) == "optional", default)
