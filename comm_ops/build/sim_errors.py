"""Turns a compiler's complaint about an unknown name into an error that names the missing API."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from comm_ops.build.cache import cache_root
from comm_ops.build.compiler import BuildError

_MISSING = [
    re.compile(pattern)
    for pattern in (
        r"fatal error: (?P<name>\S+): No such file or directory",
        r"error: '(?P<name>[\w:]+)' (was not|has not been) declared",
        r"error: '(?P<name>\w+)' is not a member of '(?P<owner>[\w:]+)",
        r"error: '(?P<name>\w+)' in namespace '(?P<owner>[\w:]+)' does not name a",
        r"error: '(?P<name>[\w:]+)' does not name a type",
        r"error: '(\w+ )*(?P<owner>[\w:]+).* has no member named '(?P<name>\w+)'",
        r"error: there are no arguments to '(?P<name>\w+)' that depend on a template parameter",
        r"undefined reference to `(?P<name>[\w:]+)",
    )
]
_NO_TILING_TYPE = "COMM_OPS_TILING_TYPE"


def _missing_name(output: str) -> str | None:
    """The unknown name in the first error. Later errors often just follow from it."""
    for line in output.splitlines():
        for pattern in _MISSING:
            if found := pattern.search(line):
                owner = found.groupdict().get("owner")
                return f"{owner}::{found['name']}" if owner else found["name"]
        if "error: " in line:
            break
    return None


def _refused_call(output: str) -> str | None:
    """The operator's line that led to a static_assert in the simulator's headers."""
    before, _, after = output.partition("error: ")
    if not after.startswith("static assertion failed"):
        return None
    places = re.findall(r"^(.+?:\d+):\d+: +required from", before, re.MULTILINE)
    return next((place for place in places if "comm_ops/native/" not in place), None)


def _readable(output: str) -> str:
    """Without include chains, which start in generated code, and with Ascend C's type names."""
    output = re.sub(r"^(In file included| +) from .*\n", "", output, flags=re.MULTILINE)
    output = output.replace("comm_ops::sim::Float16<5>", "half")
    return output.replace("comm_ops::sim::Float16<8>", "bfloat16_t")


@contextmanager
def explained(kernel: Path | None = None) -> Iterator[None]:
    """Rewords build errors. `kernel` is the operator's file that generated sources include."""
    try:
        yield
    except BuildError as error:
        summary = error.summary
        if kernel is not None and summary.startswith(str(cache_root())):
            summary = f"{kernel}{summary.rpartition('.cpp')[2]}"
        name = _missing_name(error.output)
        if name == _NO_TILING_TYPE:
            summary += (
                ". GET_TILING_DATA needs REGISTER_TILING_DEFAULT in the kernel, or "
                "REGISTER_TILING_DATA_CLASS on the host"
            )
        elif name and "undefined reference" in error.output:
            summary += (
                f". {name} is unknown: if a file outside op_host/ defines it, add that file to "
                "shared_sources in op.py. If it is CANN's, the simulator does not support it"
            )
        elif name:
            summary += (
                f". {name} is unknown: if it is CANN's, the simulator lacks it "
                "(docs/simulator-api.md and docs/simulator-host.md list what it has)"
            )
        elif place := _refused_call(error.output):
            summary += f", because of {place}"
        raise BuildError(summary, _readable(error.output)) from None
