"""Start to verdict of the basic check, against an empty torchrun job that only starts gloo."""

import statistics
import sys

from benchmarks.baseline import TORCHRUN, empty_torchrun_seconds, print_ratio, wall_seconds

ROUNDS = 3
DEVICES = ("cpu", "auto")


def main() -> None:
    checks = {
        f"--device {device}": [*TORCHRUN, "launch/run.py", "all_gather_add", "--device", device]
        for device in DEVICES
    }
    for device in DEVICES:
        # Builds, if anything is stale.
        wall_seconds([sys.executable, "launch/run.py", "all_gather_add", "--device", device])
    # Taking turns spreads any drift of the machine over all of them.
    empty = []
    times: dict[str, list[float]] = {name: [] for name in checks}
    for _ in range(ROUNDS):
        empty.append(empty_torchrun_seconds(1))
        for name, command in checks.items():
            times[name].append(wall_seconds(command))
    baseline = statistics.median(empty)
    print(f"empty torchrun job: {baseline:.2f} s")
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print_ratio(f"torchrun launch/run.py {name}, {median:.2f} s", median / baseline, 1.3)


if __name__ == "__main__":
    main()
