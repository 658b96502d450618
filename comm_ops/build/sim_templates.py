"""The instances of a template kernel, from its ASCENDC_TPL_* declarations."""

import functools
import itertools
import re
from dataclasses import dataclass

from comm_ops.build.sim_opdef import GE_TYPES, SocConfig
from comm_ops.build.sim_scan import DATA_TYPES_HEADER, KernelScan, macro_calls
from comm_ops.errors import UsageError

_FIELD_BITS = {"BOOL": 1, "DTYPE": 8, "DATATYPE": 8, "FORMAT": 8, "KERNEL_TYPE": 8}
_OTHER_KINDS = ("UINT", "SHARED_KERNEL_TYPE", "TILING_STRUCT", "DETERMINISTIC")
_TENSOR = re.compile(r"ASCENDC_TPL_(INPUT|OUTPUT)\s*\((.*)\)")
# The values of template_constants.h.
_LIST = 1
_TASK_TYPES = {
    0: "KERNEL_TYPE_AIV_ONLY",
    1: "KERNEL_TYPE_AIC_ONLY",
    4: "KERNEL_TYPE_MIX_AIV_1_0",
    5: "KERNEL_TYPE_MIX_AIC_1_0",
    6: "KERNEL_TYPE_MIX_AIC_1_1",
    7: "KERNEL_TYPE_MIX_AIC_1_2",
}


@dataclass(frozen=True)
class Instance:
    """One way to enter a kernel."""

    key: int
    task_type: str
    template_arguments: str = ""  # with the angle brackets
    tiling_struct: str | None = None
    deterministic: bool = False


@dataclass(frozen=True)
class _Parameter:
    name: str
    kind: str
    bits: int
    values: list[int]  # of a UINT
    only: int | None = None  # the value that a tensor of the row fixes


def follows_tensors(scan: KernelScan) -> bool:
    """Whether the instances depend on the row of types."""
    return bool(scan.calls("ASCENDC_TPL_INPUT") or scan.calls("ASCENDC_TPL_OUTPUT"))


def kernel_instances(scan: KernelScan, config: SocConfig, combination: int) -> list[Instance]:
    if not scan.is_template():
        return [Instance(key, scan.task_type(key)) for key in scan.tiling_keys()]
    declarations = [text for text in scan.calls("ASCENDC_TPL_ARGS_DECL")[0][1:] if text]
    parameters = [_parameter(scan, text, config, combination) for text in declarations]
    # CANN reads only the first list, although a kernel may include another operator's too.
    first_list = ",".join(next(iter(scan.calls("ASCENDC_TPL_SEL")), []))
    selections = macro_calls(first_list, "ASCENDC_TPL_ARGS_SEL")
    if not selections:
        raise UsageError(f"{scan.kernel}: ASCENDC_TPL_SEL selects no template arguments")
    instances = [each for texts in selections for each in _selected(scan, parameters, texts)]
    return list({instance.key: instance for instance in instances}.values())


def _split(scan: KernelScan, text: str) -> tuple[str, list[str]]:
    found = re.match(r"ASCENDC_TPL_(\w+)_(DECL|SEL)\b", text)
    if found is None or found[1] not in (*_FIELD_BITS, *_OTHER_KINDS):
        raise UsageError(f"{scan.kernel}: the simulator does not support {text.partition('(')[0]}")
    return found[1], [word for word in macro_calls(text, found[0])[0] if word]


def _parameter(scan: KernelScan, text: str, config: SocConfig, combination: int) -> _Parameter:
    kind, (name, *words) = _split(scan, text)
    if kind == "UINT":
        bits = scan.integer(words[0], "ASCENDC_TPL_UINT_DECL")
        return _Parameter(name, kind, bits, _values(scan, kind, words[1:]))
    only = None
    for found in filter(None, map(_TENSOR.fullmatch, words)):
        tensors = config.inputs if found[1] == "INPUT" else config.outputs
        index = scan.integer(found[2], f"ASCENDC_TPL_{found[1]}")
        if index >= len(tensors):
            raise UsageError(f"{scan.kernel}: the OpDef has no tensor for {found[0]}")
        tensor = tensors[index]
        ge_type = (tensor.kernel_types or tensor.types)[combination]
        only = _codes().get(
            f"FORMAT_{tensor.formats[combination]}" if kind == "FORMAT" else ge_type
        )
    return _Parameter(name, kind, _FIELD_BITS[kind], [], only)


@functools.cache
def _codes() -> dict[str, int]:
    found = re.findall(r"#define (\w+) (\d+)", DATA_TYPES_HEADER.read_text(encoding="utf-8"))
    return {name: int(code) for name, code in found}


def _values(scan: KernelScan, kind: str, words: list[str]) -> list[int]:
    def number(word: str) -> int:
        code = _codes().get(word.rpartition("::")[2].removeprefix("C_"))
        return scan.integer(word, f"ASCENDC_TPL_{kind}") if code is None else code

    if kind != "UINT":
        return [number(word) for word in words]
    form, *values = map(number, words)
    if form == _LIST:
        return values
    end = 1 + 2 * values[0]
    ranges = zip(values[1:end:2], values[2:end:2], strict=False)
    return [value for low, high in ranges for value in range(low, high + 1)] + values[end:]


def _selected(scan: KernelScan, parameters: list[_Parameter], texts: list[str]) -> list[Instance]:
    chosen: dict[str, list[int]] = {}
    task_type, tiling_struct, deterministic = None, None, False
    for kind, words in (_split(scan, text) for text in texts if text):
        if kind == "KERNEL_TYPE":
            task_type = _TASK_TYPES.get(scan.integer(words[0], "ASCENDC_TPL_KERNEL_TYPE_SEL"))
        elif kind == "TILING_STRUCT":
            tiling_struct = ",".join(words)
        elif kind == "DETERMINISTIC":
            deterministic = bool(scan.integer(words[0], "ASCENDC_TPL_DETERMINISTIC_SEL"))
        else:
            chosen[words[0]] = _values(scan, kind, words[1:])
    for parameter in parameters:
        values = chosen.get(parameter.name)
        if not values or (parameter.kind == "UINT" and not {*values} <= {*parameter.values}):
            raise UsageError(
                f"{scan.kernel}: each ASCENDC_TPL_ARGS_SEL must give {parameter.name} values "
                "that ASCENDC_TPL_ARGS_DECL declares"
            )
        chosen[parameter.name] = [value for value in values if parameter.only in (None, value)]
    instances = []
    for row in itertools.product(*(chosen[parameter.name] for parameter in parameters)):
        key, shift, arguments, own_type = 0, 0, [], task_type
        for parameter, value in zip(parameters, row, strict=True):
            key |= (parameter.values.index(value) if parameter.kind == "UINT" else value) << shift
            shift += parameter.bits
            arguments.append(_argument(parameter, value))
            own_type = _TASK_TYPES.get(value) if parameter.kind == "KERNEL_TYPE" else own_type
        text = f"<{', '.join(arguments)}>"
        own_type = own_type or scan.task_type(key)
        instances.append(Instance(key, own_type, text, tiling_struct, deterministic))
    return instances


def _argument(parameter: _Parameter, value: int) -> str:
    if parameter.kind != "DATATYPE":
        return str(value)
    return next((each.in_kernel for each in GE_TYPES.values() if each.code == value), "void")
