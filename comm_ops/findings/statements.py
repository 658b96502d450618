"""Names a statement of a C++ file by its text and context, so that edits elsewhere do not matter.

This is a scanner, not a parser. A function name that it gets wrong is wrong in the same way each
time, which is enough to find the statement again.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from comm_ops.results import Landmark

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_TEMPLATE_ARGUMENTS = re.compile(r"<(?:[^<>()]|\((?:[^()]|\([^()]*\))*\))*>")
_ATTRIBUTES = re.compile(r"\b(?:__attribute__|alignas|decltype)\s*\((?:[^()]|\([^()]*\))*\)")
_FUNCTION = re.compile(r"((?:\w+\s*::\s*)*(?:operator\s*(?:\(\)|[^\s(]+)|~?\w+))\s*\(")
_CLASS = re.compile(r"\b(?:class|struct|union)\s+(\w+)")


@dataclass(frozen=True)
class Statement:
    """One line of code, or the several lines over which a statement is spread."""

    first_line: int
    last_line: int
    code: str
    function: str
    after: str


class Statements:
    def __init__(self, source: str) -> None:
        self._all = list(_scan(source))

    def at(self, line: int) -> Statement | None:
        return next((each for each in self._all if each.first_line <= line <= each.last_line), None)

    def landmark(self, file: str, statement: Statement) -> Landmark:
        twins = self._with_code(statement.code, statement.function)
        return Landmark(
            file=file,
            code=statement.code,
            function=statement.function,
            after=statement.after,
            occurrence=twins.index(statement) + 1,
            occurrences=len(twins),
        )

    def find(self, landmark: Landmark) -> list[Statement]:
        """One statement, none if it is gone, or several if they cannot be told apart."""
        twins = self._with_code(landmark.code, landmark.function)
        number, count = landmark.occurrence, landmark.occurrences
        in_place = [each for each in twins if _same(each.after, landmark.after)]
        if len(twins) == count:
            return in_place if len(in_place) == 1 else [twins[number - 1]]
        # A twin came or went, so the number means nothing now.
        if len(twins) < count:
            return in_place
        return in_place or twins

    def _with_code(self, code: str, function: str | None) -> list[Statement]:
        inside = (each for each in self._all if function in (None, each.function))
        return [each for each in inside if _same(each.code, code)]


def _same(code: str, other: str | None) -> bool:
    """Ignores spacing, which a formatter may change."""
    return other is not None and "".join(code.split()) == "".join(other.split())


def _scan(source: str) -> Iterator[Statement]:
    lines = _blanked(source, literals=False).split("\n")
    bare_lines = _blanked(source, literals=True).split("\n")
    scopes = _Scopes()
    words: list[str] = []
    first, function, previous = 0, "", ""
    for number, (line, bare) in enumerate(zip(lines, bare_lines, strict=True), 1):
        if not line.strip():
            continue
        if not words:
            first, function = number, ""
        words += line.split()
        function = function or scopes.function
        if is_directive := line.lstrip().startswith("#"):
            scopes.follow_directive(bare)
        else:
            function = scopes.follow(bare) or function
        if is_directive or bare.rstrip().removesuffix("\\").rstrip().endswith((";", "{", "}", ":")):
            code = " ".join(words)
            yield Statement(first, number, code, function, previous)
            words, previous = [], code
    if words:
        yield Statement(first, len(lines), " ".join(words), function, previous)


def _blanked(source: str, *, literals: bool) -> str:
    """Without its comments, and perhaps its strings. Every line keeps its number."""

    def blank(found: re.Match[str]) -> str:
        kept = not literals and not found[0].startswith("/")
        return found[0] if kept else " " + "\n" * found[0].count("\n")

    return _COMMENT_OR_LITERAL.sub(blank, source)


@dataclass(frozen=True)
class _Scope:
    name: str
    is_function: bool = False


class _Scopes:
    """The braces that are open at a point of the file."""

    def __init__(self) -> None:
        self._open: list[_Scope] = []
        self._at_conditions: list[list[_Scope]] = []
        self._head = ""

    @property
    def function(self) -> str:
        if not any(scope.is_function for scope in self._open):
            return ""
        return "::".join(scope.name for scope in self._open if scope.name)

    def follow(self, line: str) -> str:
        """Returns the function that the line opens or lies in, even if it closes it too."""
        function = ""
        for piece in re.split(r"([{};])", line):
            if piece == "{":
                self._open.append(_Scope("") if self.function else _scope_of(self._head))
            elif piece == "}":
                self._open = self._open[:-1]
            function = function or self.function
            self._head = "" if piece in ("{", "}", ";") else f"{self._head} {piece}"
        return function

    def follow_directive(self, line: str) -> None:
        """Both branches of an #if may open the same brace, so each starts from the same state."""
        word = line.strip().removeprefix("#").lstrip()
        if word.startswith("if"):
            self._at_conditions.append(list(self._open))
        elif word.startswith("el") and self._at_conditions:
            self._open = list(self._at_conditions[-1])
        elif word.startswith("endif") and self._at_conditions:
            self._at_conditions.pop()


def _scope_of(head: str) -> _Scope:
    """`head` is the text before an opening brace. Namespaces get no name."""
    if re.search(r"\bnamespace\b", head):
        return _Scope("")
    head, removed = _ATTRIBUTES.sub("", head), 1
    while removed:
        head, removed = _TEMPLATE_ARGUMENTS.subn("", head)
    if names := _FUNCTION.findall(head):
        # A name in capitals is a macro that stands before the function, unless it is the only one.
        name = next((each for each in names if not each.isupper()), names[-1])
        return _Scope("".join(name.split()), is_function=True)
    found = _CLASS.search(head)
    return _Scope(found[1] if found else "")
