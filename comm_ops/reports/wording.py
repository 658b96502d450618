"""The sentences about a result that every kind of report shares."""

import re
from collections import Counter
from collections.abc import Iterable

from comm_ops.results import WARNING, CaseResult, JobResult, Mismatch, RankResult

# Control characters drive terminals and are illegal in XML; direction marks reorder what is shown.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NUMBERS = re.compile(r"0x[0-9a-f]+|\d+")
_SOURCE_LINES = re.compile(r"[^\s/:]+:\d+")
_OUTCOMES = (
    ("pass", "passed"),
    ("fail", "failed"),
    ("error", "with an error"),
    ("skip", "skipped"),
)


def printable(text: str) -> str:
    """Spells out the characters that would not stay text, as \\x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def name_ranks(ranks: Iterable[int]) -> str:
    """`rank 3`, or `ranks 0-2, 5`."""
    ordered = sorted(ranks)
    starts = [rank for rank in ordered if rank - 1 not in ordered]
    ends = [rank for rank in ordered if rank + 1 not in ordered]
    spans = (str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
    return f"rank{'' if len(ordered) == 1 else 's'} {', '.join(spans)}"


def headline(result: JobResult) -> str:
    """What ran, and where."""
    plan = result.plan
    chip = f" ({plan.soc})" if plan and plan.soc and plan.soc != result.device else ""
    impl = f", impl {plan.impl}" if plan else ""
    return f"{result.op} on {result.device}{chip}, {plural(result.world_size, 'rank')}{impl}"


def tally(result: JobResult) -> str:
    verdicts = Counter[str](case.verdict for case in result.cases)
    parts = [f"{verdicts[verdict]} {words}" for verdict, words in _OUTCOMES if verdicts[verdict]]
    if unreached := result.not_run():
        parts.append(f"{len(unreached)} not run")
    return ", ".join(parts) or "no case ran"


def job_notes(result: JobResult) -> list[str]:
    """Each rank's remarks about the kernel and the transport, once."""
    notes = [note for plan in result.plans for note in plan.notes if not note.startswith(WARNING)]
    notes += [f"transport: {plan.transport}" for plan in result.plans if plan.transport]
    unjudged = [set(r.unjudged) for case in result.cases for r in case.ranks if r.verdict != "skip"]
    if never := sorted(set.intersection(*unjudged) if unjudged else ()):
        notes.append(f"never judged, since no case defines any element: {', '.join(never)}")
    return list(dict.fromkeys(notes))


def job_warnings(result: JobResult) -> list[str]:
    """Those about the run as a whole, such as a stale package, then those of its cases."""
    return [*_run_warnings(result), *_case_warnings(result.cases)]


def _run_warnings(result: JobResult) -> list[str]:
    notes = (note for plan in result.plans for note in plan.notes if note.startswith(WARNING))
    return [note.removeprefix(WARNING) for note in dict.fromkeys(notes)]


def warnings_on(case: CaseResult, result: JobResult) -> list[str]:
    """The warnings that bear on one case, for readers that see no more than that."""
    if case.verdict == "skip":
        return []
    return [f"{WARNING}{each}" for each in (*_run_warnings(result), *_case_warnings([case]))]


def gist_of(warning: str) -> str:
    """Every case and rank repeats a warning with other numbers, so only a :line tells two apart."""
    words = _NUMBERS.sub("", warning.partition("\n")[0])
    return f"{words} {sorted(set(_SOURCE_LINES.findall(warning)))}"


def _case_warnings(cases: Iterable[CaseResult]) -> list[str]:
    first: dict[str, str] = {}
    for rank in (rank for case in cases for rank in case.ranks):
        for warning in rank.warnings:
            first.setdefault(gist_of(warning), warning)
    return list(first.values())


def case_notes(result: JobResult) -> dict[str, str]:
    """By case id, the note that its row in a case table had."""
    if result.plan is None:
        return {}
    cases = zip(result.plan.case_ids, result.plan.cases, strict=False)
    return {case_id: str(case["note"]) for case_id, case in cases if case.get("note")}


def skip_reason(case: CaseResult) -> str:
    return case.reason or next((rank.reason for rank in case.ranks if rank.reason), "skipped")


def describe_mismatch(mismatch: Mismatch) -> str:
    allowed = "must match exactly" if mismatch.bound is None else f"allowed {mismatch.bound:.3g}"
    return (
        f"output {mismatch.output}, call {mismatch.call}: "
        f"{mismatch.count} of {mismatch.total} elements wrong; worst at {mismatch.index}: "
        f"got {mismatch.actual:.9g}, expected {mismatch.expected:.9g} ({allowed})\n"
        f"pattern: {mismatch.diagnosis}"
    )


def rank_faults(rank: RankResult) -> list[str]:
    faults = [problem.text for problem in rank.problems]
    faults += [describe_mismatch(mismatch) for mismatch in rank.mismatches]
    if rank.reason and rank.verdict in ("fail", "error") and rank.reason not in faults:
        faults.insert(0, rank.reason)
    return faults


def failure_rate(case: CaseResult) -> str | None:
    worst = max(case.ranks, key=lambda rank: rank.failed_runs, default=None)
    if worst is None or worst.runs < 2 or not worst.failed_runs:
        return None
    return f"failed {worst.failed_runs} of {worst.runs} runs ({worst.failed_runs / worst.runs:.1%})"


def describe_failure(
    case: CaseResult, *, job_message: str = "", most_faults: int | None = None
) -> list[str]:
    """The lines that say what went wrong. A fault that several ranks share is given once."""
    if case.verdict == "error" and job_message:
        return job_message.splitlines()  # It tells of the crash in full.
    problems = [problem for rank in case.ranks for problem in rank.problems if problem.cause]
    first_text = {problem.cause: problem.text for problem in reversed(problems)}
    shown_as = {problem.text: first_text[problem.cause] for problem in problems}
    ranks_by_fault: dict[str, set[int]] = {}
    for rank in case.ranks:
        for fault in rank_faults(rank):
            ranks_by_fault.setdefault(shown_as.get(fault, fault), set()).add(rank.rank)
    lines = case.reason.splitlines() if case.reason not in ranks_by_fault else []
    shown = list(ranks_by_fault.items())[:most_faults]
    for fault, ranks in shown:
        first, *rest = fault.splitlines() or [""]
        lines += [f"{name_ranks(ranks)}: {first}", *(f"  {line}" for line in rest)]
    if hidden := len(ranks_by_fault) - len(shown):
        lines.append(f"and {hidden} more; --verbose and the reports have them all")
    if rate := failure_rate(case):
        lines.append(rate)
    return lines or ["no rank said why"]
