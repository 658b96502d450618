"""Keeps `bt` readable in a template library, where one function's name can fill a screen."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

_LONGEST_NAME = 120
_INNERMOST_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>]*>")
_PARAMETERS = re.compile(r"(?<!operator)\((?:[^()]|\([^()]*\))*\)(?: const)?$")


def install() -> None:
    gdb.frame_filters[_Filter.name] = _Filter()


class _Filter:
    name = "comm-ops short names"
    priority = 100
    enabled = True

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return map(_ShortlyNamed, frames)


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
