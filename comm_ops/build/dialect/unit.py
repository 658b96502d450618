"""A preprocessed unit as tokens, and edits to them that move no token to another line."""

import bisect
import os
import re
from collections.abc import Iterator

Span = tuple[int, int]  # of tokens: the first, and the one after the last

_TOKEN = re.compile(
    r"""^[ \t]*\#.*|//.*|/\*(?s:.*?)\*/
    |(?P<token>
        (?:u8|[uUL])?(?:R"(?P<tag>[^\s()\\]{0,16})\((?s:.*?)\)(?P=tag)"
            |"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')\w*
        |\.?\d(?:[eEpP][-+]|'\w|[\w.])*
        |[\w$\x80-\U0010ffff]+
        |<<<|<<=?|::|->|\.\.\.|&&|\|\||\+\+|--|[-+*/%&|^!=<>]=|\S
    )""",
    re.MULTILINE | re.VERBOSE | re.ASCII,
)
_MARKER = re.compile(r'# (\d+) "((?:\\.|[^"\\\n])*)"((?: \d)*)$', re.MULTILINE)
_MARKER_LINE = re.compile(rf"\n{_MARKER.pattern}", re.MULTILINE)
_LOOP_PRAGMA = re.compile(r"^[ \t]*#pragma (?:GCC (?:unroll|ivdep)|omp)\b.*", re.MULTILINE)
_NAME = re.compile(r"(?!\d)[\w$\x80-\U0010ffff]+")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}
_ENTERS, _RETURNS, _SYSTEM = "1", "2", "3"


def is_name(token: str) -> bool:
    """Keywords count."""
    return _NAME.fullmatch(token) is not None


