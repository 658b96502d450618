"""Writes the declaration of an operator whose sources stay where they are."""

import dataclasses
import keyword
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.declaration import Attribute, Input, Operator, Output, Scalar, list_operators
from comm_ops.declaration.operator import RESERVED_NAMES
from comm_ops.declaration.parameters import FromCommunicator, Parameter
from comm_ops.errors import UsageError
from comm_ops.scaffold.build_needs import find_build_needs
from comm_ops.scaffold.draft import Draft, DraftParameter, read_draft
from comm_ops.scaffold.literals import literal
from comm_ops.scaffold.project import TEST_FILE, template_files
from comm_ops.scaffold.reuse import variant_declaration

_GOLDEN = '''\
from collections.abc import Sequence

import numpy as np

from comm_ops.errors import UsageError

ByRank = Sequence[np.ndarray]


def golden({parameters}):
    """Takes every rank's inputs in float64, and returns this rank's {outputs}."""
    raise UsageError(f"the golden is not written yet: write it in {{__file__}}")
'''
_SHAPE_ADVICE = """\
# TODO: an OpDef does not state shapes. Give each tensor its rule, such as "M, N" or "R*M, N"
# (R is the rank count), and set `sample` to a shape that the operator takes.
"""


def adopted_files(
    name: str, project: Path, sources: Path, include_dirs: Sequence[Path]
) -> dict[str, str]:
    for folder in (sources, *include_dirs):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    needs = find_build_needs(sources, include_dirs)
    draft = read_draft(name, sources, needs.include_dirs)
    # Shapes cannot be read from the sources, but those of an operator that we ship are known.
    known = next((each for each in list_operators() if each.op_type == draft.op_type), None)
    communicates = any(each.value is FromCommunicator.NAME for each in draft.parameters)
    home = Path("experimental", "mc2" if communicates else "math", name)

    def from_home(folder: Path) -> str:
        inside = folder.is_relative_to(project)
        return f"../../../{folder.relative_to(project)}" if inside else str(folder)

    settings: dict[str, Any] = {"name": name, "op_type": draft.op_type}
    build: dict[str, Any] = {"sources": from_home(sources)}
    for field in ("include_dirs", "shared_sources", "include_first"):
        paths = getattr(needs, field)
        build |= {field: tuple(map(from_home, paths))} if paths else {}
    if known and not known.is_basic:
        # Its functions, chain and cases cannot be written out again, so they are taken as they are.
        declaration = variant_declaration(known, draft, settings | build)
        return {
            str(home / "op.py"): _build_advice(needs.problem) + declaration,
            **template_files(name, only=TEST_FILE),
        }
    settings |= {"dtypes": draft.dtypes} if draft.dtypes else {}
    settings |= {"sample": (240, 256)}
    for field in ("summary", "collective", "shape", "sample", "separable") if known else ():
        settings |= {field: getattr(known, field)} if getattr(known, field) else {}
    settings |= build
    declared = [_declared(parameter, draft, known) for parameter in draft.parameters]
    declaration = _declaration(draft, declared, settings, shapes_known=bool(known))
    return {
        str(home / "op.py"): _build_advice(needs.problem) + declaration,
        f"golden/{name}.py": _golden([parameter for parameter, _ in declared]),
        **template_files(name, only=TEST_FILE),
    }


def _build_advice(problem: str) -> str:
    text = f"TODO: the simulator cannot build this operator yet: {problem}"
    lines = textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines) if problem else ""


def _declared(each: DraftParameter, draft: Draft, known: Operator | None) -> tuple[Parameter, bool]:
    """The parameter, and whether its value is only a placeholder."""
    in_python = each.role == "input" or isinstance(each.value, bool | int | float | str)
    taken = ("rank", *RESERVED_NAMES) if in_python else ("rank",)
    name = f"{each.name}_" if keyword.iskeyword(each.name) or each.name in taken else each.name
    binds_unaided = ("", plain(name), "out" if len(draft.of_role("output")) == 1 else "")
    aclnn = () if plain(each.in_header) in binds_unaided else (each.in_header,)
    spellings = {plain(each.name), plain(each.in_header)}
    for same in known.parameters if known else ():
        if spellings & {plain(word) for word in (same.name, *same.aclnn)}:
            return dataclasses.replace(same, name=name, aclnn=aclnn), False
    if each.role == "scalar":
        if isinstance(each.value, bool | int | float | str):
            return Attribute(name, each.value, aclnn=aclnn), not each.value_is_known
        return Scalar(name, each.value, aclnn=aclnn), not each.value_is_known
    own_dtype = len(set(each.dtypes)) == 1 and each.dtypes != draft.of_role("input")[0].dtypes
    kind = Input if each.role == "input" else Output
    shape = known.inputs[0].shape if known else "N..."
    dtype = each.dtypes[0] if own_dtype else None
    return kind(name, shape, aclnn=aclnn, dtype=dtype, optional=each.optional), bool(known)


def _declaration(
    draft: Draft,
    declared: Sequence[tuple[Parameter, bool]],
    settings: dict[str, Any],
    *,
    shapes_known: bool,
) -> str:
    groups = {"inputs": Input, "attributes": Attribute, "scalars": Scalar, "outputs": Output}
    lines = [f"    {key}={literal(value)}," for key, value in settings.items()]
    for key, kind in groups.items():
        members = [
            f"        {_constructor(parameter)}," + ("  # TODO: check this" if unsure else "")
            for parameter, unsure in declared
            if isinstance(parameter, kind)
        ]
        lines += [f"    {key}=(", *members, "    ),"] if members else []
    classes = sorted({"Operator", *(type(parameter).__name__ for parameter, _ in declared)})
    body = "\n".join(lines)
    return (
        f"# Drafted from {' and '.join(draft.read_from)}.\n"
        + ("" if shapes_known else _SHAPE_ADVICE)
        + f"from comm_ops.declaration import {', '.join(classes)}\n"
        + "from comm_ops.declaration.parameters import FromCommunicator\n"
        * ("FromCommunicator." in body)
        + f"\nOPERATOR = Operator(\n{body}\n)\n"
    )


def _constructor(parameter: Parameter) -> str:
    arguments = [
        (field.kw_only, field.name, getattr(parameter, field.name))
        for field in dataclasses.fields(parameter)
        if getattr(parameter, field.name) != field.default
    ]
    words = [
        f"{name}={literal(value)}" if by_keyword else literal(value)
        for by_keyword, name, value in sorted(arguments, key=lambda each: bool(each[0]))
    ]
    return f"{type(parameter).__name__}({', '.join(words)})"


def _golden(declared: Sequence[Parameter]) -> str:
    inputs = [f"{p.name}: ByRank{' | None' * p.optional}" for p in declared if isinstance(p, Input)]
    attributes = [
        f"{p.name}: {type(p.default).__name__}" for p in declared if isinstance(p, Attribute)
    ]
    return _GOLDEN.format(
        parameters=", ".join([*inputs, "*", "rank: int", *attributes]),
        outputs=", ".join(p.name for p in declared if isinstance(p, Output)),
    )
