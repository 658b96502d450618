"""The one description of an operator, from which its cases, checks and bindings follow."""

import dataclasses
import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from comm_ops.declaration.dtypes import FLOAT_DTYPES, canonical_dtype
from comm_ops.declaration.limits import MAX_RANKS, Limits
from comm_ops.declaration.parameters import (
    Attribute,
    FromCommunicator,
    Input,
    Output,
    Parameter,
    Scalar,
    ScalarValue,
    Tensor,
)
from comm_ops.declaration.shapes import RANKS, Shape, ShapeRule, Sizes, parse_dim, parse_rule
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import ShapeError, UsageError, unknown_name

Collective = Literal["all_gather", "reduce_scatter", "all_reduce", "all_to_all"]
DEVICES = ("npu", "sim", "cpu")
RESERVED_NAMES = ("group", "group_name", "out")
"""The PyTorch functions take these beside the inputs and attributes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Operator:
    name: str
    summary: str = ""
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    attributes: tuple[Attribute, ...] = ()
    scalars: tuple[Scalar, ...] = ()
    other_scalars: Mapping[str, ScalarValue] = field(default_factory=dict)
    """Values for extra scalars that someone else's build of this operator may take."""
    dtypes: tuple[str, ...] = FLOAT_DTYPES
    collective: Collective | None = None
    shape: str | None = None
    """What the numbers of `--shape` are, such as `M, K, N`. By default, the first input."""
    sample: Shape
    """The shape of the L0 case."""
    shapes: tuple[Shape, ...] = ()
    """Shapes that L1 must try beside those it derives."""
    tiles: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """By size, the kernels' tile lengths. L1 tries one below, at and above each."""
    separable: tuple[str, ...] = ()
    """Sizes along which the golden can be computed a block at a time."""
    limits: Mapping[str, Limits] = field(default_factory=dict)
    """By `all`, a device such as `npu`, or a device and chip such as `npu/ascend910b`."""
    builtin: bool = False
    """CANN ships this operator."""
    op_type: str = ""
    """The OpDef's class name. By default, the name in CamelCase."""
    based_on: str | None = None
    """The operator whose golden and unfused form this one shares."""
    sources: str = "."
    """The folder of op_host/ and op_kernel/, from the folder of op.py."""
    include_dirs: tuple[str, ...] = ()
    """More folders to find headers in, from the folder of op.py."""
    shared_sources: tuple[str, ...] = ()
    """Host source files outside op_host/ that it needs, from the folder of op.py."""
    macros: tuple[str, ...] = ()
    """Macros for its host and kernel code, each as NAME or NAME=VALUE."""
    include_first: tuple[str, ...] = ()
    """Headers that its kernel needs before its first line, from the folder of op.py."""
    kernel_options: tuple[str, ...] = ()
    """Options of the Ascend C compiler, such as --cce-auto-sync=off."""
    directory: Path = Path()
    """The folder of op.py. The catalog sets it, and the next two."""
    root: Path = Path()
    """The project that holds its golden/."""
    bundled: bool = False

    def __post_init__(self) -> None:
        camel_case = "".join(word.capitalize() for word in self.name.split("_"))
        object.__setattr__(self, "op_type", self.op_type or camel_case)
        object.__setattr__(self, "dtypes", tuple(map(canonical_dtype, self.dtypes)))
        self._check_names()
        self._check_sizes()

    def variant(self, name: str, **changes: Any) -> "Operator":
        """Another implementation of the same function, with this one's golden and cases."""
        own: dict[str, Any] = {"op_type": "", "builtin": False, "limits": {}, "sources": "."}
        own["based_on"] = self.based_on or self.name
        return dataclasses.replace(self, name=name, **{**own, **changes})

    @property
    def aclnn_name(self) -> str:
        return f"aclnn{self.op_type}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Everything that stage one takes before the workspace size, in order."""
        return self.inputs + self.attributes + self.scalars + self.outputs

    @property
    def communicates(self) -> bool:
        return any(scalar.value is FromCommunicator.NAME for scalar in self.scalars)

    @property
    def shape_rule(self) -> ShapeRule:
        return parse_rule(self.shape) if self.shape else self.inputs[0].rule

    @property
    def source_dir(self) -> Path:
        return (self.directory / self.sources).resolve()

    @property
    def has_ascendc(self) -> bool:
        return (self.source_dir / "op_kernel").is_dir()

    @property
    def has_cpu_kernel(self) -> bool:
        return (self.directory / "op_cpu").is_dir()

    def sizes_of(self, shape: Shape, ranks: int) -> Sizes:
        """The sizes of a case with this `--shape`. Each tensor's `rule.shape` takes them."""
        sizes = Sizes({RANKS: ranks})
        self.shape_rule.match(f"{self.name}'s case", shape, sizes)
        self._require_whole(sizes)
        return sizes

    def match_inputs(self, shapes: Mapping[str, Shape | None], ranks: int) -> Sizes:
        """The sizes of a call with these inputs, by name. ShapeError names the one at fault."""
        sizes = Sizes({RANKS: ranks})
        for tensor in self.inputs:
            shape = shapes.get(tensor.name)
            if shape is not None:
                tensor.rule.match(tensor.name, shape, sizes)
        self._require_whole(sizes)
        return sizes

    def limits_on(self, device: str, soc: str | None = None) -> list[Limits]:
        keys = ("all", device, f"{device}/{soc}")
        return [self.limits[key] for key in keys if key in self.limits]

    def excludes(self, device: str, soc: str | None, dtype: str, sizes: Sizes) -> str | None:
        """Why the operator does not take this dtype and these sizes on the device, if so."""
        own = Limits(dtypes=self.dtypes, ranks=range(1, MAX_RANKS + 1))
        reasons = (each.excludes(dtype, sizes) for each in [own, *self.limits_on(device, soc)])
        return next(filter(None, reasons), None)

    def dtype_of(self, tensor: Tensor, dtype: str, device: str, soc: str | None = None) -> str:
        """The dtype that `tensor` has in a call of `dtype`."""
        for limits in self.limits_on(device, soc):
            if dtype in limits.tensor_dtypes.get(tensor.name, {}):
                return limits.tensor_dtypes[tensor.name][dtype]
        return tensor.dtype or dtype

    def _require_whole(self, sizes: Sizes) -> None:
        for tensor in self.tensors:
            try:
                tensor.rule.shape(sizes)
            except ShapeError as error:
                raise ShapeError(f"{tensor.name} is ({tensor.shape}), so {error}") from None

    def _check_names(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", self.name):
            raise UsageError(f"the operator's name must be like all_gather_add, not {self.name!r}")
        if not self.inputs or not self.outputs or not self.dtypes:
            raise UsageError(f"{self.name} needs at least one input, one output and one dtype")
        names = [parameter.name for parameter in self.parameters]
        for name in names:
            if names.count(name) > 1 or not name.isidentifier():
                raise UsageError(f"parameter {name!r} must be an identifier that is used once")
        for name in (parameter.name for parameter in (*self.inputs, *self.attributes)):
            if name in RESERVED_NAMES or keyword.iskeyword(name):
                raise UsageError(
                    f"an input or attribute cannot be named {name!r}, which the Python call "
                    f"reserves: name it {name}_, which binds to the same C parameter"
                )
        if self.collective is not None and self.collective not in get_args(Collective):
            raise UsageError(unknown_name("collective", str(self.collective), get_args(Collective)))
        places = ["all", *DEVICES, *(f"{kind}/{soc}" for kind in ("npu", "sim") for soc in SOCS)]
        for key in self.limits:
            if key not in places:
                raise UsageError(unknown_name("key of limits", key, places))

    def _check_sizes(self) -> None:
        given = _symbols_revealed([self.shape_rule], "the shape")
        required = [tensor.rule for tensor in self.inputs if not tensor.optional]
        known = given & _symbols_revealed(required, "the inputs")
        used = [dim.text for tensor in self.tensors for dim in tensor.rule.dims]
        used += [output.terms for output in self.outputs] + [*self.tiles, *self.separable]
        used += [size for each in self.limits.values() for size in (*each.sizes, *each.multiples)]
        for symbol in (symbol for text in used for symbol in parse_dim(text).symbols):
            if symbol not in known:
                raise UsageError(
                    f"size {symbol} must appear both in a required input and in "
                    f"shape={self.shape_rule.text!r}"
                )
        rule = self.shape_rule
        for shape in (self.sample, *self.shapes):
            if not rule.min_axes <= len(shape) <= rule.max_axes:
                raise UsageError(f"the declared shape {shape} does not fit ({rule.text})")


def _symbols_revealed(rules: list[ShapeRule], where: str) -> set[str]:
    known = {RANKS}
    for dim in (dim for rule in rules for dim in rule.dims):
        new = [symbol for symbol in dim.symbols if symbol not in known]
        if len(new) > 1 or any(symbol in dim.over for symbol in new):
            raise UsageError(f"{' and '.join(new)} cannot be told from {dim.text} in {where}")
        known.update(new)
    return known
