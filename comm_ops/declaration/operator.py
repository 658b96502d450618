"""The one description of an operator, from which its cases, checks and bindings follow."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.declaration.direct import Direct, check_direct
from comm_ops.declaration.dtypes import FLOAT_DTYPES, canonical_dtype
from comm_ops.declaration.functions import Function, parameter_names
from comm_ops.declaration.groups import Group, group_sizes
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
from comm_ops.declaration.pytorch_fields import Placement, check_pytorch_fields, lapsed_fields
from comm_ops.declaration.repository import Repository, check_source_fields
from comm_ops.declaration.rows import Row, read_row, rows_of
from comm_ops.declaration.shapes import RANKS, Shape, ShapeRule, Sizes, parse_rule
from comm_ops.declaration.validation import DEVICES, RESERVED_NAMES, validate
from comm_ops.declaration.values import Values, sizes_following, solve
from comm_ops.errors import UsageError, unknown_name

__all__ = ["DEVICES", "RESERVED_NAMES", "Collective", "Operator"]

Collective = Literal["all_gather", "reduce_scatter", "all_reduce", "all_to_all"]
# Equal to FLOAT_DTYPES, but another object, so that leaving `dtypes` out can be told.
_UNSTATED_DTYPES = (*FLOAT_DTYPES,)
_KINDS: dict[str, type] = {
    "inputs": Input,
    "outputs": Output,
    "attributes": Attribute,
    "scalars": Scalar,
    "groups": Group,
    "builtin_gaps": Gap,
    "per_rank": str,
    "after": str,
    "aclnn_order": str,
    "fixed_per_communicator": str,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Operator:
    name: str
    summary: str = ""
    inputs: tuple[Input, ...] = ()
    outputs: tuple[Output, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    scalars: tuple[Scalar, ...] = ()
    aclnn_order: tuple[str, ...] = ()
    """The names of all parameters, if the C call does not take them in the order above."""
    other_scalars: Mapping[str, ScalarValue] = field(default_factory=dict)
    """Values for extra scalars that someone else's build of this operator may take."""
    groups: tuple[Group, ...] = ()
    """Its communicators, if it has several or shapes name one. GROUP alone needs no entry."""
    dtypes: tuple[str, ...] = _UNSTATED_DTYPES
    """Those that a call can have. By default, those of `dtype_rows`, or else the three floats."""
    dtype_rows: tuple[Mapping[str, Any], ...] = ()
    """The combinations: each gives dtypes by tensor, and by attribute the value that it is for."""
    dtype_from: str | None = None
    """The tensor whose dtype is that of the call. By default, the first with no fixed one."""
    collective: Collective | None = None
    shape: str | None = None
    """What the numbers of `--shape` are, such as `M, K, N`. By default, the first input."""
    sizes: Mapping[str, str | Function] = field(default_factory=dict)
    """Sizes that follow from others: each is the name of an int attribute, or a function."""
    case_sizes: Mapping[str, Function] = field(default_factory=dict)
    """Sizes that inputs have, but `shape` does not. A function gives each in a case. In a call
    without such an input it is 0."""
    per_rank: tuple[str, ...] | None = None
    """The sizes, attributes and optional inputs that may differ between ranks. By default, the
    optional inputs."""
    fixed_per_communicator: tuple[str, ...] = ()
    """Attributes and sizes that must be the same in all calls on one communicator."""
    requires: Function | tuple[Function, ...] = ()
    """Each returns the rule that a call breaks, or None. They hold for every implementation."""
    mistakes: Function | None = None
    """Returns more mistakes for L2, by name. Each gives some attributes other values, or some
    tensors other shapes; None passes NULL."""
    after: tuple[str, ...] = ()
    """The operators that run before it in a chain, and provide its `taken_from` inputs."""
    sample: Shape = ()
    """The shape of the L0 case."""
    shapes: tuple[Shape, ...] = ()
    """Shapes that L1 must try beside those it derives."""
    tiles: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """By size, the kernels' tile lengths. L1 tries one below, at and above each."""
    params: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Choices that the golden's make_inputs offers, such as routings. The usual one is first."""
    scenarios: Function | None = None
    """Returns the Scenarios for R ranks, which replace the derived cases of L0 and L1."""
    separable: tuple[str, ...] = ()
    """Sizes along which the golden can be computed a block at a time."""
    leading_axes: str | None = None
    """A size on the first axis of some tensors. In PyTorch, more axes may follow that one."""
    autocast: bool = False
    """It is a product, so torch.autocast casts its inputs as it does those of torch.addmm."""
    placements: Mapping[str, Placement] = field(default_factory=dict)
    """How its DTensors are split, by tensor. The tensors that it leaves out are replicated."""
    limits: Mapping[str, Limits] = field(default_factory=dict)
    """By `all`, a device such as `npu`, or a device and chip such as `npu/ascend910b`."""
    builtin: bool = False
    """CANN ships this operator."""
    builtin_gaps: tuple[Gap, ...] = ()
    """What CANN's own build lacks, by chip and release."""
    op_type: str = ""
    """The OpDef's class name. By default, the name in CamelCase."""
    aclnn: str = ""
    """The function of its op_api that is called, such as aclnnAddV2. By default, aclnn<op_type>."""
    based_on: str | None = None
    """The operator whose golden and unfused form this one shares."""
    repository: str = ""
    """Names the project's repositories/<name>.toml. The paths below then start at its root, and
    otherwise at the folder of op.py."""
    sources: str = "."
    """The folder of op_host/ and op_kernel/."""
    direct: Direct | None = None
    """If it has no OpDef: its files in `sources`, and the function that launches its kernels."""
    include_dirs: tuple[str, ...] = ()
    """More folders to find headers in."""
    shared_sources: tuple[str, ...] = ()
    """Host source files outside op_host/ that it needs, and folders to search for such files."""
    skipped_sources: tuple[str, ...] = ()
    """Host files and folders that are compiled only if the rest calls them, and they compile."""
    macros: tuple[str, ...] = ()
    """Macros for its host and kernel code, each as NAME or NAME=VALUE."""
    host_macros: tuple[str, ...] = ()
    include_first: tuple[str, ...] = ()
    """Headers that its kernel needs before its first line."""
    kernel_file: str = ""
    """From op_kernel/. By default, the file that the OpDef names."""
    kernel_options: tuple[str, ...] = ()
    """Options of the Ascend C compiler, such as --cce-auto-sync=off."""
    per_soc: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By SoC, its kernel_file, or more entries for the tuples above."""
    op_api: bool = True
    """False makes the simulator call the OpDef's own entry, and not the hand-written op_api."""
    directory: Path = Path()
    """The folder of op.py. The catalog sets it, and the next four."""
    root: Path = Path()
    """The project that holds its golden/."""
    bundled: bool = False
    written_at: str = ""
    """The file and line of this declaration."""
    checkout: Repository | None = None
    """What its repository's description says about the folder of its sources."""
    parts: tuple["Operator", ...] = ()
    """If this stands for a whole chain, its steps. Only `whole_of` sets it."""

    def __post_init__(self) -> None:
        camel_case = "".join(word.capitalize() for word in self.name.split("_"))
        object.__setattr__(self, "op_type", self.op_type or camel_case)
        for name, kind in _KINDS.items():
            given = getattr(self, name)
            if isinstance(given, kind) or not all(isinstance(each, kind) for each in given or ()):
                raise UsageError(
                    f"{name} must be a tuple of {kind.__name__}, such as (a,) or (a, b)"
                )
        varying = [tensor.name for tensor in self.tensors if not tensor.dtype]
        if self.dtype_from not in (None, *varying):
            raise UsageError(
                unknown_name("tensor with no fixed dtype", self.dtype_from or "", varying)
            )
        dtypes = self.dtypes
        if self.dtype_rows and dtypes is _UNSTATED_DTYPES:
            dtypes = tuple(dict.fromkeys(read_row(self, row).dtype for row in self.dtype_rows))
        object.__setattr__(self, "dtypes", tuple(map(canonical_dtype, dtypes)))
        check_source_fields(self)
        validate(self)
        check_pytorch_fields(self)
        check_direct(self)

    def variant(self, name: str, **changes: Any) -> "Operator":
        """Another implementation of the same function, with this one's golden and cases."""
        own: dict[str, Any] = {"op_type": "", "builtin": False, "limits": {}, "sources": "."}
        own |= {"aclnn": "", "op_api": True, "builtin_gaps": (), "direct": None}
        if changes.keys() & {"inputs", "attributes", "scalars", "outputs"}:
            own["aclnn_order"] = ()
        own["based_on"] = self.based_on or self.name
        dropped = {each.name for each in self.attributes} | {*self.sizes, *self.base_sizes}
        dropped -= {each.name for each in changes.get("attributes", self.attributes)}
        dropped -= {*changes.get("sizes", self.sizes)}
        dropped -= {*parse_rule(changes.get("shape") or self.shape_rule.text).symbols}
        own["fixed_per_communicator"] = tuple(
            each for each in self.fixed_per_communicator if each not in dropped
        )
        if "dtype_rows" in changes:
            own["dtypes"] = _UNSTATED_DTYPES
        own |= lapsed_fields(self, changes)
        return dataclasses.replace(self, name=name, **{**own, **changes})

    @property
    def aclnn_name(self) -> str:
        return self.aclnn or f"aclnn{self.op_type}"

    @property
    def aclnn_header(self) -> str:
        """CANN gives each later version of an entry a header of its own."""
        version = re.fullmatch(rf"aclnn{self.op_type}V(\d+)", self.aclnn) if self.builtin else None
        return f"aclnn_{self.name}_v{version[1]}.h" if version else f"aclnn_{self.name}.h"

    @property
    def leading(self) -> str | None:
        """The tensor whose dtype is that of the call."""
        return self.dtype_from or next((each.name for each in self.tensors if not each.dtype), None)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Everything that stage one takes before the workspace size, in order."""
        outputs = tuple(output for output in self.outputs if not output.overwrites)
        declared = self.inputs + self.attributes + self.scalars + outputs
        if not self.aclnn_order:
            return declared
        return tuple(sorted(declared, key=lambda each: self.aclnn_order.index(each.name)))

    @property
    def communicates(self) -> bool:
        if self.direct and self.direct.symmetric_bytes:
            return True
        return any(scalar.value is FromCommunicator.NAME for scalar in self.scalars)

    @property
    def takes_rank(self) -> bool:
        return any(scalar.value is FromCommunicator.RANK for scalar in self.scalars)

    @property
    def shape_rule(self) -> ShapeRule:
        if self.shape or not self.tensors:
            return parse_rule(self.shape or "")
        return self.tensors[0].rule

    @property
    def base_sizes(self) -> tuple[str, ...]:
        """The sizes that a case gives. The others are derived."""
        return (RANKS, *(group.name for group in self.groups), *self.shape_rule.symbols)

    @functools.cached_property
    def case_only_sizes(self) -> frozenset[str]:
        """Those of `shape` that no call has: they serve only to make up a case."""
        if not self.case_sizes:
            return frozenset()
        used = {symbol for tensor in self.tensors for symbol in tensor.rule.symbols}
        counts = {RANKS, *(group.name for group in self.groups)}
        return frozenset(self.shape_rule.symbols) - used - counts - self.sizes.keys()

    @property
    def requirements(self) -> tuple[Function, ...]:
        return self.requires if isinstance(self.requires, tuple) else (self.requires,)

    @functools.cached_property
    def rows(self) -> tuple[Row, ...]:
        return rows_of(self)

    @functools.cached_property
    def differing(self) -> frozenset[str]:
        """The sizes, attributes and optional inputs that may differ between ranks."""
        optional = (tensor.name for tensor in self.inputs if tensor.optional)
        listed = set(optional if self.per_rank is None else self.per_rank)
        listed |= {a for size, a in self.sizes.items() if isinstance(a, str) and size in listed}
        for size, function in self.case_sizes.items():
            listed |= {size} if {*listed, "rank"} & {*parameter_names(function)} else set()
        return frozenset(listed | sizes_following(self, listed | {"rank"}))

    @functools.cached_property
    def is_basic(self) -> bool:
        """Whether shape strings and one dtype describe its call, the same on every rank."""
        on_tensors: list[Any] = [each.count or each.longer for each in self.tensors]
        on_tensors += [each.or_shape for each in self.inputs]
        on_tensors += [o.overwrites or o.only_if or callable(o.moved) for o in self.outputs]
        on_attributes = [each.choose or each.is_list or each.transposes for each in self.attributes]
        fields: list[Any] = [self.groups, self.dtype_rows, self.sizes, self.per_rank, self.requires]
        fields += [self.after, self.parts, self.params, self.scenarios, self.case_sizes]
        return not any((*fields, *on_tensors, *on_attributes, not self.inputs, not self.outputs))

    @property
    def source_dir(self) -> Path:
        return self.path_of(self.sources)

    @property
    def has_ascendc(self) -> bool:
        """Whether it has the sources of an aclnn call: an OpDef, its tiling and its kernel."""
        return not self.direct and (self.source_dir / "op_kernel").is_dir()

    @property
    def runs_on_sim(self) -> bool:
        return bool(self.direct) or self.has_ascendc

    @property
    def direct_files(self) -> list[Path]:
        names = self.direct.file_names if self.direct else ()
        return [(self.source_dir / name).resolve() for name in names]

    @property
    def has_cpu_kernel(self) -> bool:
        return (self.directory / "op_cpu").is_dir()

    def as_given(self, tensor: Input, attributes: Mapping[str, Any]) -> Input:
        """With the rule that it follows in a call with these attributes."""
        swapped = (
            each.transposes == tensor.name and attributes[each.name] for each in self.attributes
        )
        return tensor.transposed() if any(swapped) else tensor

    def path_of(self, written: str) -> Path:
        """The file or folder that a path in op.py means."""
        return ((self.checkout.root if self.checkout else self.directory) / written).resolve()

    def sizes_of(self, shape: Shape, ranks: int, groups: Mapping[str, int] | None = None) -> Sizes:
        """The sizes that this `--shape` gives. `groups` has rank counts other than the usual."""
        sizes = Sizes({RANKS: ranks, **group_sizes(self.groups, ranks, groups or {})})
        self.shape_rule.match(f"{self.name}'s case", shape, sizes)
        self._require_whole(sizes)
        return sizes

    def match_inputs(
        self,
        shapes: Mapping[str, Shape | None],
        ranks: int,
        known: Mapping[str, Any] | None = None,
    ) -> Sizes:
        """The sizes of a call with these inputs, by name. ShapeError names the one at fault.

        `known` has what derived sizes need: attributes, `rank`, `soc` and groups' rank counts.
        """
        defaults = {each.name: each.default for each in self.attributes}
        context = {**defaults, "rank": 0, "soc": None, **(known or {})}
        sizes = Sizes({RANKS: ranks, **group_sizes(self.groups, ranks, context)})
        solve(self, Values(self, sizes, context), shapes)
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

    def excludes_hosts(self, device: str, soc: str | None, ranks: int, hosts: int) -> str | None:
        """Why a communicator of this many ranks cannot span this many hosts, if so."""
        if hosts > 1 and any(each.needs_one_host(ranks) for each in self.limits_on(device, soc)):
            return f"on {soc}, {self.name} needs its {ranks} cards in one host, not in {hosts}"
        return None

    def dtype_of(self, tensor: Tensor, dtype: str, device: str, soc: str | None = None) -> str:
        """The dtype that `tensor` has in a call of `dtype`, by the first row for it."""
        rows = (row.tensors.get(tensor.name) for row in self.rows if row.dtype == dtype)
        usual = next(rows, None) or tensor.dtype or dtype
        return self.device_dtype(tensor, dtype, device, soc) or usual

    def device_dtype(self, tensor: Tensor, dtype: str, device: str, soc: str | None) -> str | None:
        """The dtype that the device's limits demand of `tensor`, if they do."""
        for limits in self.limits_on(device, soc):
            if dtype in limits.tensor_dtypes.get(tensor.name, {}):
                return limits.tensor_dtypes[tensor.name][dtype]
        return None

    def _require_whole(self, sizes: Sizes) -> None:
        for tensor in self.tensors:
            if all(symbol in sizes.values for symbol in tensor.rule.symbols):
                tensor.shape_at(sizes)
