"""One rank with no supervisor, as msdebug needs it.

Its argument is a folder that holds the run options, and gets each rank's exit status.
"""

import contextlib
import json
import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from comm_ops.control.placement import read_placement
from comm_ops.control.progress import Probe
from comm_ops.control.world import World
from comm_ops.errors import EXIT_CRASH, EXIT_PASS, EXIT_USAGE, EXIT_WRONG, UsageError
from comm_ops.files import write_atomically
from comm_ops.harness.rank import run_rank
from comm_ops.options import RunOptions
from comm_ops.reports import wording
from comm_ops.results import RankResult, RunPlan


class PrintedProgress:
    """Each rank prints its own results, and nothing watches the clock."""

    def __init__(self) -> None:
        self.failed = False

    def announce(self, plan: RunPlan) -> None:
        pass

    def step(self, stage: str, case: str | None = None, call: int | None = None) -> None:
        pass

    def unhurried(self, stage: str) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def connecting(self) -> None:
        pass

    def watch(self, probe: Probe) -> None:
        pass

    def finished(self, case: str, result: RankResult) -> None:
        self.failed |= result.verdict in ("fail", "error")
        lines = [f"rank {result.rank}: {result.verdict} {case}", *wording.rank_faults(result)]
        print(wording.printable("\n".join(lines)), flush=True)


def main(options: RunOptions) -> int:
    world, progress = World(read_placement()), PrintedProgress()
    # Rank 0 keeps the store, and must not leave with it while others still connect.
    world.group.barrier()
    try:
        run_rank(options, world.group, progress)
    except UsageError as error:
        print(f"comm-ops: error: {error}", file=sys.stderr)
        return EXIT_USAGE
    failed = any(world.group.all_gather(progress.failed))
    world.close()
    return EXIT_WRONG if failed else EXIT_PASS


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    status_file, status = folder / f"status-{read_placement().rank}", EXIT_CRASH
    try:
        status = main(RunOptions.from_json(json.loads((folder / "options.json").read_text())))
    finally:
        write_atomically(status_file, str(status))
    sys.stdout.flush()
    # A gloo thread that frees its last tensor while Python shuts down aborts the process.
    os._exit(status)
