"""Where each rank's time went, how much communication was hidden, and who held the others up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from comm_ops.profiler.recording import Activity, Span, Timeline
from comm_ops.profiler.trace import SIMULATED_NOTE

_IN_PLACE = "exchange in place"


@dataclass
class RankTotals:
    """Times are in nanoseconds, and count a moment once however many spans cover it."""

    rank: int
    kernels: int = 0
    kernel_time: int = 0
    compute: int = 0
    communication: int = 0  # with the waiting inside it
    waiting: int = 0
    overlapped: int = 0
    received_bytes: int = 0
    in_place_bytes: int = 0
    has_peers: bool = False

    def add(self, timeline: Timeline) -> None:
        kernels = timeline.of(Activity.KERNEL)
        compute = timeline.of(Activity.COMPUTE)
        communication = timeline.of(Activity.COMMUNICATION)
        self.kernels += len(kernels)
        self.kernel_time += covered(kernels)
        compute_time, communication_time = covered(compute), covered(communication)
        self.compute += compute_time
        self.communication += communication_time
        self.overlapped += compute_time + communication_time - covered(compute + communication)
        # The simulated chip's own tracks show the same waits and bytes a second time.
        self.waiting += covered(span for span in timeline.of(Activity.WAIT) if not span.track)
        self.received_bytes += sum(span.size for span in communication if not span.track)
        self.in_place_bytes += sum(span.size for span in communication if span.name == _IN_PLACE)
        self.has_peers |= timeline.rank_count > 1


def covered(spans: Iterable[Span]) -> int:
    """The length of the union of the spans."""
    total = reached = 0
    for start, end in sorted((span.start, span.end) for span in spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def totals_by_rank(timelines: Sequence[Timeline]) -> list[RankTotals]:
    totals: dict[int, RankTotals] = {}
    for timeline in timelines:
        totals.setdefault(timeline.rank, RankTotals(timeline.rank)).add(timeline)
    return sorted(totals.values(), key=lambda each: each.rank)


def slowest_rank(totals: Sequence[RankTotals]) -> RankTotals | None:
    """The rank that waits least is the one that the others wait for.

    Kernel time would mislead: it is longest on the rank that comes first.
    """
    members = [each for each in totals if each.has_peers and each.kernels]
    return min(members, key=lambda each: each.waiting / each.kernels) if len(members) > 1 else None


def render_summary(timelines: Sequence[Timeline]) -> str:
    lines = []
    for device, simulated in (("cpu", False), ("sim", True)):
        if chosen := [timeline for timeline in timelines if timeline.simulated == simulated]:
            totals = totals_by_rank(chosen)
            lines.append(f"Profile of device {device}" + f" ({SIMULATED_NOTE})" * simulated)
            lines += [*_table(totals), _overlap_line(totals), _slowest_line(totals), ""]
    if cut := sorted({timeline.rank for timeline in timelines if timeline.truncated}):
        ranks = ", ".join(map(str, cut))
        lines.append(f"The recording of rank {ranks} is full, so its end is missing. Run less.")
    return "\n".join(lines)


def _table(totals: Sequence[RankTotals]) -> list[str]:
    head = ["rank", "kernels", "in kernels (ms)", "compute (ms)", "communication (ms)"]
    head += ["of it waiting (ms)", "received (bytes)"]
    rows = [head]
    for each in totals:
        times = (each.kernel_time, each.compute, each.communication, each.waiting)
        figures = [f"{time / 1e6:.3f}" for time in times]
        rows.append([str(each.rank), str(each.kernels), *figures, str(each.received_bytes)])
    return [
        "  ".join(cell.rjust(len(title)) for cell, title in zip(row, head, strict=True))
        for row in rows
    ]


def _overlap_line(totals: Sequence[RankTotals]) -> str:
    communication = sum(each.communication for each in totals)
    if communication == 0:
        return "Overlap: none, as there was no communication"
    share = sum(each.overlapped for each in totals) / communication
    line = f"Overlap: {share:.1%} of communication time ran beside compute"
    if in_place := sum(each.in_place_bytes for each in totals):
        received = sum(each.received_bytes for each in totals)
        line += f"; {in_place / received:.1%} of the bytes were read in place, with no transfer"
    return line


def _slowest_line(totals: Sequence[RankTotals]) -> str:
    slowest = slowest_rank(totals)
    if slowest is None:
        return "Slowest rank: none, as no rank had a peer"
    longest = max(totals, key=lambda each: each.waiting)
    line = f"Slowest rank: {slowest.rank} (it waited {slowest.waiting / 1e6:.3f} ms for its peers"
    if longest is not slowest:
        line += f", while rank {longest.rank} waited {longest.waiting / 1e6:.3f} ms"
    return line + ")"