class Unit:
    """`tokens` leaves out system headers, directives and comments, and edits do not change it.

    `>` is always a token of its own, so `>>>` is three. An empty token ends the list, so that one
    may look at the neighbours of any other.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = []
        self.flags: list[str] = []  # what the compiler needs for the rewritten text
        self.errors: list[str] = []
        self._starts: list[int] = []
        self._markers: list[re.Match[str]] = []
        self._inserted: dict[int, str] = {}
        self._replaced: dict[int, str] = {}
        self._appended = ""
        self._read()
        self._partners = self._paired_brackets()

    def find(self, token: str) -> Iterator[int]:
        return (index for index, each in enumerate(self.tokens) if each == token)

    def closing(self, index: int) -> int | None:
        """The partner of a `(`, `[`, `{`, or of a `<` that starts a template's list."""
        return self._angle(index, 1) if self.tokens[index] == "<" else self._partners.get(index)

    def opening(self, index: int) -> int | None:
        """The reverse of `closing`."""
        return self._angle(index, -1) if self.tokens[index] == ">" else self._partners.get(index)

    def outermost(self, start: int, stop: int) -> Iterator[int]:
        """Steps over what is in brackets and in a template's list, but gives the opening token."""
        while start < stop:
            yield start
            opens = self.tokens[start] in _CLOSERS or self._may_open_list(start)
            end = self.closing(start) if opens else None
            start = end + 1 if end is not None and end < stop else start + 1

    def split(self, start: int, stop: int) -> list[Span]:
        """The items of a list with commas."""
        commas = [index for index in self.outermost(start, stop) if self.tokens[index] == ","]
        firsts = [start, *(comma + 1 for comma in commas)]
        return list(zip(firsts, [*commas, stop], strict=True)) if start < stop else []

    def spelled(self, start: int, stop: int, renamed: dict[str, str] | None = None) -> str:
        """On one line, with the edits so far."""
        words = []
        for index in range(start, stop):
            if index > start and self._starts[index] > self._end(index - 1):
                words.append(" ")
            word = self._edited(index)
            is_member = self.tokens[index - 1] in ("::", ".", "->")
            words.append(renamed.get(word, word) if renamed and not is_member else word)
        return "".join(words)

    def place(self, index: int) -> tuple[str, int]:
        """The token's file and line."""
        start = self._starts[index]
        count = bisect.bisect(self._markers, start, key=re.Match.start)
        if count == 0:
            return "", self.text.count("\n", 0, start) + 1
        marker = self._markers[count - 1]
        line = int(marker[1]) + self.text.count("\n", marker.end(), start) - 1
        return re.sub(r"\\(.)", r"\1", marker[2]), line

    def replace(self, start: int, stop: int, text: str) -> None:
        """The text goes on the first token's line. It drops what was inserted between them."""
        for index in range(start + 1, stop):
            self._inserted.pop(index, None)
        for index in range(start, stop):
            self._replaced[index] = " " + "\n" * self.tokens[index].count("\n")
        self._replaced[start] = f" {_one_line(text)}{self._replaced[start]}"

    def insert(self, index: int, text: str) -> None:
        """Before the token, and after what was inserted there earlier."""
        self._inserted[index] = f"{self._inserted.get(index, '')} {_one_line(text)} "

    def append(self, text: str) -> None:
        """At the unit's end. It may have several lines, but no macro."""
        self._appended += f"\n{text}\n"

    def refuse(self, index: int, message: str) -> None:
        """Fails the compilation with an error at the token's line."""
        file, line = self.place(index)
        self.errors.append(f"{file}:{line}:1: error: {message}\n")

    def is_edited(self) -> bool:
        return bool(self._inserted or self._replaced or self._appended or self.errors)

    def rewritten(self) -> bytes:
        pieces, done = [], 0
        for index in sorted({*self._inserted, *self._replaced}):
            between = self.text[done : self._starts[index]]
            if index in self._replaced and index - 1 in self._replaced and "#" in between:
                between = _LOOP_PRAGMA.sub("", between)  # its loop is gone
            pieces += [between, self._edited(index)]
            done = self._end(index)
        return os.fsencode("".join([*pieces, self.text[done:], self._appended]))

    def _edited(self, index: int) -> str:
        return self._inserted.get(index, "") + self._replaced.get(index, self.tokens[index])

    def _end(self, index: int) -> int:
        return self._starts[index] + len(self.tokens[index])

    def _read(self) -> None:
        # A system header's macro marks our own lines as the system's, so only #include counts.
        position: int | None = 0
        while position is not None:
            scanned, position = _TOKEN.finditer(self.text, position), None
            for found in scanned:
                if found.lastgroup:
                    self.tokens.append(found[0])
                    self._starts.append(found.start())
                elif marker := _MARKER.match(self.text, found.start()):
                    self._markers.append(marker)
                    if _ENTERS in marker[3] and _SYSTEM in marker[3]:
                        position = self._end_of_header(marker.end())
                        break
        self.tokens.append("")
        self._starts.append(len(self.text))

    def _end_of_header(self, start: int) -> int:
        depth = 1
        for marker in _MARKER_LINE.finditer(self.text, start):
            depth += (_ENTERS in marker[3]) - (_RETURNS in marker[3])
            if depth == 0:
                return marker.start()
        return len(self.text)

    def _paired_brackets(self) -> dict[int, int]:
        partners, unclosed = {}, []
        for index, token in enumerate(self.tokens):
            if token in _CLOSERS:
                unclosed.append(index)
            elif token in _OPENERS and unclosed and self.tokens[unclosed[-1]] == _OPENERS[token]:
                partners[index] = unclosed.pop()
                partners[partners[index]] = index
        return partners

    def _may_open_list(self, index: int) -> bool:
        before = self.tokens[index - 1]
        return self.tokens[index] == "<" and before != "operator" and is_name(before)

    def _angle(self, start: int, step: int) -> int | None:
        nested, enclosing = (_CLOSERS, _OPENERS) if step > 0 else (_OPENERS, _CLOSERS)
        depth, index = 1, start + step
        while (token := self.tokens[index]) not in ("", ";", *enclosing):
            if token in nested:
                if index not in self._partners:
                    return None
                index = self._partners[index]
            elif token == ">" or self._may_open_list(index):
                depth += step if token == "<" else -step
                if depth == 0:
                    return index
            index += step
        return None


def _one_line(text: str) -> str:
    if "\n" in text:
        raise ValueError(f"an edit with a line break would move the lines after it: {text!r}")
    return text
