"""The prototype of a host function that launches kernels, and what fills its parameters."""

import ctypes
import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import INTEGERS, REALS, STRING, plain
from comm_ops.abi.direct_binding import (
    Computed,
    Origin,
    Provided,
    Wanted,
    first_group,
    origins_of,
    unpassed,
)
from comm_ops.abi.header import CParameter, code_of, parse_parameter
from comm_ops.declaration import Attribute, HostFunction, Operator, Scalar
from comm_ops.declaration.direct import follows_dtype
from comm_ops.declaration.parameters import FromCommunicator, Tensor
from comm_ops.errors import UsageError

COMMUNICATOR = "HcclComm"
WHOLE_NUMBERS: dict[str, Any] = {
    **INTEGERS,
    **dict.fromkeys(("unsigned", "unsigned int"), ctypes.c_uint),
    **dict.fromkeys(("unsigned long", "unsigned long long", "uintptr_t"), ctypes.c_uint64),
    **dict.fromkeys(("aclError", "aclnnStatus", "aclDataType", "HcclResult"), ctypes.c_int32),
    "long long": ctypes.c_int64,
    "int16_t": ctypes.c_int16,
    "uint16_t": ctypes.c_uint16,
}
NUMBERS: dict[str, Any] = {**WHOLE_NUMBERS, **REALS, "bool": ctypes.c_bool}
_STREAM = "aclrtStream"
_POINTERS = ("GM_ADDR", _STREAM, COMMUNICATOR)
_DEFINITION = re.compile(
    r"(?P<head>[^;{}]*?)\b(?P<name>[A-Za-z_]\w*)\s*\((?P<list>[^(){};]*)\)\s*(?:noexcept\s*)?\{"
)
_NO_PART_OF_A_TYPE = re.compile(
    r'__attribute__\s*\(\(.*?\)\)+|\[\[.*?\]\]|extern\s*"C"|\b(extern|const|__gm__)\b|\bstd::', re.S
)
_OWN_TYPES = (
    re.compile(r"enum (?:class |struct )?(?P<name>\w+) ?(?::(?P<type>[\w ]+))?\{"),
    re.compile(r"using (?P<name>\w+) ?=(?P<type>[\w *]+);"),
    re.compile(r"typedef (?P<type>[\w *]+?)\b(?P<name>\w+) ?;"),
)
_STATEMENTS = ("if", "for", "while", "switch", "catch", "constexpr")


@dataclass(frozen=True)
class Definition:
    """A function that a source file defines."""

    name: str
    head: str
    """All that stands before its name."""
    parameter_list: str
    file: Path

    @property
    def is_kernel(self) -> bool:
        return bool(re.search(r"\b__(global|aicore)__\b", self.head))

    @property
    def is_exported(self) -> bool:
        return not re.search(r"\b(static|inline|template)\b", self.head)

    @property
    def result(self) -> str:
        words = _NO_PART_OF_A_TYPE.sub(" ", self.head).split()
        # A word in capitals is a macro such as MY_API.
        return " ".join(word for word in words if not word.isupper() and not word.endswith("::"))

    def parameters(self) -> tuple[CParameter, ...]:
        parts = [part.partition("=")[0] for part in self.parameter_list.split(",")]
        if [part.strip() for part in parts] in ([""], ["void"]):
            return ()
        plain_parts = (re.sub(r"\b__gm__\b|\[\[.*?\]\]", " ", part) for part in parts)
        return tuple(parse_parameter(part, self.name) for part in plain_parts)


@dataclass(frozen=True)
class BoundFunction:
    definition: Definition
    slots: tuple[tuple[CParameter, Origin], ...]

    @property
    def origins(self) -> list[Origin]:
        return [origin for _, origin in self.slots]

    @property
    def returns_status(self) -> bool:
        return self.definition.result != "void"


def definitions_in(files: Iterable[Path]) -> Iterator[Definition]:
    for file in files:
        for statement in _statements_in(file):
            found = _DEFINITION.match(statement) if statement.endswith("{") else None
            if found and found["name"] not in _STATEMENTS and found["head"].strip():
                yield Definition(found["name"], found["head"], found["list"], file)


def _statements_in(file: Path) -> list[str]:
    code = code_of(file.read_bytes().decode("utf-8-sig", errors="replace"))
    return re.findall(r"[^;{}]*[;{}]?", code)


def _own_types(files: Iterable[Path]) -> dict[str, str]:
    """What the enumerations and aliases of the files stand for."""
    types = {}
    for statement in (each for file in files for each in _statements_in(file)):
        words = " ".join(_NO_PART_OF_A_TYPE.sub(" ", statement).split())
        if found := next(filter(None, (pattern.fullmatch(words) for pattern in _OWN_TYPES)), None):
            types[found["name"]] = (found["type"] or "int").strip().replace(" *", "*")
    return types


def _in_known_types(parameter: CParameter, own: dict[str, str]) -> CParameter:
    known = parameter.type in NUMBERS or is_pointer(parameter)
    # The parser has made `ns::Kind` into `ns Kind`.
    meant = parameter.type if known else own.get(parameter.type.split()[-1], parameter.type)
    return dataclasses.replace(parameter, type=meant)


def is_pointer(parameter: CParameter) -> bool:
    return parameter.type.endswith("*") or parameter.type in _POINTERS


def c_type_of(parameter: CParameter) -> Any:
    if parameter.type == STRING:
        return ctypes.c_char_p
    return ctypes.c_void_p if is_pointer(parameter) else NUMBERS[parameter.type]


