"""Keeps `bt` readable by ending it at the kernel, and shortening names that could fill a screen."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

_LONGEST_NAME = 120
_INNERMOST_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>]*>")
_PARAMETERS = re.compile(r"(?<!operator)\((?:[^()]|\([^()]*\))*\)(?: const)?$")
# The innermost frame of what calls a directly launched kernel, an OpDef's kernel, or either.
_CALLS_A_KERNEL = re.compile(
    r"comm_ops::direct::Stub<.*>::call(_with)?\b|^comm_ops_kernel_\d+_\d+"
    r"|comm_ops::sim::.*call_entry<"
)


def install() -> None:
    gdb.frame_filters[_Filter.name] = _Filter()


class _Filter:
    name = "comm-ops short backtraces"
    priority = 100
    enabled = True

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        for depth, frame in enumerate(frames):
            if depth > 0 and _CALLS_A_KERNEL.search(frame.inferior_frame().name() or ""):
                return
            yield _ShortlyNamed(frame)


class _ShortlyNamed(FrameDecorator):
    def function(self) -> str | None:
        name = super().function()
        if not isinstance(name, str):
            return name
        # gdb leaves the parameters' types out only when no filter is at work.
        name = _PARAMETERS.sub("", name)
        if len(name) <= _LONGEST_NAME:
            return name
        found = 1
        while found:
            name, found = _INNERMOST_ARGUMENTS.subn("\0", name)
        return name.replace("\0", "<...>")
