"""Folding the ranks' results into cases, and the cases into a verdict."""

import collections
import dataclasses
from collections.abc import Sequence

from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_USAGE, EXIT_WRONG
from comm_ops.job.blame import Diagnosis
from comm_ops.job.state import RankState
from comm_ops.options import RunOptions
from comm_ops.reports.wording import name_ranks
from comm_ops.results import CaseResult, JobResult, RankResult, RunPlan, Verdict

_WORST_FIRST: tuple[Verdict, ...] = ("error", "fail", "pass", "skip")
_CUT_SHORT = "the job ended during this case"


class Ledger:
    def __init__(self, options: RunOptions, size: int) -> None:
        self.result = JobResult(options.op, options.device, size, "error")
        self._plans: dict[int, RunPlan] = {}
        self._open: dict[str, dict[int, RankResult]] = {}

    def announce(self, rank: int, plan: RunPlan) -> None:
        known = self.result.plan
        if known and known.cases == plan.cases:
            plan.cases = known.cases
        self._plans[rank] = plan
        self.result.plans = [plan for _, plan in sorted(self._plans.items())]
        self.result.device = self.result.plans[0].device

    def record(self, rank: int, case: str, result: RankResult) -> bool:
        """Whether this was the last rank that the case waited for."""
        results = self._open.setdefault(case, {})
        results[rank] = dataclasses.replace(result, rank=rank)
        if len(results) < self.result.world_size:
            return False
        self.result.cases.append(_fold(case, self._open.pop(case)))
        return True

    def disagreement(self) -> Diagnosis | None:
        """Ranks that were started with different options. On a tie, rank 0 is taken as right."""
        if len(self._plans) < self.result.world_size:
            return None
        for what, field in (("operator", "op"), ("device", "device"), ("cases", "case_ids")):
            values = [getattr(plan, field) for plan in self.result.plans]
            usual = max(values, key=values.count)
            odd = [rank for rank, value in enumerate(values) if value != usual]
            if odd:
                theirs, ours = _difference(values[odd[0]], usual)
                message = (
                    f"the ranks disagree about the {what}: {name_ranks(odd)} would run {theirs}, "
                    f"the others {ours}. Start every rank with the same options."
                )
                return Diagnosis(EXIT_CRASH, message, odd)
        return None

    def conclude(self) -> Diagnosis:
        """The verdict of a job whose ranks all ended in good order."""
        result = self.result
        ranks = range(result.world_size)
        if silent := [rank for rank in ranks if rank not in self._plans]:
            return self.abandon(Diagnosis(EXIT_CRASH, f"{name_ranks(silent)} ran nothing", silent))
        for case in result.not_run():
            missing = [rank for rank in ranks if rank not in self._open.get(case, {})]
            message = f"{name_ranks(missing)} gave no result for case {case}"
            return self.abandon(Diagnosis(EXIT_CRASH, message, missing))
        if result.count("error"):
            first = next(case for case in result.cases if case.verdict == "error")
            return self.abandon(Diagnosis(EXIT_CRASH, f"case {first.id} ended in an error"))
        if not result.count("pass") and not result.count("fail"):
            reasons = collections.Counter(case.reason for case in result.cases).most_common(3)
            why = "; ".join(reason for reason, _ in reasons) or "none was selected"
            return self.abandon(Diagnosis(EXIT_USAGE, f"no case was run: {why}"))
        result.verdict = "fail" if result.count("fail") else "pass"
        return Diagnosis(EXIT_WRONG if result.count("fail") else EXIT_PASS, "")

    def abandon(self, diagnosis: Diagnosis, states: Sequence[RankState] = ()) -> Diagnosis:
        """Give the verdict `error`. Finished cases are kept, and the one in flight is marked."""
        result = self.result
        result.verdict = "error"
        result.culprits = diagnosis.culprits
        result.message = diagnosis.message
        begun = {*self._open, *(state.position.case for state in states)}
        case = next((each for each in result.not_run() if each in begun), None)
        if case is not None:
            results = self._open.pop(case, {})
            for rank in range(result.world_size):
                results.setdefault(rank, RankResult(rank, "error", _CUT_SHORT))
            result.cases.append(_fold(case, results))
        return diagnosis


def _fold(case: str, results: dict[int, RankResult]) -> CaseResult:
    ranks = [result for _, result in sorted(results.items())]
    verdict = min((result.verdict for result in ranks), key=_WORST_FIRST.index)
    reasons = (result.reason for result in ranks if result.verdict == verdict and result.reason)
    return CaseResult(case, verdict, ranks, "" if verdict == "pass" else next(reasons, ""))


def _difference(odd: str | list[str], usual: str | list[str]) -> tuple[str, str]:
    if isinstance(odd, str) or isinstance(usual, str):
        return str(odd), str(usual)
    pairs = zip([*odd, "no more"], [*usual, "no more"], strict=False)
    return next(pair for pair in pairs if pair[0] != pair[1])