def bind_function(operator: Operator, name: str, files: list[Path]) -> BoundFunction:
    """Whatever does not fit is refused before anything is built."""
    direct = operator.direct
    assert isinstance(direct, HostFunction)
    definition = _definition_of(operator, name.rpartition("::")[2], files)
    try:
        parameters = definition.parameters()
    except UsageError as error:
        raise UsageError(
            f"{definition.file}: {error}. A host function takes only pointers and numbers"
        ) from None
    own_types = _own_types(files)
    parameters = tuple(_in_known_types(each, own_types) for each in parameters)
    wanted = [Wanted(c.name, is_pointer(c), _handle_for(operator, c)) for c in parameters]
    origins = origins_of(operator, wanted, list(Provided))
    pairs = list(zip(parameters, origins, strict=True))
    slots = tuple((c, origin) for c, origin in pairs if origin)
    problems = [f"nothing declared is named {c.name}" for c, origin in pairs if not origin]
    problems += [f"it has no parameter for {each.name}" for each in unpassed(operator, origins)]
    problems += filter(None, (_type_problem(c, origin) for c, origin in slots))
    problems += _missing_settings(operator, direct, name, origins)
    taken = {plain(c.name) for c in parameters}
    if len(direct.names) == 1:
        problems += [f"it has no parameter {n}" for n in direct.arguments if plain(n) not in taken]
    if definition.result not in ("void", *WHOLE_NUMBERS):
        problems.append(f"it returns {definition.result}, not void or an integer status")
    if problems:
        raise UsageError(
            f"{definition.file}: {name}({', '.join(map(str, parameters))}) does not fit the "
            f"declaration: {'; '.join(problems)}. In {operator.directory / 'op.py'}, give a tensor "
            'more names with aclnn=(...), or a parameter its value as in arguments={"total": "M*N"}'
        )
    return BoundFunction(definition, slots)


def _handle_for(operator: Operator, parameter: CParameter) -> Origin | None:
    if parameter.type == COMMUNICATOR or plain(parameter.name) in ("comm", "hcclcomm"):
        return first_group(operator)
    return Provided.STREAM if parameter.type == _STREAM else None


def _definition_of(operator: Operator, name: str, files: list[Path]) -> Definition:
    every = list(definitions_in(files))
    named = [each for each in every if each.name == name]
    callable_ = [each for each in named if each.is_exported and not each.is_kernel]
    if len({" ".join(each.parameter_list.split()) for each in callable_}) > 1:
        raise UsageError(f"{callable_[0].file} defines {name} in several ways: wrap one of them")
    if callable_:
        return callable_[0]
    if named and named[0].is_kernel:
        raise UsageError(
            f"{named[0].file}: {name} is device code. Name the host function that launches the "
            "kernel with <<<...>>>, or add a file with one"
        )
    if named:
        raise UsageError(
            f"{named[0].file}: {name} is static, inline or a template, so it cannot be called from "
            "outside. Add a plain function that calls it"
        )
    others = ", ".join(dict.fromkeys(e.name for e in every if e.is_exported and not e.is_kernel))
    raise UsageError(
        f"{', '.join(map(str, operator.direct_files))} defines no function {name}. "
        f"Its host functions: {others or 'none'}"
    )


def _missing_settings(
    operator: Operator, direct: HostFunction, name: str, origins: list[Origin | None]
) -> Iterator[str]:
    dtypes = [dtype for dtype in operator.dtypes if direct.name_for(dtype) == name]
    limits = operator.limits_on("sim")
    dtypes = [d for d in dtypes if all(each.dtypes is None or d in each.dtypes for each in limits)]
    formulas = (each.formula for each in origins if isinstance(each, Computed))
    if len(dtypes) > 1 and Provided.DTYPE not in origins and not any(map(follows_dtype, formulas)):
        yield (
            f"it has no parameter dtype, so it cannot tell {' from '.join(dtypes[:2])} (set "
            "dtypes to its one dtype, or name a function for each)"
        )
    if direct.workspace_bytes and Provided.WORKSPACE not in origins:
        yield "it has no parameter workspace, but workspace_bytes is set"
    if Provided.SYMMETRIC in origins and not direct.symmetric_bytes:
        yield "it takes symmetric memory, so set symmetric_bytes"
    if first_group(operator) in origins and not operator.communicates:
        yield "it takes a communicator, so put GROUP in scalars"


def _type_problem(parameter: CParameter, origin: Origin) -> str | None:
    if not is_pointer(parameter) and parameter.type not in NUMBERS:
        return f"{parameter.name} is a {parameter.type}, and only pointers and numbers are passed"
    if isinstance(origin, Tensor) and origin.count is not None:
        return f"{origin.name} is a list of tensors, which a host function cannot be given"
    fits = _takes(parameter, origin)
    return None if fits else f"{parameter.name} cannot be passed as {parameter.type}"


def _takes(parameter: CParameter, origin: Origin) -> bool:
    if isinstance(origin, Computed):
        fixed = origin.formula
        return callable(fixed) or _takes_value(parameter, 0 if isinstance(fixed, str) else fixed)
    if origin in (Provided.DTYPE, Provided.WORKSPACE_BYTES):
        return parameter.type in WHOLE_NUMBERS
    if isinstance(origin, Attribute):
        return _takes_value(parameter, origin.default)
    if not isinstance(origin, Scalar):
        return is_pointer(parameter) and not parameter.type.endswith("**")
    if origin.value is FromCommunicator.NAME:
        return parameter.type in (STRING, COMMUNICATOR, "void*")
    return _takes_value(
        parameter, 0 if isinstance(origin.value, FromCommunicator) else origin.value
    )


def _takes_value(parameter: CParameter, value: Any) -> bool:
    if isinstance(value, tuple):
        return parameter.type.endswith("*") and parameter.type[:-1] in NUMBERS
    if value is None:
        return is_pointer(parameter)
    if isinstance(value, str):
        return parameter.type == STRING
    return parameter.type in (REALS if isinstance(value, float) else NUMBERS)
