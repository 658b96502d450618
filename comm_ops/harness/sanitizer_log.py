"""What the sanitizer found during one run of one case, on one rank."""

from typing import TYPE_CHECKING, Any

from comm_ops.control.progress import PeerError
from comm_ops.errors import DeviceError
from comm_ops.findings.judge import Judge, cause_of
from comm_ops.results import Problem, RankResult

if TYPE_CHECKING:
    from comm_ops.devices.simulator import Simulator


class SanitizerLog:
    """Notes warnings and accepted findings in `result`, and hands out what fails the run."""

    def __init__(
        self, simulator: "Simulator | None", judge: Judge, case_id: str, result: RankResult
    ) -> None:
        self._simulator, self._judge = simulator, judge
        self._case_id, self._result = case_id, result
        self._causes: set[str] = set()
        self._untold = judge.package_problems()
        self._told: list[Problem] = []

    def take_problems(self) -> list[Problem]:
        """Those that are new since the last call. Call it after each wait for the device."""
        problems, self._untold = self._untold, []
        for finding in self._take_findings():
            # Each call repeats it, with other counts and addresses.
            cause = cause_of(finding)
            if cause in self._causes:
                continue
            # A consequence is judged too, so that --accept-findings lists it with its cause.
            problem = self._judge.rule_on(finding, self._case_id, self._result)
            if self._judge.is_consequence(finding):
                continue
            self._causes.add(cause)
            if problem:
                problems.append(problem)
        self._told += problems
        return problems

    def warn(self, rule: str, message: str) -> list[Problem]:
        """The harness's own warning, unless the run has one of that rule. --strict fails it."""
        if any(cause.startswith(f"warning {rule} ") for cause in self._causes):
            return []
        text = f"warning {rule}: {message}"
        finding = {"rule": rule, "severity": "warning", "places": [], "text": text}
        self._causes.add(cause_of(finding))
        problem = self._judge.rule_on(finding, self._case_id, self._result)
        return [problem] if problem else []

    def failure(self, error: DeviceError, rank: int) -> PeerError:
        """A kernel's fault is no fault of the harness, so it gets no traceback.

        `rank` is this rank's number in the job. Accepted findings are listed too, since one of
        them may be the reason why the kernel stopped.
        """
        found = self._take_findings()
        own = [each for each in found if each["rule"] != "peer-failed"]
        shown = [each for each in own if not self._judge.is_consequence(each)]
        others = [each["text"] for each in shown if each["message"] not in error.detail]
        earlier = [
            each.text
            for each in self._told
            if each.cause not in map(cause_of, shown) and each.cause
        ]
        if any(each["severity"] == "fatal" and each.get("cause") for each in found):
            is_culprit = any(each["text"] in error.detail for each in own)
        else:
            is_culprit = len(own) == len(found)
        return PeerError("\n".join([str(error), *others, *earlier]), [rank] if is_culprit else [])

    def _take_findings(self) -> list[dict[str, Any]]:
        return self._simulator.take_findings() if self._simulator else []
