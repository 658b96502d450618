"""Follows a repository's CMake files far enough to learn the arguments of their commands.

CMake itself would need the CANN toolkit, and would run the downloads and copies that these files
ask for. So this follows only variables, conditions and includes, and never writes or starts
anything. What it does not understand, it passes over.
"""

import functools
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_TOKEN = re.compile(
    r"#\[(?P<comment_level>=*)\[.*?\](?P=comment_level)\]|#[^\n]*"
    r"|\[(?P<level>=*)\[(?P<bracket>.*?)\](?P=level)\]"
    r'|"(?P<quoted>(?:\\.|[^"\\])*)"'
    r'|(?P<plain>[()]|(?:\\.|[^\s()#"\\])(?:\\.|"[^"\n]*"|[^\s()#"\\])*)',
    re.DOTALL,
)
_VARIABLE = re.compile(r"\$(ENV|CACHE)?\{([^${}]*)\}")
_GENERATOR = re.compile(r"\$<([^<>]*)>")
_FALSE = re.compile(r"|0|OFF|NO|FALSE|N|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)
_TRUE = re.compile(r"ON|YES|TRUE|Y|[1-9]\d*", re.IGNORECASE)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_MOST_DEPTH = 10


@dataclass(frozen=True)
class Word:
    text: str
    quoted: bool = False
    literal: bool = False  # written in brackets, so variables in it stay


@dataclass
class Command:
    name: str
    words: list[Word]
    body: list["Command"] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[str]
    folder: Path
    in_function: bool = False

    def after(self, keyword: str, keywords: Sequence[str]) -> list[str]:
        """The arguments between `keyword` and the next of `keywords`."""
        values, current = [], ""
        for argument in self.arguments:
            if argument == keyword or argument in keywords:
                current = argument
            elif current == keyword:
                values.append(argument)
        return values


@functools.cache
def parse(text: str) -> list[Command]:
    open_blocks = [Command("", [])]
    command, depth = Command("", []), 0
    for token in _TOKEN.finditer(text):
        plain, quoted = token["plain"], token["quoted"] or token["bracket"] or ""
        if token[0].startswith("#"):
            continue
        depth += {"(": 1, ")": -1}.get(plain, 0)
        if depth <= 0 and plain != ")":
            command, depth = Command((plain or "").lower(), []), 0
        elif depth <= 0:
            depth = 0
            if command.name == f"end{open_blocks[-1].name}" and len(open_blocks) > 1:
                open_blocks.pop()
            else:
                open_blocks[-1].body.append(command)
                open_blocks += [command] if command.name in _BLOCKS else []
            command = Command("", [])
        elif (depth, plain) != (1, "("):
            command.words.append(Word(plain or quoted, plain is None, bool(token["bracket"])))
    return open_blocks[0].body


@dataclass
class Reader:
    variables: dict[str, str]
    exists: Callable[[str], bool] = os.path.exists
    calls: list[Call] = field(default_factory=list)
    """Every command that was reached and is not followed here, with its variables replaced."""
    _functions: list[Command] = field(default_factory=list)
    _in_function: bool = False
    _depth: int = 0

    def read_folder(self, folder: Path) -> None:
        """Its CMakeLists.txt, if it has one, without that of any subfolder."""
        self.variables["CMAKE_CURRENT_SOURCE_DIR"] = str(folder)
        self._read_file(folder / "CMakeLists.txt")

    def read_functions(self) -> None:
        """Goes once through each function that was defined, with no arguments."""
        outside, self._in_function = self.variables, True
        for function in list(self._functions):
            self.variables = dict(outside)
            self._run(function.body)
        self.variables, self._in_function = outside, False

    def _read_file(self, path: Path) -> None:
        if self._depth >= _MOST_DEPTH or not os.path.isfile(path):
            return
        outer = self.variables.get("CMAKE_CURRENT_LIST_DIR", "")
        self.variables["CMAKE_CURRENT_LIST_DIR"] = str(path.parent)
        self._depth += 1
        self._run(parse(path.read_text(encoding="utf-8-sig", errors="replace")))
        self._depth -= 1
        self.variables["CMAKE_CURRENT_LIST_DIR"] = outer

    @property
    def _folder(self) -> Path:
        return Path(self.variables["CMAKE_CURRENT_SOURCE_DIR"])

    def _run(self, commands: Sequence[Command]) -> bool:
        """False after a return()."""
        for command in commands:
            arguments = [word.text for word in self._expand(command.words)]
            if command.name == "return" and not self._in_function:
                return False
            if command.name == "if":
                if not self._run(self._branch(command)):
                    return False
            elif command.name == "foreach" and arguments:
                for item in self._items(arguments[1:]):
                    self.variables[arguments[0]] = item
                    self._run(command.body)
            elif command.name in ("function", "macro"):
                self._functions.append(command)
            elif arguments:
                self._apply(command.name, arguments)
        return True

    def _apply(self, name: str, arguments: list[str]) -> None:
        variables, (first, *rest) = self.variables, arguments
        if name == "set":
            values = rest[: rest.index("CACHE")] if "CACHE" in rest else rest
            if "CACHE" not in rest or first not in variables:
                variables[first] = ";".join(each for each in values if each != "PARENT_SCOPE")
        elif name == "unset":
            variables.pop(first, None)
        elif name == "option":
            variables.setdefault(first, rest[1] if len(rest) > 1 else "OFF")
        elif name == "find_package":
            variables[f"{first}_FOUND"] = "TRUE"
        elif name == "include":
            self._read_file(self._folder / first)
        elif name == "list" and rest and first in ("APPEND", "PREPEND", "REMOVE_ITEM"):
            old, given = _split(variables.get(rest[0], "")), rest[1:]
            changed = {"APPEND": old + given, "PREPEND": given + old}
            kept = [each for each in old if each not in given]
            variables[rest[0]] = ";".join(changed.get(first, kept))
        elif name == "get_filename_component" and len(rest) > 1:
            path = Path(os.path.normpath(self._folder / rest[0]))
            parts = {"NAME": path.name, "NAME_WE": path.stem}
            above = rest[1] in ("DIRECTORY", "PATH")
            variables[first] = parts.get(rest[1], str(path.parent if above else path))
        elif name == "file" and first == "GLOB" and rest and "RELATIVE" not in rest:
            # A function's patterns lack its arguments, and could span the whole disk.
            patterns = () if self._in_function else rest[1:]
            found = (sorted(glob.glob(str(self._folder / each))) for each in patterns)
            variables[rest[0]] = ";".join(path for paths in found for path in paths)
        else:
            self.calls.append(Call(name, arguments, self._folder, self._in_function))

    def _items(self, arguments: list[str]) -> list[str]:
        if arguments[:2] == ["IN", "LISTS"]:
            return [item for name in arguments[2:] for item in _split(self.variables.get(name, ""))]
        if arguments[:1] == ["RANGE"]:
            return []
        return arguments[2:] if arguments[:2] == ["IN", "ITEMS"] else arguments

    def _expand(self, words: Sequence[Word]) -> Iterator[Word]:
        for word in words:
            if word.literal:
                yield word
                continue
            text, count = word.text, 1
            # Inner names first. The limit ends a variable that holds its own name.
            for _ in range(_MOST_DEPTH):
                if count:
                    text, count = _VARIABLE.subn(self._value, text)
            while (shorter := _GENERATOR.sub(_generated, text)) != text:
                text = shorter
            texts = [text] if word.quoted else _split(text)
            yield from (Word(re.sub(r'\\([" ()#])', r"\1", each), word.quoted) for each in texts)

    def _value(self, found: re.Match[str]) -> str:
        return self.variables.get(f"ENV{{{found[2]}}}" if found[1] == "ENV" else found[2], "")

    def _branch(self, block: Command) -> list[Command]:
        chosen: list[Command] = []
        taken = self._holds(list(self._expand(block.words)))
        for command in block.body:
            if command.name not in ("elseif", "else"):
                chosen += [command] if taken else []
            elif taken:
                break
            else:
                taken = command.name == "else" or self._holds(list(self._expand(command.words)))
        return chosen

    def _holds(self, words: list[Word]) -> bool:
        if Word(")") in words and Word("(") in words[: (end := words.index(Word(")")))]:
            start = max(i for i in range(end) if words[i] == Word("("))
            inner = Word(str(self._holds(words[start + 1 : end])))
            return self._holds([*words[:start], inner, *words[end + 1 :]])
        joins = [i for i, word in enumerate(words) if word in (Word("AND"), Word("OR"))]
        if joins:
            bounds = zip([-1, *joins], [*joins, len(words)], strict=True)
            values = [self._holds(words[start + 1 : end]) for start, end in bounds]
            return _joined(values, [words[i].text for i in joins])
        if words[:1] == [Word("NOT")]:
            return not self._holds(words[1:])
        if len(words) == 3:
            return self._compares(*words)
        if len(words) == 2:
            test, name = words[0].text, words[1].text
            on_disk = test in ("EXISTS", "IS_DIRECTORY")
            return self.exists(name) if on_disk else test == "DEFINED" and name in self.variables
        if len(words) != 1 or _FALSE.fullmatch(words[0].text):
            return False
        value = "" if words[0].quoted else self.variables.get(words[0].text, "")
        return bool(_TRUE.fullmatch(words[0].text) or not _FALSE.fullmatch(value))

    def _compares(self, first: Word, test: Word, second: Word) -> bool:
        left, right = (
            each.text if each.quoted else self.variables.get(each.text, each.text)
            for each in (first, second)
        )
        if test.text == "MATCHES":
            try:
                return re.search(second.text.replace("\\\\", "\\"), left) is not None
            except re.error:
                return False
        if test.text == "IN_LIST":
            return left in _split(self.variables.get(second.text, ""))
        return test.text in ("STREQUAL", "EQUAL") and left == right


def _joined(values: list[bool], operators: list[str]) -> bool:
    """CMake gives AND and OR one precedence, and joins neighbours in pairs until one is left."""
    while operators:
        pairs = zip(values[::2], operators[::2], values[1::2], strict=False)
        joined = [left and right if word == "AND" else left or right for left, word, right in pairs]
        values, operators = joined + values[2 * len(joined) :], operators[1::2]
    return values[0]


def _split(text: str) -> list[str]:
    return [item for item in text.split(";") if item]


def _generated(found: re.Match[str]) -> str:
    """The value of a generator expression with none inside it."""
    kind, _, value = found[1].partition(":")
    if kind in ("BOOL", "NOT"):
        return str(int(bool(_FALSE.fullmatch(value)) == (kind == "NOT")))
    if kind == "COMPILE_LANGUAGE":
        return str(int("CXX" in value))
    return value if kind in ("1", "BUILD_INTERFACE") else ""
