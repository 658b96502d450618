"""What a campaign keeps: its verdicts, the cases worth trying first, and why some mutants live."""

import collections
import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

FORMAT = 1
SURVIVORS = Path(__file__).with_name("survivors.toml")
FIRST_CASES = Path(__file__).with_name("first_cases.json")
DEPTHS = ("first cases", "varied cases", "all cases")
CLASSES = {
    "equivalent": "no valid call can tell it from the original",
    "speed": "changes only speed, memory use or a profile",
    "processor": "unreachable on this processor",
    "misuse": "differs only in a call that the operator does not promise to serve",
    "warned": "wrong, and passes with a warning that names the fault, so --strict fails",
}


@dataclass(frozen=True)
class Verdict:
    name: str
    file: str
    outcome: str
    """`killed`, `survived`, `identical` or `no build`."""
    how: str = ""
    """What killed it; `warning` for a survivor that got one."""
    run: str = ""
    case: str = ""
    text: str = ""
    passed: list[str] = field(default_factory=list)
    """What a survivor has passed together with others, so that a long round can be resumed."""
    cpu_seconds: float = 0
    """What the judge used since its last verdict."""
    depth: str = ""
    """How far a survivor was tried: one of DEPTHS."""


class Verdicts:
    """A line for each, so that a campaign can be stopped at any time. A later line wins."""

    def __init__(self, folder):
        self._path = folder / f"verdicts-{FORMAT}.jsonl"

    def read(self):
        text = self._path.read_text() if self._path.exists() else ""
        whole = (line for line in text.splitlines() if line.endswith('"}'))
        verdicts = (Verdict(**json.loads(line)) for line in whole)
        return {verdict.name: verdict for verdict in verdicts}

    def add(self, verdict):
        with self._path.open("a") as file:
            file.write("\n" + json.dumps(dataclasses.asdict(verdict)))

    def clear(self):
        self._path.unlink(missing_ok=True)


def killers(verdicts):
    """By file and run, the cases that killed, the deadliest first."""
    counts = collections.Counter((v.file, v.run, v.case) for v in verdicts if v.outcome == "killed")
    found = {}
    for (file, run, case), _ in counts.most_common():
        found.setdefault(file, {}).setdefault(run, []).append(case)
    return found


def read_first_cases():
    return _checked(FIRST_CASES, json.loads(FIRST_CASES.read_text()))["files"]


def save_first_cases(verdicts):
    content = {"format": FORMAT, "files": killers(verdicts)}
    FIRST_CASES.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n")


@dataclass(frozen=True)
class Reason:
    kind: str
    why: str
    code: str


def read_reasons(path=SURVIVORS):
    """By the mutant's name."""
    reasons = {}
    for entry in _checked(path, tomlkit.parse(path.read_text()).unwrap()).get("survivor", []):
        if entry.get("class") not in CLASSES or not entry.get("why") or not entry.get("mutants"):
            raise ValueError(f"{path}: {entry} needs mutants, a why, and one of {list(CLASSES)}")
        for line in entry["mutants"]:
            name, _, code = line.partition(" ")
            if name in reasons:
                raise ValueError(f"{path} has two reasons for {name}")
            reasons[name] = Reason(entry["class"], entry["why"], code)
    return reasons


def stale_reasons(reasons, mutants, verdicts):
    stale = []
    for name, reason in reasons.items():
        if name not in mutants:
            stale.append(f"{name} {reason.code}: the code no longer has this mutant")
        elif name in verdicts and verdicts[name].outcome == "killed":
            stale.append(f"{mutants[name]}: it was killed, by {verdicts[name].case}")
    return stale


def _checked(path, content):
    if content.get("format") != FORMAT:
        raise ValueError(f"{path} must have format {FORMAT}")
    return content
