"""An operator with no OpDef, whose own host code launches its kernels with `<<<...>>>`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.functions import Function, call_by_name, mistake_in, parameter_names
from comm_ops.declaration.shapes import parse_dim
from comm_ops.declaration.values import CONTEXT, INDEX, Values, sizes_following
from comm_ops.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from comm_ops.declaration.operator import Operator

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx")
DTYPE = "dtype"
"""The name under which a function in `arguments` gets the dtype of the call."""

Formula = bool | int | float | str | Function | None
"""A fixed value, a product of sizes such as `M*N`, or a function."""


@dataclass(frozen=True)
class Direct:
    files: str | tuple[str, ...]
    """The files to compile, from the operator's `sources`."""
    name: str | Mapping[str, str]
    """What is called, or by dtype what is called for it."""
    _: KW_ONLY
    arguments: Mapping[str, Formula] = field(default_factory=dict)
    """By name, the parameters that are no tensor, attribute, scalar or size."""
    symmetric_bytes: int = 0
    """The size of the shmem heap, which is then set up over the communicator."""

    def __post_init__(self) -> None:
        if not isinstance(self.files, str | tuple | list) or not self.file_names:
            raise UsageError(f'files must be like "add.asc" or a tuple of such, not {self.files!r}')
        for file in self.file_names:
            if not isinstance(file, str) or not file.endswith(SOURCE_SUFFIXES) or "\0" in file:
                raise UsageError(f"{file!r} must be a file that ends in .asc, .cpp, .cc or .cxx")
        if isinstance(self.name, Mapping):
            by_dtype = {canonical_dtype(str(dtype)): name for dtype, name in self.name.items()}
            object.__setattr__(self, "name", by_dtype)
        if not isinstance(self.arguments, Mapping) or not all(
            isinstance(name, str) for name in self.arguments
        ):
            raise UsageError('arguments must be like {"totalLength": "M*N", "blockDim": 8}')
        if type(self.symmetric_bytes) is not int or not 0 <= self.symmetric_bytes < 2**63:
            raise UsageError(
                f"symmetric_bytes must be a number of bytes, not {self.symmetric_bytes!r}"
            )

    @property
    def file_names(self) -> tuple[str, ...]:
        return (self.files,) if isinstance(self.files, str) else tuple(self.files)

    @property
    def names(self) -> tuple[str, ...]:
        by_dtype = self.name.values() if isinstance(self.name, Mapping) else [self.name]
        return tuple(dict.fromkeys(by_dtype))

    def name_for(self, dtype: str) -> str:
        return self.name[dtype] if isinstance(self.name, Mapping) else self.name

    def formulas(self) -> dict[str, Formula]:
        return dict(self.arguments)

    def _require_names(self, pattern: str, example: str) -> None:
        for name in self.names:
            if not isinstance(name, str) or not re.fullmatch(pattern, name, re.ASCII):
                raise UsageError(f"the name in {type(self).__name__} must be like {example}")


@dataclass(frozen=True)
class HostFunction(Direct):
    """A function that takes device pointers, numbers and a stream."""

    _: KW_ONLY
    workspace_bytes: int | str | Function = 0
    """The size of the memory that its parameter `workspace` gets."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names(r"([A-Za-z_]\w*::)*[A-Za-z_]\w*", '"add_custom_do"')

    def formulas(self) -> dict[str, Formula]:
        return {**self.arguments, "workspace_bytes": self.workspace_bytes}


@dataclass(frozen=True)
class TorchOp(Direct):
    """An operator that its source registers with TORCH_LIBRARY."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names(r"\w+::\w+(\.\w+)?", '"my_ops::add" or "my_ops::add.out"')


def value_of(formula: Formula, values: Values, dtype: str) -> Any:
    if callable(formula):
        return call_by_name(formula, values.adding(**{DTYPE: dtype}))
    return parse_dim(formula).evaluate(values.sizes) if isinstance(formula, str) else formula


def follows_dtype(formula: Formula) -> bool:
    return callable(formula) and DTYPE in parameter_names(formula)


def sizes_of_a_call(operator: Operator) -> list[str]:
    """Those that have one value in each call."""
    every = dict.fromkeys((*operator.base_sizes, *operator.sizes, *operator.case_sizes))
    without = {*operator.case_only_sizes, *sizes_following(operator, {INDEX})}
    return [size for size in every if size not in without]


def check_direct(operator: Operator) -> None:
    direct = operator.direct
    if direct is None:
        return
    if not isinstance(direct, HostFunction | TorchOp):
        raise UsageError(
            'direct must be like HostFunction("add.asc", "add_do") or '
            f'TorchOp("add.asc", "my_ops::add"), not {direct!r}'
        )
    of_an_opdef = ("builtin", "aclnn", "kernel_file", "shared_sources", "skipped_sources")
    for name in (name for name in of_an_opdef if getattr(operator, name)):
        raise UsageError(f"{name} is for an operator with an OpDef, so it cannot go with direct")
    for dtype in operator.dtypes if isinstance(direct.name, Mapping) else ():
        if dtype not in direct.name:
            raise UsageError(f"direct names nothing to call for {dtype}: add it, or narrow dtypes")
    if isinstance(direct, TorchOp):
        for row in operator.rows:
            if "int4" in row.tensors.values():
                raise UsageError("torch has no int4: declare the dtype that it is packed in")
    sizes = sizes_of_a_call(operator)
    others = [each.name for each in (*operator.attributes, *operator.inputs)]
    for name, formula in direct.formulas().items():
        _check_formula(name, formula, sizes, [*sizes, *others, *CONTEXT, DTYPE])


def _check_formula(name: str, formula: Any, sizes: Collection[str], known: Collection[str]) -> None:
    if callable(formula):
        for taken in (each for each in parameter_names(formula) if each not in known):
            raise mistake_in(formula, f"takes an {unknown_name('name', taken, known)}")
    elif isinstance(formula, str):
        for symbol in (each for each in parse_dim(formula).symbols if each not in sizes):
            raise UsageError(f"{name} has an {unknown_name('size', symbol, sizes)}")
    elif not isinstance(formula, bool | int | float | None):
        raise UsageError(
            f'{name} must be a number, None, sizes such as "M*N" or a function, not {formula!r}'
        )


def require_direct_runs(operator: Operator, device: str, impl: str) -> None:
    """Its kernels run only in the simulator, and only as its own host code launches them."""
    start = f"{operator.name} is launched directly"
    if device == "npu":
        raise UsageError(
            f"{start}, and comm-ops builds such sources only for --device sim. On a card, build "
            "them with CANN, and check a Python function that calls them: --impl FILE.py:FUNC"
        )
    if device == "cpu" and not operator.has_cpu_kernel:
        raise UsageError(f"{start}, and has no CPU kernel (op_cpu/): use --device sim")
    if device == "sim" and impl == "torch":
        raise UsageError(
            f"{start}, so comm-ops has no PyTorch function for it. A run calls it without --impl; "
            "for your own program, build it with comm-ops compile --shared"
        )
