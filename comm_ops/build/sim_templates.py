"""The instances of a template kernel, from its ASCENDC_TPL_* declarations."""

import itertools
import re
from dataclasses import dataclass

from comm_ops.build.sim_opdef import GE_TYPES
from comm_ops.build.sim_scan import KernelScan, macro_calls
from comm_ops.errors import UsageError

_FIELD_BITS = {"BOOL": 1, "DTYPE": 8, "DATATYPE": 8, "FORMAT": 8}
_IGNORED_SELECTIONS = ("DETERMINISTIC",)


@dataclass(frozen=True)
class Instance:
    """One way to enter a kernel."""

    key: int
    task_type: str
    template_arguments: str = ""  # with the angle brackets
    tiling_struct: str | None = None


@dataclass(frozen=True)
class _Parameter:
    name: str
    kind: str
    bits: int
    values: list[int]


def kernel_instances(scan: KernelScan) -> list[Instance]:
    declarations = scan.calls("ASCENDC_TPL_ARGS_DECL")
    if not declarations:
        return [Instance(key, scan.task_type(key)) for key in scan.tiling_keys()]
    parameters = [_parameter(scan, text) for text in declarations[0][1:] if text]
    selections = scan.calls("ASCENDC_TPL_ARGS_SEL")
    instances = [each for texts in selections for each in _selected(scan, parameters, texts)]
    if not instances:
        raise UsageError(f"{scan.kernel}: ASCENDC_TPL_SEL selects no template arguments")
    return list({instance.key: instance for instance in instances}.values())


def _split(scan: KernelScan, text: str) -> tuple[str, list[str]]:
    found = re.match(r"ASCENDC_TPL_(\w+)_(DECL|SEL)\b", text)
    known = (*_FIELD_BITS, *_IGNORED_SELECTIONS, "UINT", "KERNEL_TYPE", "TILING_STRUCT")
    if found is None or found[1] not in known or found[0] == "ASCENDC_TPL_KERNEL_TYPE_DECL":
        raise UsageError(f"{scan.kernel}: the simulator lacks {text.partition('(')[0]}")
    return found[1], macro_calls(text, found[0])[0]


def _parameter(scan: KernelScan, text: str) -> _Parameter:
    kind, (name, *words) = _split(scan, text)
    if kind != "UINT":
        return _Parameter(name, kind, _FIELD_BITS[kind], [])
    bits = scan.integer(re.sub(r"ASCENDC_TPL_(\d)_BW", r"\1", words[0]), "ASCENDC_TPL_UINT_DECL")
    return _Parameter(name, kind, bits, _values(scan, kind, words[1:]))


def _values(scan: KernelScan, kind: str, words: list[str]) -> list[int]:
    def number(word: str) -> int:
        if ge_type := GE_TYPES.get(word.removeprefix("C_")):
            return ge_type.code
        return scan.integer(word, f"ASCENDC_TPL_{kind}")

    if kind != "UINT":
        return [number(word) for word in words]
    values = [number(word) for word in words[1:]]
    if words[0] == "ASCENDC_TPL_UI_LIST":
        return values
    end = 1 + 2 * values[0]
    ranges = zip(values[1:end:2], values[2:end:2], strict=False)
    return [value for low, high in ranges for value in range(low, high + 1)] + values[end:]


def _selected(scan: KernelScan, parameters: list[_Parameter], texts: list[str]) -> list[Instance]:
    chosen: dict[str, list[int]] = {}
    task_type, tiling_struct = None, None
    for kind, words in (_split(scan, text) for text in texts if text):
        if kind == "KERNEL_TYPE":
            task_type = scan.checked_task_type(words[0].replace("ASCENDC_TPL_", "KERNEL_TYPE_"))
        elif kind == "TILING_STRUCT":
            tiling_struct = words[0]
        elif kind not in _IGNORED_SELECTIONS:
            chosen[words[0]] = _values(scan, kind, words[1:])
    for parameter in parameters:
        values = chosen.get(parameter.name)
        if not values or (parameter.kind == "UINT" and not {*values} <= {*parameter.values}):
            raise UsageError(
                f"{scan.kernel}: each ASCENDC_TPL_ARGS_SEL must give {parameter.name} values "
                "that ASCENDC_TPL_ARGS_DECL declares"
            )
    instances = []
    for row in itertools.product(*(chosen[parameter.name] for parameter in parameters)):
        key, shift, arguments = 0, 0, []
        for parameter, value in zip(parameters, row, strict=True):
            key |= (parameter.values.index(value) if parameter.kind == "UINT" else value) << shift
            shift += parameter.bits
            arguments.append(_argument(parameter, value))
        text = f"<{', '.join(arguments)}>"
        instances.append(Instance(key, task_type or scan.task_type(key), text, tiling_struct))
    return instances


def _argument(parameter: _Parameter, value: int) -> str:
    types = {each.code: each.in_kernel for each in GE_TYPES.values()}
    return types.get(value, "void") if parameter.kind == "DATATYPE" else str(value)
