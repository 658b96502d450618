"""Turns a CSV file, however a spreadsheet or a person saved it, into rows of named cells."""

import codecs
import contextlib
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from comm_ops.errors import UsageError

MAX_FILE_BYTES = 16 << 20
_MAX_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”−–", "''\"\"--", "\ufeff\u200b\u200e\u200f")

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One row under the header. `number` is the one a spreadsheet shows."""

    path: Path
    number: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        """The cell as its author wrote it; empty if the table has no such column."""
        return self.cells.get(column, "")

    def read(self, column: str, parse: Callable[[str], T]) -> T:
        """Parses a cell, naming its row and column if `parse` rejects it."""
        with self.blaming(column):
            return parse(plain(self.text(column)))

    @contextlib.contextmanager
    def blaming(self, column: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, UsageError) as problem:
            raise self.error(column, str(problem)) from None

    def error(self, column: str, problem: str) -> UsageError:
        return UsageError(f"{self.path}, row {self.number}, column {column}: {problem}")


@dataclass(frozen=True)
class Table:
    header_row: int
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


def plain(text: str) -> str:
    """Folds full-width characters, curly quotes and invisible marks to their ASCII forms."""
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).strip()


def read_table(
    path: Path, column_name: Callable[[str], str], required: Sequence[Sequence[str]]
) -> Table:
    """Reads the table whose header has all the columns of one entry of `required`.

    `column_name` maps a heading, already in lower_snake_case, to the name used for it.
    """
    text = _decode(_read_bytes(path), path)
    number, delimiter, columns = _find_header(text, path, column_name, required)
    for name in filter(None, columns):
        if columns.count(name) > 1:
            raise UsageError(f"{path}, row {number}: the column {name} appears twice; keep one")
    rows = []
    for row_number, cells in _records(text, delimiter, path):
        if row_number <= number or not any(map(plain, cells)) or cells[0].startswith("#"):
            continue
        if _column_names(cells, column_name) == columns:
            continue  # Files joined end to end repeat their header.
        rows.append(_named_row(path, row_number, cells, columns, delimiter))
    return Table(number, tuple(filter(None, columns)), tuple(rows))


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as problem:
        raise UsageError(f"cannot read the case file {path}: {problem.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB; split it into several files")
    if content.startswith(_WORKBOOK_SIGNATURES):
        raise UsageError(f"{path} is a workbook or an archive; save the sheet as CSV")
    return content


def _decode(content: bytes, path: Path) -> str:
    for encoding in _likely_encodings(content):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        text = text.rstrip("\0\x1a")
        if "\0" not in text:
            return text
    raise UsageError(f"{path} is not text in UTF-8, UTF-16 or GBK; save it as CSV UTF-8")


def _likely_encodings(content: bytes) -> list[str]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return [encoding]
    start = content[:512].rstrip(b"\0")
    if start.count(0) > len(start) // 8:
        return ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    # GBK would also accept an accented letter and the one after it, but Chinese comes in runs.
    runs = re.findall(rb"[\x80-\xff]+", content)
    chinese = 2 * sum(len(run) > 1 for run in runs) > len(runs)
    return ["utf-8", "gb18030", "cp1252"] if chinese else ["utf-8", "cp1252", "gb18030"]


def _find_header(
    text: str, path: Path, column_name: Callable[[str], str], required: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    closest = (0.0, 0, [""])
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for number, cells in zip(range(1, _MAX_TITLE_ROWS + 2), reader, strict=False):
                columns = _column_names(cells, column_name)
                for names in required:
                    missing = [name for name in names if name not in columns]
                    if not missing:
                        return number, delimiter, columns
                    share = 1 - len(missing) / len(names)
                    if share > closest[0]:
                        closest = (share, number, missing)
        except csv.Error:
            continue
    wanted = " or ".join(", ".join(names) for names in required)
    if closest[0]:
        raise UsageError(
            f"{path}, row {closest[1]}: the header lacks {' and '.join(closest[2])}; "
            f"a case table needs the columns {wanted}"
        )
    raise UsageError(f"{path} has no header row; a case table needs the columns {wanted}")


def _column_names(cells: Sequence[str], column_name: Callable[[str], str]) -> list[str]:
    names = [column_name(re.sub(r"[\s_-]+", "_", plain(cell).casefold())) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _records(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    # A quote left open would swallow the rows after it; the line added here shows that it did.
    lines = io.StringIO(text.rstrip("\r\n") + "\n\x1a", newline="")
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
        ):
            if cells and cells[-1].endswith("\n\x1a"):
                raise UsageError(f"{path}, row {number}: a double quote is never closed")
            if cells != ["\x1a"]:
                yield number, cells
    except csv.Error as problem:
        raise UsageError(f"{path}, row {number + 1}: {problem}; is a quote left open?") from None


def _named_row(
    path: Path, number: int, cells: list[str], columns: list[str], delimiter: str
) -> Row:
    cells = [cell.strip() for cell in _rejoin_brackets(cells, delimiter)]
    for position, cell in enumerate(cells[len(columns) :], len(columns) + 1):
        if cell:
            raise UsageError(
                f"{path}, row {number}, column {position}: {cell!r} has no heading; "
                f"put double quotes round a cell that holds {delimiter!r}"
            )
    return Row(path, number, dict(zip(columns, cells, strict=False)))


def _rejoin_brackets(cells: list[str], delimiter: str) -> list[str]:
    """Mends a shape typed without quotes, as (240, 256), which the delimiter cut in two."""
    joined: list[str] = []
    depth = 0
    for cell in cells:
        if depth > 0:
            joined[-1] += delimiter + cell
        else:
            joined.append(cell)
        if depth > 0 or plain(cell).startswith(("(", "[", "{")):
            depth += sum(map(plain(cell).count, "([{")) - sum(map(plain(cell).count, ")]}"))
            depth = max(depth, 0)
    return cells if depth else joined
