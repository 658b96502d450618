import pytest

from comm_ops.job.blame import Diagnosis
from comm_ops.job.ledger import Ledger
from comm_ops.job.position import Position
from comm_ops.job.state import RankState
from comm_ops.options import RunOptions
from comm_ops.results import RankResult, RunPlan


def ledger_of(*verdicts_by_rank, cases="ab"):
    ledger = Ledger(RunOptions(op="toy"), len(verdicts_by_rank))
    for rank, verdicts in enumerate(verdicts_by_rank):
        if verdicts is not None:
            ledger.announce(rank, RunPlan("toy", "aclnnToy", "aclnn", "cpu", list(cases)))
            for case, verdict in zip(cases, verdicts.split(), strict=False):
                ledger.record(rank, case, RankResult(rank, verdict, f"it is {verdict}"))
    return ledger


@pytest.mark.parametrize(
    ("by_rank", "status", "verdict", "culprits"),
    [
        (("pass pass", "pass pass"), 0, "pass", []),
        (("pass skip", "pass skip"), 0, "pass", []),
        (("pass pass", "pass fail"), 1, "fail", []),
        (("fail pass", "pass error"), 3, "error", []),
        (("skip skip", "skip skip"), 2, "error", []),
        (("pass pass", "pass"), 3, "error", [1]),
        ((None, "pass pass"), 3, "error", [0]),
    ],
)
def test_a_pass_needs_every_rank_and_one_case(by_rank, status, verdict, culprits):
    ledger = ledger_of(*by_rank)
    assert ledger.conclude().status == status
    assert (ledger.result.verdict, ledger.result.culprits) == (verdict, culprits)


def test_an_empty_plan_is_no_pass():
    assert ledger_of("", "", cases="").conclude().status == 2


def test_a_crash_keeps_the_finished_cases_and_marks_the_one_in_flight():
    ledger = ledger_of("pass pass", "pass", cases="abc")
    ledger.abandon(Diagnosis(3, "died", [1]), [RankState(1, position=Position("call", "b"))])
    cases = [(case.id, [each.verdict for each in case.ranks]) for case in ledger.result.cases]
    assert cases == [("a", ["pass", "pass"]), ("b", ["pass", "error"])]
    assert ledger.result.not_run() == ["c"]


def test_the_rank_with_other_cases_is_the_odd_one():
    ledger = ledger_of("", "", "")
    assert ledger.disagreement() is None
    ledger.announce(0, RunPlan("toy", "aclnnToy", "aclnn", "cpu", ["a", "z"]))
    diagnosis = ledger.disagreement()
    assert diagnosis.culprits == [0]
    assert "rank 0 would run z, the others b" in diagnosis.message
