"""The task of a replay's ranks."""

from comm_ops.cases.case import Case
from comm_ops.control.group import Group
from comm_ops.control.progress import Progress
from comm_ops.harness.rank import run_cases
from comm_ops.options import RunOptions
from comm_ops.replay.request import CASES


def replay_rank(options: RunOptions, group: Group, progress: Progress) -> None:
    run_cases([Case.from_json(case) for case in options.extra[CASES]], options, group, progress)
