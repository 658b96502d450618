"""A task in which the last rank finds its operator somewhere else than the others."""

import dataclasses

from comm_ops.harness.rank import run_rank


def last_rank_uses_the_project(options, group, progress):
    project = options.project if group.rank == group.size - 1 else None
    run_rank(dataclasses.replace(options, project=project), group, progress)
