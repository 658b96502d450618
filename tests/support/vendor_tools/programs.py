"""python programs.py TOOL HOME WORD..."""

import getopt
import json
import os
import re
import subprocess
import sys
from pathlib import Path

MSPROF_OPTIONS = ("output", "task-time", "ai-core", "aic-mode", "aic-metrics", "aicpu", "hccl")
SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")


def msprof(words):
    """It starts what follows its options, less empty words, and only warns if that fails."""
    if len(words) >= 512:
        return 255
    while words and words[0].startswith("--"):
        name, _, value = words.pop(0)[2:].partition("=")
        if name not in MSPROF_OPTIONS or not value:
            print(f"[ERROR] Argument --{name} is wrong")
            return 255
    if subprocess.run([word for word in words if word], check=False).returncode:
        print("[WARN] the application failed")
    return 0


def mssanitizer(words):
    """It takes its options from anywhere before `--`, and exits with 0 whatever happens."""
    try:
        options, program = getopt.gnu_getopt(words, "t:", ["tool="])
    except getopt.GetoptError:
        options, program = [], []
    if not program or any(value not in SANITIZER_TOOLS for _, value in options):
        print("[mssanitizer] ERROR: bad usage")
    elif subprocess.run(program, check=False).returncode:
        print("[mssanitizer] the program failed")
    return 0


def msdebug(words):
    """LLDB's `run` goes through /bin/sh, which is bash on many hosts, and escapes only a little."""
    commands = []
    while (word := words.pop(0)) != "--":
        if word == "-o":
            commands.append(words.pop(0))
        elif word != "--batch":
            print(f"error: unknown option: {word}", file=sys.stderr)
            return 1
    if "run" in commands:
        line = " ".join(re.sub(r"""([ '"<>()&;])""", r"\\\1", word) for word in words)
        subprocess.run(["sh", "-c", f"exec {line}"], executable="bash", check=False)
    return 0


if __name__ == "__main__":
    tool, home, *arguments = sys.argv[1:]
    call = {"words": arguments, "environment": dict(os.environ)}
    Path(home, "call.json").write_text(json.dumps(call))
    sys.exit(globals()[tool](arguments))
