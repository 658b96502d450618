"""Precompiles standard headers, which take most of the time of a small source file."""

from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cache import cached_folder, digest
from comm_ops.build.compiler import Compiler

_NAME = "comm_ops_standard_headers.h"
# If a macro does change the headers, the compiler notices that and reads their text instead.
_HARMLESS = ("-D", "-U", "-W", "-w", "-fmax-errors", "-fvisibility")
_HARMLESS_EXACTLY = ("-ffunction-sections", "-fdata-sections", "-fsyntax-only", "-fno-gnu-unique")


def precompiled_header(compiler: Compiler, headers: Sequence[str], flags: Sequence[str]) -> Path:
    """A header to pass with -include. Sources whose flags differ only harmlessly share it."""
    text = "".join(f"#include <{name}>\n" for name in headers)
    kept = [f for f in flags if f.startswith("-") and not f.startswith((*_HARMLESS, "-include"))]
    kept = [flag for flag in kept if flag not in _HARMLESS_EXACTLY]

    def precompile(folder: Path) -> None:
        header = folder / _NAME
        header.write_text(text)
        arguments = [*kept, "-x", "c++-header", str(header), "-o", f"{header}.gch"]
        compiler.run(arguments, "the standard headers do not compile")

    return cached_folder("precompiled", digest(compiler.identity, kept, text), precompile) / _NAME
