"""Reads tiling classes from the text of host code, for when that code does not compile.

The result lets a kernel be compiled and no more: every array has one element.
"""

import re
from collections.abc import Sequence

from comm_ops.build.sim_layout import headers_read_by
from comm_ops.build.sim_opdef import TilingClass, TilingField, TilingLayout
from comm_ops.build.sim_scan import macro_calls
from comm_ops.build.sim_sources import code_of
from comm_ops.build.toolchain import Source

_CLASS = re.compile(r"\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)END_TILING_DATA_DEF", re.DOTALL)
_FIELD = re.compile(
    r"\bTILING_DATA_FIELD_DEF(_ARR|_STRUCT)?\s*\(\s*([\w:]+)\s*,[^;]*?(\w+)\s*\)\s*(;|$)", re.M
)


def tiling_classes_in(sources: Sequence[Source]) -> list[TilingClass]:
    files = [each.path for each in sources]
    for each in sources:
        files += headers_read_by([each.path], each.include_dirs)
    code = "\n".join(code_of(path) for path in dict.fromkeys(files))
    bodies = dict(_CLASS.findall(code))

    def layout(name: str, around: tuple[str, ...] = ()) -> TilingLayout:
        fields = []
        for form, kind, member, _ in _FIELD.findall(bodies[name]):
            nested = kind in bodies and kind not in (name, *around)
            structure = layout(kind, (name, *around)) if nested else None
            fields.append(TilingField(member, kind, int(form == "_ARR"), structure))
        return TilingLayout(name, tuple(fields))

    registered = macro_calls(code, "REGISTER_TILING_DATA_CLASS")
    return [TilingClass(call[0], layout(call[-1])) for call in registered if call[-1] in bodies]
