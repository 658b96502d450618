"""One offline HTML page: the verdict, a case × rank grid, and each failure with its error maps."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from comm_ops import __version__
from comm_ops.reports import findings, wording
from comm_ops.reports.error_map import draw_error_map
from comm_ops.reports.markup import Markup, tag
from comm_ops.results import CaseResult, JobResult, RankResult

# The marks tell the verdicts apart where colour does not.
_MARKS = {"pass": "✓", "fail": "✗", "error": "!", "skip": "–", "missing": "?"}
_MAPS_PER_CASE = 8
_MAPS_PER_PAGE = 400
_NO_SCRIPTS_OR_NETWORK = "default-src 'none'; style-src 'unsafe-inline'"


def render_html(result: JobResult, replays: Mapping[str, str]) -> str:
    head = tag(
        "head",
        Markup('<meta charset="utf-8">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_NO_SCRIPTS_OR_NETWORK}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", f"{result.verdict.upper()}: {wording.headline(result)}"),
        tag("style", Markup(Path(__file__).with_name("report.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("header", *_overview(result)),
        *_grid(result),
        *_failures(result, replays),
        *_accepted(result),
        tag("footer", f"comm-ops {__version__}"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _overview(result: JobResult) -> Iterator[Markup]:
    badge = tag("span", result.verdict.upper(), class_=f"badge {result.verdict}")
    yield tag("h1", badge, " ", wording.headline(result))
    tally = filter(None, [wording.tally(result), findings.accepted_count(result)])
    yield tag("p", "; ".join(tally), class_="tally")
    notes = wording.job_notes(result)
    notes += [f"warning: {warning}" for warning in wording.job_warnings(result)]
    notes += findings.complaints(result)
    if result.culprits:
        notes.append(f"to blame: {wording.name_ranks(result.culprits)}")
    yield tag("ul", *(tag("li", note) for note in notes))
    if result.message:
        yield tag("pre", result.message)


def _grid(result: JobResult) -> Iterator[Markup]:
    yield tag("h2", "Cases × ranks")
    failed = any(case.failed for case in result.cases)
    if failed:
        checked = " checked" if len(result.cases) > 30 else ""
        yield Markup(f'<input type="checkbox" id="only-failures"{checked}>')
        yield tag("label", "only failures", for_="only-failures")
    key = [(verdict, "no result" if verdict == "missing" else verdict) for verdict in _MARKS]
    entries = (tag("span", f"{_MARKS[verdict]} {words}", class_=verdict) for verdict, words in key)
    yield tag("span", *entries, class_="key")
    prefix = "rank " if result.world_size <= 8 else ""
    ranks = [
        tag("th", f"{prefix}{rank}", title=f"rank {rank}") for rank in range(result.world_size)
    ]
    heading = tag("tr", tag("th", "case"), *ranks, tag("th", "seconds"), tag("th", "remark"))
    notes = wording.case_notes(result)
    rows = [_grid_row(case, result, notes.get(case.id)) for case in result.cases]
    rows += [_unreached_row(case_id, result.world_size) for case_id in result.not_run()]
    yield tag("div", tag("table", tag("thead", heading), tag("tbody", *rows)), class_="grid")


def _grid_row(case: CaseResult, result: JobResult, note: str | None) -> Markup:
    by_rank = {rank.rank: rank for rank in case.ranks}
    cells = [_grid_cell(by_rank.get(rank), rank) for rank in range(result.world_size)]
    remarks = [note, wording.failure_rate(case), *(rank.note for rank in case.ranks)]
    if accepted := findings.accepted_in(case, result):
        remarks.append(wording.plural(len(accepted), "accepted finding"))
    if case.verdict == "skip":
        remarks.append(wording.skip_reason(case))
    elif case.failed:
        diagnoses = [each.diagnosis for rank in case.ranks for each in rank.mismatches]
        remarks.append((diagnoses or wording.describe_failure(case, job_message=result.message))[0])
    return tag(
        "tr",
        tag("th", tag("a", case.id, href=f"#{case.id}") if case.failed else case.id),
        *cells,
        tag("td", f"{case.seconds:.3f}", class_="seconds"),
        tag("td", "; ".join(dict.fromkeys(filter(None, remarks))), class_="remark"),
        class_="bad" if case.failed else "fine",
    )


def _grid_cell(result: RankResult | None, rank: int) -> Markup:
    verdict = result.verdict if result else "missing"
    return tag("td", _MARKS[verdict], class_=verdict, title=f"rank {rank}: {verdict}")


def _unreached_row(case_id: str, world_size: int) -> Markup:
    cells = [_grid_cell(None, rank) for rank in range(world_size)]
    remark = tag("td", "not run: the job ended before this case", class_="remark")
    return tag("tr", tag("th", case_id), *cells, tag("td"), remark, class_="fine")


def _failures(result: JobResult, replays: Mapping[str, str]) -> Iterator[Markup]:
    failed = [case for case in result.cases if case.failed]
    if not failed:
        return
    yield tag("h2", "Failures")
    most_maps = max(1, min(_MAPS_PER_CASE, _MAPS_PER_PAGE // len(failed)))
    for case in failed:
        lines = wording.describe_failure(case, job_message=result.message)
        parts = [tag("h3", case.id), tag("pre", "\n".join(lines))]
        if case.id in replays:
            parts.append(tag("p", "Replay: ", tag("code", replays[case.id])))
        yield tag("section", *parts, _maps(case, most_maps), id=case.id)


def _accepted(result: JobResult) -> Iterator[Markup]:
    accepted = [each for each in findings.entry_outcomes(result) if each.status == "accepted"]
    if accepted:
        yield tag("h2", "Accepted findings")
    for each in accepted:
        yield tag(
            "section",
            tag("h3", f"[{each.rule}] in {each.where}"),
            tag("p", f"Accepted in {wording.plural(each.cases, 'case')}: {each.reason}"),
            tag("pre", each.detail),
        )


def _maps(case: CaseResult, most: int) -> Markup:
    mapped = [
        (rank.rank, mismatch, mismatch.error_map)
        for rank in case.ranks
        for mismatch in rank.mismatches
        if mismatch.error_map
    ]
    figures = [
        tag(
            "figure",
            tag("figcaption", f"rank {rank}, output {mismatch.output}, call {mismatch.call}"),
            draw_error_map(error_map),
        )
        for rank, mismatch, error_map in mapped[:most]
    ]
    if len(mapped) > most:
        figures.append(tag("p", f"The JSON report has {len(mapped) - most} more maps."))
    return tag("div", *figures, class_="maps")
