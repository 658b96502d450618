"""Reading accepted-findings.toml, and adding to it."""

import bisect
import fcntl
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError
from tomlkit.items import AoT, Table

from comm_ops.declaration import Operator
from comm_ops.errors import UsageError, unknown_name
from comm_ops.files import write_atomically
from comm_ops.results import Landmark, Sighting

FILE_NAME = "accepted-findings.toml"
FORMAT = 1
PLACEHOLDER = "TODO: say why this finding is safe to accept"

_HEAD = f"""\
# Errors of the comm-ops sanitizer that this project accepts. Give each entry its reason.
# A wrong number, a touched guard, a deadlock or a crash still fails.
format = {FORMAT}
"""
_LANDMARK_KEYS = {
    "file": str,
    "function": str,
    "code": str,
    "after": str,
    "occurrence": int,
    "occurrences": int,
}
_ENTRY_KEYS = {"rule": str, "reason": str, **_LANDMARK_KEYS, "seen_in": str, "other": list}
_KINDS = {str: "text in quotes", int: "a whole number", list: "a [[finding.other]] table"}
_MOST_SIDES = 6
_MARK = "# comm-ops counts lines up to here"


@dataclass(frozen=True)
class Entry:
    line: int
    rule: str
    reason: str
    """Empty if the user has not given one."""
    landmarks: tuple[Landmark, ...]
    seen_in: str


class _Mistake(Exception):
    def __init__(self, text: str, key: str = "") -> None:
        super().__init__(text)
        self.key = key
        self.side = 0
        """Which [[finding.other]] of the entry has it, from 1."""


def findings_file(operator: Operator | None, project: str | None) -> Path:
    """A program has no operator."""
    root = operator.root if operator and not project else Path(project or os.curdir).resolve()
    return root / FILE_NAME


def read_entries(path: Path) -> list[Entry]:
    """Empty if there is no such file. UsageError gives the line of a mistake."""
    return _parse(path, _read(path))


def add_entries(path: Path, sightings: Sequence[Sighting]) -> list[int]:
    """Append those that the file does not have, keeping its text. Returns their lines."""
    try:
        return _append(path, sightings)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _append(path: Path, sightings: Sequence[Sighting]) -> list[int]:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        # Jobs of one project may end at the same time, and each must keep what the others add.
        fcntl.flock(folder, fcntl.LOCK_EX)
        text = _read(path)
        old = _parse(path, text)
        known = {(entry.rule, frozenset(entry.landmarks)) for entry in old}
        tables = []
        for sighting in sightings:
            identity = (sighting.rule, frozenset(sighting.landmarks))
            if identity not in known:
                known.add(identity)
                tables.append(_written(sighting))
        if not tables:
            return []
        head = "" if tomlkit.parse(text) else _HEAD
        added = ("\n" if text and not text.endswith("\n") else "") + "\n".join([head, *tables])
        text += added.replace("\n", "\r\n") if "\r\n" in text else added
        new = _parse(path, text)[len(old) :]
        write_atomically(path, text, mode=path.stat().st_mode & 0o777 if path.exists() else 0o666)
        return [entry.line for entry in new]
    finally:
        os.close(folder)


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from None


def _parse(path: Path, text: str) -> list[Entry]:
    text = text.replace("\r\n", "\n")
    try:
        document = tomlkit.parse(text)
        values = document.unwrap()
    except (TOMLKitError, RecursionError) as error:
        problem = _without_position(error)
        # For a key that is set twice, tomlkit gives a later position or none.
        placed = "already exists" not in problem
        line = error.line if placed and isinstance(error, ParseError) else _line_of(problem, text)
        raise UsageError(f"{path}:{line}: this is not valid TOML: {problem}") from None
    start, entries = 1, []
    try:
        if values:
            _check_top(values, document.get("finding"))
        for start, table in zip(_header_lines(document), values.get("finding", []), strict=True):
            entries.append(_entry(start, table))
    except _Mistake as mistake:
        for _ in range(mistake.side):
            start = _key_line(text, "other", start + 1)
        raise UsageError(f"{path}:{_key_line(text, mistake.key, start)}: {mistake}") from None
    return entries


