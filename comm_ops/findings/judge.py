"""Decides, on one rank, which of the sanitizer's findings fail a case."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comm_ops.declaration import Operator
from comm_ops.files import require_writable
from comm_ops.findings.entries import Entry, findings_file, read_entries
from comm_ops.findings.sources import Sources
from comm_ops.findings.statements import Statement, Statements
from comm_ops.options import REPLAYING, RunOptions
from comm_ops.packaging.provider import WARNING, Provider
from comm_ops.results import EntryState, Landmark, Problem, RankResult, Sighting

Finding = Mapping[str, Any]
"""As native/sim/core/control.h describes it."""

# The simulator folds these by their first line, and which other lines it shows depends on the
# schedule. For any other rule, an entry must name every line.
_ONE_SIDED_RULES = {
    "early-finalize",
    "hccl-count",
    "hccl-usage",
    "leak",
    "out-of-bounds",
    "queue-misuse",
    "scratch-too-small",
    "ub-overflow",
    "uninitialized",
    "unpaired-flag",
    "use-after-free",
}
_STRICT = "--strict fails on it"


def entries_for(operator: Operator | None, options: RunOptions) -> list[Entry]:
    """Call it before the build, so that a mistake in the file is found at once."""
    if not _sanitizes(options):
        return []
    path = findings_file(operator, options.project)
    if options.accept_findings:
        require_writable(path, "--accept-findings")
    return read_entries(path)


def cause_of(finding: Finding) -> str:
    places = {(place["file"], place["line"]) for place in finding["places"]}
    return f"{finding['severity']} {finding['rule']} {sorted(places)}"


@dataclass(frozen=True)
class _Side:
    file: Path
    statements: Statements
    statement: Statement


class Judge:
    def __init__(
        self,
        options: RunOptions,
        operators: Sequence[Operator],
        providers: Sequence[Provider],
        world_size: int,
        entries: Sequence[Entry],
    ) -> None:
        """`operators` are all whose kernels the run launches, and `providers` their binaries.

        `options` name a real device and chip, not `auto`. A program has no operators.
        """
        self._options, self._entries, self._world_size = options, entries, world_size
        self._names = {operator.name for operator in operators}
        named = min(operators, key=lambda each: each.name != options.op, default=None)
        self._path = findings_file(named, options.project)
        packaged = any(provider.origin == "package" for provider in providers)
        self._sources = Sources(self._path.parent, operators, packaged=packaged)
        notes = (note for provider in providers for note in provider.notes)
        self._package_warnings = [note for note in notes if note.startswith(WARNING)]
        self._stale = any(provider.stale for provider in providers)
        self._sighted: dict[str, tuple[Entry | None, str]] = {}
        self._warned: set[tuple[str, str]] = set()

    @property
    def file(self) -> str | None:
        return str(self._path) if _sanitizes(self._options) else None

    def entry_states(self, case_ids: Sequence[str]) -> list[EntryState]:
        planned = [] if REPLAYING in self._options.extra or self._stale else case_ids
        cases = {self._seen_in(case_id): case_id for case_id in planned}
        return [self._state(entry, cases.get(entry.seen_in)) for entry in self._entries]

    def package_problems(self) -> list[Problem]:
        warnings = self._package_warnings if self._options.strict else []
        return [Problem("package", f"{text}\n{_STRICT}", text) for text in warnings]

    def rule_on(self, finding: Finding, case_id: str, result: RankResult) -> Problem | None:
        """The problem, if the finding fails the case. What else is to be told goes in `result`."""
        text, cause, strict = finding["text"], cause_of(finding), self._options.strict
        if finding["severity"] == "warning":
            if strict:
                return Problem("sanitizer", f"{text}\n  {_STRICT}", cause)
            if (case_id, cause) not in self._warned:
                self._warned.add((case_id, cause))
                result.warnings.append(text.removeprefix("warning "))
            return None
        if finding["severity"] != "error":
            return Problem("sanitizer", text, cause)
        if cause not in self._sighted:
            result.sightings.append(self._first_sight(finding, case_id))
        entry, obstacle = self._sighted[cause]
        if entry is None:
            explain = obstacle and (self._entries or self._options.accept_findings)
            remark = f"it cannot be accepted: {obstacle}" if explain else ""
        elif not entry.reason:
            remark = f"{self._path}:{entry.line} lists it, but accepts nothing without a reason"
        elif strict:
            remark = f"{self._path}:{entry.line} accepts it, but {_STRICT}"
        else:
            result.accepted = sorted({*result.accepted, entry.line})
            return None
        # The harness finds a changed input too, and leaves out a kind that has been reported.
        kind = "input_changed" if finding["rule"] == "input-written" else "sanitizer"
        return Problem(kind, f"{text}\n  {remark}" if remark else text, cause)

    def is_consequence(self, finding: Finding) -> bool:
        """Whether it follows from a finding, of any rank, that fails the case."""
        cause = finding.get("cause")
        if cause is None:
            return False
        if cause["severity"] != "error" or self._options.strict:
            return True
        entry = self._look_up(cause)[0]
        return not (entry and entry.reason)

    def _look_up(self, finding: Finding) -> tuple[Entry | None, str, list[_Side]]:
        """The entry that names it, what keeps any from accepting it, and its statements."""
        obstacle = self._obstacle(finding)
        sides = [] if obstacle else self._sides(finding)
        if not obstacle and not sides:
            obstacle = "the source of its lines was not found"
        naming = [each for each in self._entries if self._names_it(each, finding["rule"], sides)]
        return min(naming, key=lambda each: not each.reason, default=None), obstacle, sides

    def _first_sight(self, finding: Finding, case_id: str) -> Sighting:
        entry, obstacle, sides = self._look_up(finding)
        self._sighted[cause_of(finding)] = entry, obstacle
        landmarks = [
            side.statements.landmark(self._sources.name_of(side.file), side.statement)
            for side in sides
        ]
        line = entry.line if entry else None
        return Sighting(finding["rule"], finding["text"], landmarks, self._seen_in(case_id), line)

    def _sides(self, finding: Finding) -> list[_Side]:
        """The different statements that identify it. Empty unless all of them are found."""
        places = [place for place in finding["places"] if place["line"] > 0]
        sides: dict[tuple[Path, Statement], _Side] = {}
        for place in places[:1] if finding["rule"] in _ONE_SIDED_RULES else places:
            file = self._sources.file_of(place["file"])
            statements = self._sources.statements(file) if file else None
            statement = statements.at(place["line"]) if statements else None
            if not (file and statements and statement):
                return []
            sides.setdefault((file.resolve(), statement), _Side(file, statements, statement))
        return list(sides.values())

    def _names_it(self, entry: Entry, rule: str, sides: Sequence[_Side]) -> bool:
        """The order does not matter, since a race is the same from either side."""
        if entry.rule != rule or len(entry.landmarks) != len(sides):
            return False
        orders = itertools.permutations(entry.landmarks)
        return any(all(map(self._points_at, order, sides)) for order in orders)

    def _points_at(self, landmark: Landmark, side: _Side) -> bool:
        in_file = self._sources.is_named(side.file, landmark.file)
        return in_file and side.statements.find(landmark) == [side.statement]

    def _state(self, entry: Entry, expected_in: str | None) -> EntryState:
        first = entry.landmarks[0]
        where = f"{first.file}, {first.function}" if first.function else first.file
        state = EntryState(entry.line, entry.rule, where, entry.reason, "", expected_in)
        seen_here = entry.seen_in.partition(" ")[0] in self._names
        is_own = any(self._sources.is_own(each.file) for each in entry.landmarks)
        # Any file of the project may be part of a program.
        if seen_here or is_own or not self._names:
            faults = [self._fault(landmark, seen_here) for landmark in entry.landmarks]
            state.fault = next(filter(None, faults), "")
        return state

    def _fault(self, landmark: Landmark, seen_here: bool) -> str:
        """Why the landmark does not lead to one statement."""
        file = self._sources.file_named(landmark.file)
        statements = self._sources.statements(file) if file else None
        if statements is None:
            # Another operator may find the file in an include folder that this run does not have.
            ours = seen_here or self._sources.is_own(landmark.file)
            return f"its file is gone: there is no {landmark.file}" if ours else ""
        found = statements.find(landmark)
        if len(found) > 1:
            lines = ", ".join(str(each.first_line) for each in found)
            return f"it fits several lines of {landmark.file} ({lines}): `{landmark.code}`"
        return "" if found else f"its line is gone or changed: `{landmark.code}`"

    def _seen_in(self, case_id: str) -> str:
        """All that decides whether a run takes the same path through a kernel."""
        options, usual = self._options, RunOptions(op="")
        if not self._names:
            return f"the command {options.op}"
        if REPLAYING in options.extra:
            return f"{options.op} in a replay"  # Its seeds are in the bundle, not in the options.
        words = [options.op, f"--soc {options.soc} --nproc {self._world_size} --case {case_id}"]
        for name in ("cores", "seed", "repeat", "schedules", "schedule_seed"):
            if getattr(options, name) != getattr(usual, name):
                words.append(f"--{name.replace('_', '-')} {getattr(options, name)}")
        return " ".join(words)

    def _obstacle(self, finding: Finding) -> str:
        """Why no entry may accept it."""
        if _is_dropped_store(finding):
            return "the simulator drops this store, which on a chip would damage other memory"
        if self._stale:
            return "the package is stale, so its line numbers are not those of the sources"
        return ""


def _is_dropped_store(finding: Finding) -> bool:
    """With the store dropped no guard is touched, so the finding is all that shows the damage."""
    # A store that stays inside UB is carried out, and its finding names the InitBuffer as well.
    alone = finding["rule"] == "out-of-bounds" and len(finding["places"]) == 1
    return alone and " reads " not in finding["message"]


def _sanitizes(options: RunOptions) -> bool:
    return options.device == "sim" and options.sanitize and options.impl in ("aclnn", "torch")
