"""Compiles a source in three steps: preprocess, rewrite, compile."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from comm_ops.build.cache import digest, file_sha256
from comm_ops.build.cache_place import writing_cache
from comm_ops.build.compiler import BuildError, Compiler
from comm_ops.build.dialect.unit import Unit

# A function, or a frozen dataclass that can be called. It may depend only on the unit, its own
# fields, its own file and the files of this folder, since those name its results in the cache.
Rewrite = Callable[[Unit], None]


@functools.cache
def identity_of(rewrite: Rewrite) -> str:
    is_function = inspect.isfunction(rewrite)
    own_file = Path(inspect.getfile(rewrite if is_function else type(rewrite)))
    files = [own_file, *sorted(Path(__file__).parent.glob("*.py"))]
    name = rewrite.__qualname__ if is_function else repr(rewrite)
    return digest(name, [file_sha256(path) for path in files])


def compile_rewritten(
    compiler: Compiler,
    source: Path,
    rewrites: Sequence[Rewrite],
    arguments: Sequence[str],
    output: Path,
    failure: str,
) -> str:
    """Like `Compiler.run`. The arguments name neither the source nor the output."""
    preprocessed = output.with_suffix(".ii")
    failed = False
    try:
        # The text then only names a precompiled header, and the last step loads it.
        first_step = ["-E", "-fpch-preprocess", str(source)]
        printed = compiler.run([*arguments, *first_step], failure, stdout=preprocessed)
    except BuildError as error:
        # After an #error the text is whole, and its other errors are wanted too.
        if "fatal error" in error.output or ": error: " not in error.output:
            raise
        printed, failed = error.output, True

    unit = Unit(os.fsdecode(preprocessed.read_bytes()))
    for rewrite in rewrites:
        rewrite(unit)
    if unit.errors:
        raise BuildError(failure, printed + "".join(unit.errors))
    with writing_cache():
        preprocessed.write_bytes(unit.rewritten())

    last_step = [*unit.flags, "-c", "-x", "c++-cpp-output", str(preprocessed), "-o", str(output)]
    try:
        printed += compiler.run([*arguments, *last_step], failure)
    except BuildError as error:
        raise BuildError(failure, printed + error.output) from None
    if failed:
        raise BuildError(failure, printed)
    return printed
