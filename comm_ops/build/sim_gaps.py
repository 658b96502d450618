"""Sorts what the compiler or linker printed into missing headers, missing names and the rest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from comm_ops.build.missing_headers import NOT_FOUND

_MISSING_NAME = [
    re.compile(pattern)
    for pattern in (
        r"^'(?P<name>[\w:]+)' (was not|has not been) declared",
        r"^'(?P<name>\w+)' is not a member of '(?P<owner>[\w:]+)",
        r"^'(?P<name>\w+)' in (namespace '|'(\w+ )*)(?P<owner>[\w:]+).* does not name a",
        r"^'(?P<name>[\w:]+)' does not name a (template )?type",
        r"^'(?P<name>\w+)' is not a (namespace-name|class, namespace, or enumeration)",
        r"^'(?P<name>\w+)' has not been declared in '(?P<owner>[\w:]+)",
        r"^no type named '(?P<name>\w+)' in '(\w+ )*(?P<owner>[\w:]+)",
        r"^.*\{aka '(\w+ )*(?P<owner>[\w:]+).*'\} has no member named '(?P<name>\w+)'",
        r"^'(\w+ )*(?P<owner>[\w:]+).* has no member named '(?P<name>\w+)'",
        r"^there are no arguments to '(?P<name>\w+)' that depend on a template parameter",
    )
]
_DIAGNOSTIC = re.compile(
    r"^(?P<file>\S.*?):(?P<line>\d+)(:\d+)?: +"
    r"(?P<text>(fatal )?error: .*|warning: .*|(recursively )?required (from|by) .*)$"
)
_UNDEFINED = re.compile(r"undefined (?:reference to `|symbol: )(?P<name>[^(\['\n]+)")
_OURS = re.compile(r"(^|/)comm_ops/native/(sim|include)/|^/usr/|(^|/)comm_ops_unit\.cpp$")
# After an unknown name the compiler often loses its way in the rest of the line.
_FOLLOWS = re.compile(r"expected |parse error|template argument \d+ is invalid|ISO C\+\+ forbids")
# It takes a variable whose declaration failed for an int.
_ALWAYS_FOLLOWS = re.compile(r"request for member .* which is of non-class type 'int'")
# Repositories download these in their own build, which comm-ops does not run.
_INSTALLED_BY = {"nlohmann/json.hpp": "apt install nlohmann-json3-dev (or dnf install json-devel)"}


@dataclass(frozen=True)
class Gap:
    what: str  # the header or the qualified name; for another error, its message
    file: str  # where the operator first needs it; empty for an error of the linker
    line: int
    message: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else "the linker"


@dataclass(frozen=True)
class Gaps:
    """In the order of the compiler's output. Each header, name and message is there once."""

    headers: tuple[Gap, ...] = ()
    names: tuple[Gap, ...] = ()
    others: tuple[Gap, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.headers or self.names or self.others)

    def __or__(self, other: "Gaps") -> "Gaps":
        return Gaps(
            _distinct(self.headers + other.headers),
            _distinct(self.names + other.names),
            _distinct(self.others + other.others),
        )

    def how_to_install(self) -> list[str]:
        """For the missing headers that are neither CANN's nor the repository's."""
        return [
            f"{gap.what} is a third-party header. Install it with: {_INSTALLED_BY[gap.what]}"
            for gap in self.headers
            if gap.what in _INSTALLED_BY
        ]

    def text(self, most_others: int | None = None) -> str:
        sections = {
            "Missing headers": self.headers,
            "Missing names": self.names,
            "Other errors": self.others[:most_others],
        }
        lines = []
        for title, gaps in sections.items():
            lines += [f"{title}:"] if gaps else []
            lines += [f"  {gap.place}: {gap.what}" for gap in gaps]
        if most_others is not None and len(self.others) > most_others:
            lines += [f"  and {len(self.others) - most_others} more"]
        return "\n".join(lines)


def gaps_in(output: str) -> Gaps:
    """Never empty: output that names no error is one gap as a whole."""
    headers, names, others = [], [], []
    for error in _errors(with_ascendc_types(output)):
        if found := NOT_FOUND.match(error.message):
            headers.append(Gap(found["name"], error.file, error.line, error.message))
        elif name := _missing_name(error.what):
            names.append(Gap(name, error.file, error.line, error.message))
        else:
            others.append(error)
    # A variable whose type is unknown is unknown too, at each of its uses.
    lost = _variables_of_unknown_types(output, {gap.what.rpartition("::")[2] for gap in names})
    names = [gap for gap in names if gap.what.rpartition("::")[2] not in lost]
    places = {gap.place for gap in names}
    others = [gap for gap in others if gap.place not in places or not _FOLLOWS.match(gap.what)]
    followers = [gap for gap in others if _ALWAYS_FOLLOWS.match(gap.what)]
    if names or len(followers) < len(others):
        others = [gap for gap in others if gap not in followers]
    for line in output.splitlines():
        if found := _UNDEFINED.search(line):
            names.append(Gap(found["name"], "", 0, line[found.start() :]))
        elif "multiple definition of" in line:
            others.append(Gap(line[line.index("multiple definition of") :], "", 0, line))
    gaps = Gaps(_distinct(headers), _distinct(names), _distinct(others))
    return gaps or Gaps(others=(Gap(output.strip(), "", 0, output),))


def with_ascendc_types(output: str) -> str:
    output = output.replace("comm_ops::sim::Float16<5>", "half")
    return output.replace("comm_ops::sim::Float16<8>", "bfloat16_t")


def _errors(output: str) -> Iterator[Gap]:
    """An error inside one of our templates is placed at the operator's line that uses it."""
    user = None
    context_ended = False
    for found in filter(None, map(_DIAGNOSTIC.match, output.splitlines())):
        place = found["file"], int(found["line"])
        is_ours = _OURS.search(place[0]) is not None
        if found["text"].startswith(("error", "fatal")):
            what = found["text"].partition("error: ")[2]
            yield Gap(what, *(user if is_ours and user else place), found["text"])
        if not found["text"].startswith(("required", "recursively")):
            context_ended = True
            continue
        if context_ended:
            user, context_ended = None, False
        if not is_ours:
            user = user or place


def _missing_name(message: str) -> str | None:
    for pattern in _MISSING_NAME:
        if found := pattern.search(message):
            owner = found.groupdict().get("owner")
            return f"{owner}::{found['name']}" if owner and owner != "::" else found["name"]
    return None


def _variables_of_unknown_types(output: str, unknown: set[str]) -> set[str]:
    """From the source lines that the compiler quotes, such as `12 |  Tiling tiling;`."""
    declaration = (
        r"^ *\d+ \| +(?:(?:const|constexpr|static|__gm__|__ubuf__) +)*(?:\w+::)*(\w+)"
        r"(?:<.*>)?[ *&]+(\w+) *[;={(\[]"
    )
    found = re.findall(declaration, output, re.MULTILINE)
    return {variable for kind, variable in found if kind in unknown}


def _distinct(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    first: dict[str, Gap] = {}
    for gap in gaps:
        first.setdefault(gap.what, gap)
    return tuple(first.values())
