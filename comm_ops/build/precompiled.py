"""What to precompile: standard headers, which take most of the time of a small source file."""

from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cache import generated_folder

HEADER_NAME = "comm_ops_standard_headers.h"
# If a macro does change the headers, the compiler notices that and reads their text instead.
_HARMLESS = ("-D", "-U", "-W", "-w", "-fmax-errors", "-fvisibility")
_HARMLESS_EXACTLY = ("-ffunction-sections", "-fdata-sections", "-fsyntax-only", "-fno-gnu-unique")


def header_of(names: Sequence[str]) -> Path:
    text = "".join(f"#include <{name}>\n" for name in names)
    return generated_folder({HEADER_NAME: text}) / HEADER_NAME


def header_flags(flags: Sequence[str]) -> list[str]:
    """Sources whose flags differ only harmlessly share a precompiled header."""
    kept = [f for f in flags if f.startswith("-") and not f.startswith((*_HARMLESS, "-include"))]
    return [*(flag for flag in kept if flag not in _HARMLESS_EXACTLY), "-xc++-header"]
