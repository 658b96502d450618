"""Decides whether a call goes through an operator's hand-written op_api."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from comm_ops.abi.binding import plain
from comm_ops.build.cache import generated_folder
from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_layout import included_names
from comm_ops.build.sim_sources import code_of
from comm_ops.declaration.operator import Operator
from comm_ops.errors import UsageError

_CALLS_L0OP = re.compile(r"\bl0op\s*::|\bnamespace\s+l0op\b|\bADD_TO_LAUNCHER_LIST_\w+")


@dataclass(frozen=True)
class OpApi:
    entry_file: Path | None = None  # None if the OpDef's own entry is called
    why_unused: str = ""  # empty if it is used, or if the operator has none
    needs_l0op: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"the OpDef's own entry is called, so its op_api is not checked: {self.why_unused}"
        return (note,) if self.why_unused else ()

    def inner_headers(self, entry: AclnnEntry, op_type: str) -> Path:
        """A folder with the generated header, also under the name by which op_api includes it."""
        included = included_names(self.entry_file) if self.entry_file else []
        names = [name for name in included if plain(name) == plain(f"aclnnInner{op_type}.h")]
        return generated_folder(dict.fromkeys((entry.header_name, *names), entry.header()))


def choose_op_api(files: HostFiles, function: str) -> OpApi:
    """`function` is stage two's name, such as aclnnAdd."""
    codes = {path: code_of(path) for path in files.op_api}
    defines = re.compile(rf"\b{function}GetWorkspaceSize\s*\([^;{{}}]*\)\s*{{")
    entry = next((path for path, code in codes.items() if defines.search(code)), None)
    if entry is None:
        # A macro may write the definition.
        entry = next((path for path, code in codes.items() if f"{function}GetWork" in code), None)
    if entry is None:
        if len(files.op_types) > 1 or not codes:
            return OpApi()
        if not any(map(_CALLS_L0OP.search, codes.values())):
            return OpApi(why_unused=f"that has no {function}")
    elif other := _other_operators_entry(codes, entry, files.op_types):
        return OpApi(why_unused=f"that only calls {other}, which is another operator's")
    # A function that does not reach the OpDef's entry launches through l0op, in some other file.
    elif not _CALLS_L0OP.search(codes[entry]) and (
        any("aclnnInner" in code for code in codes.values())
        or not any(map(_CALLS_L0OP.search, codes.values()))
    ):
        return OpApi(entry)
    return OpApi(why_unused="that needs l0op calls", needs_l0op=True)


def _other_operators_entry(codes: dict[Path, str], entry: Path, op_types: Iterable[str]) -> str:
    """The function that an op_api hands its call to, if it never names its own OpDef's entry."""
    code = "\n".join(codes.values())
    if "aclnnInner" in code or _CALLS_L0OP.search(code):
        return ""
    own = re.findall(r"\b(aclnn\w+)GetWorkspaceSize\s*\([^;{}]*\)\s*{", code)
    own += [f"aclnn{op_type}" for op_type in op_types]
    called = re.findall(r"(?:\breturn|=)\s*(aclnn\w+)GetWorkspaceSize\s*\(", codes[entry])
    return next((name for name in called if name not in own), "")


def op_api_of(operator: Operator, files: HostFiles) -> OpApi:
    chosen = choose_op_api(files, operator.aclnn_name)
    if chosen.entry_file and not operator.op_api:
        chosen = OpApi(why_unused="op.py has op_api=False")
    if not chosen.entry_file and operator.aclnn_name != f"aclnn{operator.op_type}":
        raise UsageError(
            f"{operator.directory / 'op.py'} has aclnn={operator.aclnn!r}, but no op_api that the "
            "simulator can run defines it. Leave it out to call the OpDef's own entry"
        )
    return chosen


def own_headers(entry_file: Path, function: str) -> tuple[Path, ...]:
    """The header that declares the function, then those that it includes from its own folder."""
    for header in sorted(entry_file.parent.glob("*.h")):
        text = header.read_text(errors="replace")
        if re.search(rf"\b{function}GetWorkspaceSize\s*\(", code_of(header)):
            beside = (header.parent / name for name in re.findall(r'#\s*include\s*"(.+?)"', text))
            return (header, *(path for path in beside if path.is_file()))
    raise UsageError(f"no header in {entry_file.parent} declares {function}GetWorkspaceSize")
