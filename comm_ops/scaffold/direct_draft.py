"""`new --from` for sources with no OpDef: drafts from a TORCH_LIBRARY schema or a host function."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import REALS, plain
from comm_ops.abi.direct_binding import Provided
from comm_ops.abi.header import CParameter
from comm_ops.abi.host_function import COMMUNICATOR, Definition, definitions_in, is_pointer
from comm_ops.build.sim_sources import code_of
from comm_ops.declaration import RANK_ID, RANK_SIZE, HostFunction, TorchOp
from comm_ops.declaration.direct import SOURCE_SUFFIXES, Direct
from comm_ops.declaration.parameters import FromCommunicator
from comm_ops.errors import UsageError
from comm_ops.scaffold.draft import Draft
from comm_ops.scaffold.draft_files import files_of_draft
from comm_ops.scaffold.literals import literal
from comm_ops.scaffold.parameters import DraftParameter
from comm_ops.scaffold.source_fields import written_path

_LIBRARY = re.compile(r"\bTORCH_LIBRARY(?:_FRAGMENT)?\s*\(\s*(\w+)\s*,")
_SCHEMA = re.compile(
    r'\.\s*def\s*\(\s*(?:TORCH_SELECTIVE_SCHEMA\s*\(\s*)?((?:"(?:\\.|[^"\\])*"\s*)+)'
)
_DTYPE_WORDS = {
    "float16": r"kHalf|kFloat16|ScalarType::Half|half|ACL_FLOAT16",
    "bfloat16": r"kBFloat16|ScalarType::BFloat16|bfloat16_t|ACL_BF16",
    "float32": r"kFloat|kFloat32|ScalarType::Float|ACL_FLOAT|\w*Tensor<float|__gm__ float",
    "int32": r"kInt|kInt32|ScalarType::Int|ACL_INT32",
}
_COUNT = re.compile(r"total|length|len$|count|numel|elem|^size$|^n$")
_BLOCKS = re.compile(r"block(dim|num|s$)|numblocks|core(num|s$)")
_PLACEHOLDERS = {"int": 0, "float": 0.0, "number": 0.0, "bool": False, "str": ""}
_DTYPES_ADVICE = "# TODO: the dtypes are a guess from the words in the source.\n"
_ROLES_ADVICE = "# TODO: check which pointers are outputs, and the values in `arguments`.\n"


@dataclass(frozen=True)
class _Written:
    """Stands for a `Direct` in the text of op.py."""

    direct: Direct

    def __str__(self) -> str:
        direct = self.direct
        words = [literal(direct.files), literal(direct.name)]
        words += [f"arguments={literal(direct.arguments)}"] if direct.arguments else []
        words += [f"symmetric_bytes={direct.symmetric_bytes}"] if direct.symmetric_bytes else []
        if isinstance(direct, HostFunction) and direct.workspace_bytes:
            words.append(f"workspace_bytes={direct.workspace_bytes}")
        return f"{type(direct).__name__}({', '.join(words)})"


def direct_sources_in(path: Path) -> list[Path]:
    """The file itself, or those of a folder that has no OpDef and launches a kernel."""
    if path.is_file():
        return [path] if path.suffix in SOURCE_SUFFIXES else []
    if not path.is_dir() or (path / "op_host").is_dir():
        return []
    files = sorted(p for p in path.iterdir() if p.suffix in SOURCE_SUFFIXES and p.is_file())
    launching = [file for file in files if "<<<" in code_of(file)]
    # A sample's own program is no part of the operator.
    kept = [f for f in files if f in launching or not re.search(r"\bmain\s*\(", code_of(f))]
    return kept if launching else []


def drafted_direct_files(
    name: str, project: Path, files: Sequence[Path], include_dirs: Sequence[Path]
) -> dict[str, str]:
    code = "\n".join(map(code_of, files))
    names = files[0].name if len(files) == 1 else tuple(file.name for file in files)
    dtypes = [d for d, words in _DTYPE_WORDS.items() if re.search(rf"\b({words})\b", code)]
    dtypes = [dtype for dtype in dtypes if dtype != "int32"] or dtypes or ["float16"]
    direct: Direct
    if schemas := _schemas_in(code):
        chosen = _chosen(name, list(schemas), "operators")
        direct, parameters, advice = TorchOp(names, chosen), _from_schema(schemas[chosen]), ""
    else:
        definition = _launcher(name, files)
        direct, parameters = _from_function(names, definition, code)
        advice = _ROLES_ADVICE
        if not any(plain(c.name) in Provided.DTYPE.value for c in definition.parameters()):
            dtypes = dtypes[:1]
    build: dict[str, Any] = {"dtypes": tuple(dtypes)}
    build |= {"sources": written_path(files[0].parent, project), "direct": _Written(direct)}
    if include_dirs:
        build["include_dirs"] = tuple(written_path(each, project) for each in include_dirs)
    draft = Draft("", parameters, [file.name for file in files])
    return files_of_draft(name, draft, build, _DTYPES_ADVICE + advice)


def _chosen(name: str, candidates: Sequence[str], kind: str) -> str:
    def own(candidate: str) -> str:
        return plain(candidate.rpartition("::")[2].replace(".", ""))

    fitting = [each for each in candidates if own(each) == plain(name)]
    fitting = fitting or [each for each in candidates if plain(name) in own(each)]
    fitting = fitting or list(candidates)
    if len(fitting) > 1:
        raise UsageError(f"--from has several {kind}: name it like one of {', '.join(fitting)}")
    return fitting[0]


def _schemas_in(code: str) -> dict[str, str]:
    """By the name under torch.ops."""
    schemas = {}
    _, *parts = _LIBRARY.split(code)
    for namespace, body in zip(parts[::2], parts[1::2], strict=True):
        defined = re.search(rf"#\s*define\s+{namespace}\s+(\w+)", code)
        for literals in _SCHEMA.findall(body):
            schema = "".join(re.findall(r'"((?:\\.|[^"\\])*)"', literals)).replace('\\"', '"')
            own = schema.partition("(")[0].strip().rpartition("::")[2]
            schemas[f"{defined[1] if defined else namespace}::{own}"] = schema
    return schemas


def _from_schema(text: str) -> list[DraftParameter]:
    import torch

    try:
        schema = torch._C.parse_schema(text)
    except RuntimeError:
        raise UsageError(
            f'--from: m.def("{text}") has no schema to read, so write op.py yourself '
            "(see docs/direct-operators.md)"
        ) from None
    parameters: list[DraftParameter] = []
    for argument in schema.arguments:
        written = str(argument.type)
        if "Tensor" not in written:
            parameters += _from_value(argument)
            continue
        form: dict[str, Any] = {"optional": written.startswith("Optional")}
        form["is_list"] = "List[" in written
        is_written = argument.alias_info is not None and argument.alias_info.is_write
        if is_written and re.search(r"out|^y$|result", argument.name):
            parameters.append(DraftParameter(argument.name, "output", **form))
            continue
        parameters.append(DraftParameter(argument.name, "input", **form))
        if is_written:
            new = DraftParameter(f"new_{argument.name}", "output", overwrites=argument.name, **form)
            parameters.append(new)
    made = [r for r in schema.returns if "Tensor" in str(r.type) and r.alias_info is None]
    for number, returned in enumerate(made):
        name = returned.name or f"result{number if len(made) > 1 else ''}"
        parameters.append(DraftParameter(name, "output", is_list="List[" in str(returned.type)))
    return parameters


def _from_value(argument: Any) -> list[DraftParameter]:
    kind, value = str(argument.type), argument.default_value
    if argument.has_default_value():
        value = tuple(value) if isinstance(value, list) else value
        return [] if value is None else [DraftParameter(argument.name, "scalar", value=value)]
    value = () if kind.startswith("List[") else _PLACEHOLDERS.get(kind)
    return [DraftParameter(argument.name, "scalar", value=value, value_is_known=False)]


def _launcher(name: str, files: Sequence[Path]) -> Definition:
    launchers = {
        each.name: each
        for each in definitions_in(files)
        if each.is_exported and not each.is_kernel and each.name != "main" and _takes_stream(each)
    }
    if not launchers:
        raise UsageError(
            f"--from {files[0]}: it has no TORCH_LIBRARY schema, and no host function that takes "
            "device pointers and a stream. Add one that launches the kernel (see "
            "docs/direct-operators.md)"
        )
    return launchers[_chosen(name, list(launchers), "host functions")]


def _takes_stream(definition: Definition) -> bool:
    try:
        return any(map(_is_stream, definition.parameters()))
    except UsageError:
        return False


def _is_stream(parameter: CParameter) -> bool:
    return parameter.type == "aclrtStream" or plain(parameter.name) in Provided.STREAM.value


def _from_function(
    files: str | tuple[str, ...], definition: Definition, code: str
) -> tuple[Direct, list[DraftParameter]]:
    provided = {word for each in Provided for word in each.value}
    numbering = {plain(word) for each in (RANK_ID, RANK_SIZE) for word in (each.name, *each.aclnn)}
    names = {plain(c.name) for c in definition.parameters()}
    own = [
        c
        for c in definition.parameters()
        if plain(c.name) not in provided | numbering and not _is_stream(c)
    ]
    tensors = [c for c in own if is_pointer(c) and c.type != COMMUNICATOR]
    outputs = [c for c in tensors if not c.const] if any(c.const for c in tensors) else tensors[-1:]
    parameters = [DraftParameter(c.name, "output" if c in outputs else "input") for c in tensors]
    arguments: dict[str, Any] = {}
    for c in (each for each in own if not is_pointer(each)):
        if c.type not in REALS and _BLOCKS.search(plain(c.name)):
            arguments[c.name] = 8
        elif c.type not in REALS and _COUNT.search(plain(c.name)):
            arguments[c.name] = "N"
        else:
            value = _PLACEHOLDERS.get("float" if c.type in REALS else c.type, 0)
            parameters.append(DraftParameter(c.name, "scalar", value=value, value_is_known=False))
    uses_shmem = bool(re.search(r"\b(acl)?shmemx?_", code) or names & {*Provided.SYMMETRIC.value})
    if not uses_shmem and (names & numbering or any(c.type == COMMUNICATOR for c in own)):
        parameters.append(DraftParameter("group", "scalar", value=FromCommunicator.NAME))
    direct = HostFunction(
        files,
        definition.name,
        arguments=arguments,
        symmetric_bytes=2**24 * uses_shmem,
        workspace_bytes=2**24 * bool(names & {*Provided.WORKSPACE.value}),
    )
    return direct, parameters
