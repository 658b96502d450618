"""Reads the prototype of stage one from an installed aclnn_<op>.h."""

import re
from dataclasses import dataclass
from pathlib import Path

from comm_ops.errors import UsageError

_NOT_CODE = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*|^[ \t]*#(?:\\\r?\n|[^\n])*", re.S | re.M)
_QUALIFIERS = {"const", "volatile", "struct", "restrict", "__restrict", "__restrict__", "std"}
_TRAILER = ("uint64_t*", "aclOpExecutor**")
COMPUTED_SHAPE_NOTE = "// Stage two computes the shape of "
"""With a parameter's name, a line of the headers that we generate."""


@dataclass(frozen=True)
class CParameter:
    name: str
    type: str
    """Without qualifiers or spaces before stars, such as `aclTensor*`."""
    const: bool

    def __str__(self) -> str:
        return f"{'const ' if self.const else ''}{self.type} {self.name}"


def read_prototype(header: Path, aclnn_name: str) -> tuple[CParameter, ...]:
    try:
        data = header.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {header}: {error.strerror}") from None
    try:
        # Only the comments of a header can be other than ASCII.
        return parse_prototype(data.decode("utf-8-sig", errors="replace"), aclnn_name)
    except UsageError as error:
        raise UsageError(f"{header}: {error}") from None


def read_computed_shapes(header: Path) -> set[str]:
    """The parameters that it marks as outputs with a computed shape."""
    return set(re.findall(rf"{COMPUTED_SHAPE_NOTE}(\w+)", header.read_text("latin-1")))


def parse_prototype(text: str, aclnn_name: str) -> tuple[CParameter, ...]:
    """The parameters of `<aclnn_name>GetWorkspaceSize`, without the size and executor."""
    function = f"{aclnn_name}GetWorkspaceSize"
    lists = re.findall(rf"\b{re.escape(function)}\s*\(([^()]*)\)", code_of(text))
    if not lists:
        raise UsageError(f"it does not declare {function}")
    forms = {tuple(parse_parameter(part, function) for part in found.split(",")) for found in lists}
    if len(forms) > 1:
        raise UsageError(f"it declares {function} in {len(forms)} different ways")
    parameters = forms.pop()
    if tuple(parameter.type for parameter in parameters[-2:]) != _TRAILER:
        raise UsageError(f"{function} must end with (uint64_t *size, aclOpExecutor **executor)")
    return parameters[:-2]


def code_of(text: str) -> str:
    """Without comments and the preprocessor's lines."""
    return _NOT_CODE.sub(" ", re.sub(r"\r\n?", "\n", text))


def parse_parameter(text: str, function: str) -> CParameter:
    tokens = re.findall(r"[A-Za-z_]\w*|::|\S", text, re.ASCII)
    kept = [token for token in tokens if token not in _QUALIFIERS and token != "::"]
    words = [token for token in kept if token != "*"]
    if len(words) < 2 or kept[-1] == "*" or not all(map(str.isidentifier, words)):
        shown = " ".join(text.split())[:80]
        raise UsageError(f"cannot read a type and a name in {shown!r}, a parameter of {function}")
    first_star = tokens.index("*") if "*" in tokens else len(tokens)
    type_name = " ".join(words[:-1]) + "*" * kept.count("*")
    return CParameter(words[-1], type_name, const="const" in tokens[:first_star])
