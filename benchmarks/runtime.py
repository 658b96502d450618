"""What the runtime itself costs in a small call, and what its profiler adds."""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.baseline import print_ratio
from comm_ops.build.runtime import runtime_include_dir, runtime_library
from comm_ops.build.toolchain import Target, build
from comm_ops.profiler.recording import FOLDER_VARIABLE, Activity, read_recordings

CALLS = {
    "empty": "no data",
    "in_place": "4 KiB a rank, read in place",
    "copied": "4 KiB a rank, copied through the window",
}


def nanoseconds(program: Path, repeats: int, **variables: str) -> dict[str, float]:
    command = [str(program), str(repeats)]
    output = subprocess.check_output(command, env={**os.environ, **variables}, text=True)
    return {name: float(time) for name, time in map(str.split, output.splitlines())}


def main() -> None:
    source = Path(__file__).with_name("runtime_probe.cpp")
    program = build(
        Target("probe", [source], [runtime_include_dir()], libraries=[runtime_library()])
    )
    off = nanoseconds(program, 5000)
    with tempfile.TemporaryDirectory() as folder:
        on = nanoseconds(program, 200, **{FOLDER_VARIABLE: folder})
        timeline = read_recordings(Path(folder))[0]
    spans = len(timeline.spans) / len(timeline.of(Activity.KERNEL))

    print("Both stages of an all-gather on 2 ranks, from C++ (profiler off / on):")
    for name, label in CALLS.items():
        print(f"  {label}: {off[name] / 1000:.2f} / {on[name] / 1000:.2f} us")
    # The difference between two builds would drown in the noise, so the spans are timed alone.
    print(
        f"A call has {spans:.1f} spans, and one that is switched off takes {off['idle_span']} ns."
    )
    call = min(off["in_place"], off["copied"])
    share = spans * off["idle_span"] / call
    print_ratio(
        f"4 KiB call with the profiler off ({share:.2%}) / with none", 1 / (1 - share), 1.01
    )


if __name__ == "__main__":
    main()
