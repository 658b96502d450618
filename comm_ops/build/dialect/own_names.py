"""Lets a source keep a name of its own that the simulator's headers have too.

A project may have supplied the name in sim_include/ before the simulator had it. And the Cube's
headers take short global names, such as `inc` and `dec`, in sources that never use the Cube.
So does fp16_t.h, with `op::DIM_0`.
"""

import re
from dataclasses import dataclass

from comm_ops.build.dialect.unit import Unit
from comm_ops.build.sim_own_api import FOLDER

_OURS = "/comm_ops/native/"
_YIELDING = re.compile(r"/(sim/cube_\w+|sim/hccl_context_types|opdev/fp16_t)\.h$")
# Released projects may have these too, since the headers that hold them once lacked them.
_GAINED = {
    *("CeilDiv", "CeilAlign", "Impl", "DataCopyOutParams", "GetPhyType", "TSCM", "PAD_NONE"),
    *("SetSyncBaseAddr", "set_ffts_base_addr", "icache_preload"),
    *("OK", "Mc2ServerCfg", "Mc2HcommCfg", "BatchMatmulTiling"),
}
_DIAGNOSTIC = re.compile(r"^(.*?):\d+:\d+: (error|note): (.*)", re.MULTILINE)
_CLASH = re.compile(
    r"(?:redefinition of|redeclaration of|multiple definition of|conflicting declaration"
    r"|ambiguating new declaration of|reference to|call of overloaded) '([^'(]*)"
    r"|'([^'(]*)[^']*' (?:redeclared as different kind|conflicts with a previous)"
)


@dataclass(frozen=True)
class YieldNames:
    """Gives them another spelling throughout the simulator's headers."""

    names: tuple[str, ...]

    def __call__(self, unit: Unit) -> None:
        for index, token in enumerate(unit.tokens):
            if token in self.names and _OURS in unit.place(index)[0]:
                unit.replace(index, index + 1, f"comm_ops_own_{token}")


def clashing_names(errors: str) -> set[str]:
    """Those that the simulator gives up. Any other clash would be one with CANN's headers too."""
    clashes: list[tuple[str, list[str]]] = []
    files: list[str] = []
    for file, kind, text in _DIAGNOSTIC.findall(errors):
        if kind == "note":
            files.append(file)
            continue
        found = _CLASH.match(text)
        # An ambiguous use may stand anywhere. Only its candidates are declarations.
        files = [] if text.endswith("is ambiguous") else [file]
        if found and (words := re.findall(r"\w+", re.sub(r"<[^<>]*>$", "", found[1] or found[2]))):
            clashes.append((words[-1], files))
    names = {name for name, places in clashes if _is_given_up(name, places)}
    # Before `::`, g++ may take the namespace for the source's class and report no clash.
    return names | {"Impl"} if "'AscendC::Impl'" in errors else names


def _is_given_up(name: str, files: list[str]) -> bool:
    ours = [file for file in files if _OURS in file]
    theirs = [file for file in files if file not in ours]
    is_supplied = any(f"/{FOLDER}/" in file for file in theirs)
    is_new = name in _GAINED or all(map(_YIELDING.search, ours))
    return bool(ours and theirs) and (is_supplied or is_new)