def _check_top(values: Mapping[str, Any], findings: object) -> None:
    version = values.get("format")
    if type(version) is not int:
        raise _Mistake(f"the file must start with `format = {FORMAT}`", "format")
    if version != FORMAT:
        advice = "; upgrade comm-ops" if version > FORMAT else ""
        raise _Mistake(f"the file has format {version}, and we read {FORMAT}{advice}", "format")
    for key in sorted(values.keys() - {"format", "finding"}):
        raise _Mistake(f"unknown key {key!r}. Each entry starts with [[finding]]", key)
    if findings is not None and not isinstance(findings, AoT):
        raise _Mistake("each entry must start with [[finding]], in double brackets", "finding")


def _entry(line: int, values: Mapping[str, Any]) -> Entry:
    _check_keys(values, _ENTRY_KEYS, ("rule", "file", "code"))
    others = values.get("other", [])
    if len(others) >= _MOST_SIDES or not all(isinstance(other, dict) for other in others):
        raise _Mistake(f"other must be at most {_MOST_SIDES - 1} [[finding.other]] tables", "other")
    landmarks = [_landmark(values)]
    for side, other in enumerate(others, 1):
        try:
            _check_keys(other, _LANDMARK_KEYS, ("file", "code"))
            landmarks.append(_landmark(other))
        except _Mistake as mistake:
            mistake.side = side
            raise
    reason = " ".join(values.get("reason", "").split())
    return Entry(line, values["rule"].strip(), reason, tuple(landmarks), values.get("seen_in", ""))


def _check_keys(
    values: Mapping[str, Any], kinds: Mapping[str, type], needed: Sequence[str]
) -> None:
    for key, value in values.items():
        if key not in kinds:
            raise _Mistake(unknown_name("key", key, kinds), key)
        if type(value) is not kinds[key]:
            raise _Mistake(f"{key} must be {_KINDS[kinds[key]]}", key)
    for key in needed:
        if not values.get(key, "").strip():
            raise _Mistake(f"this entry has no {key}")


def _landmark(values: Mapping[str, Any]) -> Landmark:
    file = PurePosixPath(values["file"].strip())
    if file.is_absolute() or not file.parts or not str(file).isprintable():
        raise _Mistake(f"file must be a relative path, not {values['file']!r}", "file")
    given = {key: values[key] for key in _LANDMARK_KEYS if key in values}
    landmark = Landmark(**{**given, "file": str(file)})
    if not 1 <= landmark.occurrence <= landmark.occurrences:
        text = f"occurrence must be from 1 to occurrences, which is {landmark.occurrences}"
        raise _Mistake(text, "occurrence")
    return landmark


def _header_lines(document: tomlkit.TOMLDocument) -> list[int]:
    """tomlkit has no positions, but it writes back what it read. So mark each table, and look."""
    for table in document.get("finding", []):
        table.trivia.comment = _MARK
    lines = document.as_string().split("\n")
    return [number for number, line in enumerate(lines, 1) if line.rstrip().endswith(_MARK)]


def _key_line(text: str, key: str, start: int) -> int:
    """The first line from `start` that sets the key, or else `start`."""
    sets_it = re.compile(rf"""\s*\[*\s*(finding\.)?["']?{re.escape(key)}["']?\s*[=.\]]""")
    lines = itertools.islice(enumerate(text.split("\n"), 1), start - 1, None)
    return next((number for number, line in lines if key and sets_it.match(line)), start)


def _without_position(error: Exception) -> str:
    return re.sub(r" at line \d+ col \d+$", "", str(error))


def _line_of(problem: str, text: str) -> int:
    """The first line with which the text has the problem."""
    lines = text.split("\n")

    def has_it(count: int) -> bool:
        try:
            tomlkit.parse("\n".join(lines[:count])).unwrap()
        except (TOMLKitError, RecursionError) as error:
            return _without_position(error) == problem
        return False

    return bisect.bisect_left(range(len(lines)), True, lo=1, key=has_it)


def _written(sighting: Sighting) -> str:
    first, *others = sighting.landmarks
    table = tomlkit.table()
    headline = sighting.text.partition("\n")[0]
    table.add(tomlkit.comment("".join(filter(str.isprintable, headline))))
    table.update(rule=sighting.rule, reason=PLACEHOLDER)
    _add_landmark(table, first)
    table["seen_in"] = sighting.seen_in
    if others:
        table["other"] = AoT([_add_landmark(tomlkit.table(), other) for other in others])
    return tomlkit.dumps({"finding": AoT([table])})


def _add_landmark(table: Table, landmark: Landmark) -> Table:
    for key in _LANDMARK_KEYS:
        if landmark.occurrences > 1 or not key.startswith("occurrence"):
            table[key] = getattr(landmark, key)
    return table
