"""`comm-ops cache`: the build cache's place and size, and emptying it."""

import argparse
from collections.abc import Sequence

from comm_ops.build.cache_place import LIMIT_VARIABLE, cache_root, size_limit
from comm_ops.build.cache_space import Entry, clean, earlier_entries, entries
from comm_ops.errors import EXIT_PASS, UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="info",
        choices=("info", "clean"),
        help="info (default): its place, size and limit; clean: remove all that no job is using",
    )


def main(arguments: argparse.Namespace) -> int:
    place = cache_root().parent
    if place.exists() and not place.is_dir():
        raise UsageError(f"the build cache {place} is not a folder. Set COMM_OPS_CACHE to one.")
    if arguments.action == "clean":
        removed, kept = clean()
        print(f"Removed {_amount(removed)} from {place}.")
        if kept:
            print(f"Kept {_amount(kept)}, which running processes use.")
        return EXIT_PASS
    limit, earlier = size_limit(), earlier_entries()
    print(f"place  {place}")
    print(f"size   {_amount([*entries(), *earlier])}")
    if earlier:
        print(f"       of which an earlier comm-ops left {_amount(earlier)}, outside the limit")
    print(f"limit  {'none' if limit is None else _size(limit)} ({LIMIT_VARIABLE})")
    return EXIT_PASS


def _amount(counted: Sequence[Entry]) -> str:
    noun = "entry" if len(counted) == 1 else "entries"
    return f"{_size(sum(entry.size for entry in counted))} in {len(counted)} {noun}"


def _size(count: int) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f} {unit}"
    return f"{count} B"
