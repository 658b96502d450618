"""Lets a compilation go on past headers that do not exist, so that one pass finds every error."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from comm_ops.build.cache import generated_folder, scratch_folder
from comm_ops.build.cache_place import writing_cache
from comm_ops.build.compiler import BuildError, Compiler, parse_depfile

NOT_FOUND = re.compile(r"fatal error: (?P<name>.+): No such file or directory")
_MARK = "comm_ops_missing_header"
_MARKED = re.compile(
    r"^In file included from (?P<place>.+?:\d+)(:\d+)?[,:]\n( +from .*\n)*"
    rf'.*: error: #error {_MARK} "(?P<name>.*)"\n( .*\n)*',
    re.MULTILINE,
)


def missing_headers(compiler: Compiler, arguments: Sequence[str]) -> list[str]:
    """As the #include lines spell them. The paths in `arguments` must be absolute."""
    with scratch_folder() as scratch:
        rule = scratch / "rule"
        with writing_cache():
            rule.touch()
        # The compiler writes the rule even after an #error.
        with contextlib.suppress(BuildError):
            compiler.run([*arguments, "-M", "-MG", "-MT", "object", "-MF", rule], "")
        names = parse_depfile(os.fsdecode(rule.read_bytes()))
    return [name for name in dict.fromkeys(names) if not os.path.isabs(name)]


def header_folder(texts: Mapping[str, str]) -> Path:
    """A folder to search in which each name, even one such as "../a.h", finds its text."""
    start = Path(*["below"] * max(Path(name).parts.count("..") for name in texts))
    files = {os.path.normpath(start / name): text for name, text in texts.items()}
    return generated_folder({**files, str(start / ".keep"): ""}) / start


def failing_headers(names: Sequence[str]) -> Path:
    """Headers that give an error after which the compiler goes on."""
    return header_folder({name: f'#error {_MARK} "{name}"\n' for name in names})


def as_not_found(output: str) -> str:
    """Words the errors of `failing_headers` as the compiler words a missing header."""
    return _MARKED.sub(r"\g<place>: fatal error: \g<name>: No such file or directory\n", output)
