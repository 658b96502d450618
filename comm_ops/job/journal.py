"""Reads what native/sim/core/journal.cpp wrote about each process of a program."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "COMM_OPS_JOURNAL_DIR"
SCHEMA = 1


@dataclass
class Journal:
    pid: int
    launches: int = 0
    ended_launches: int = 0
    sanitized: bool = True
    status: int | None = None
    """None unless the process has called `exit`."""
    findings: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Such as a refused launch. No entry can accept them."""


def read_journals(folder: Path) -> list[Journal]:
    paths = [path for path in folder.glob("*") if path.name.isdecimal()]
    return [_read(path) for path in sorted(paths, key=lambda path: int(path.name))]


def _read(path: Path) -> Journal:
    journal = Journal(int(path.name))
    lines = path.read_bytes().splitlines()
    try:
        # A file is made for its first line, so an empty one has lost it.
        for line in lines or [b""]:
            event = json.loads(line.decode(errors="replace"))
            if event["schema"] != SCHEMA:
                journal.failures.append("another version of comm-ops built it: compile it again")
                break
            _follow(event, journal)
    except ValueError:
        journal.failures.append(f"findings were lost: is the disk of {path.parent} full?")
    return journal


def _follow(event: dict[str, Any], journal: Journal) -> None:
    match event["event"]:
        case "launch":
            journal.launches += 1
            journal.sanitized &= event["sanitized"]
        case "launch-ended" | "host":
            journal.ended_launches += event["event"] == "launch-ended"
            journal.findings += event["findings"]
        case "message":
            (said,) = event["findings"]
            if said["severity"] == "warning":
                journal.findings.append({**said, "rule": said["message"], "text": said["message"]})
            else:
                journal.failures.append(said["message"])
        case "exit":
            journal.status = journal.status or event["status"]
