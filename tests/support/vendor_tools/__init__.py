"""Stand-ins for msprof, mssanitizer and msdebug, which parse, refuse and exit as those do."""

import json
import shlex
import sys
from pathlib import Path

FOLDERS = {"msprof": "profiler", "mssanitizer": "mssanitizer", "msdebug": "msdebug"}


def install_tools(home):
    """Where CANN has them. Returns the folders, joined as PATH is."""
    folders = []
    for name, folder in FOLDERS.items():
        tool = Path(home, "tools", folder, "bin", name)
        tool.parent.mkdir(parents=True)
        words = [sys.executable, str(Path(__file__).with_name("programs.py")), name, str(home)]
        tool.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        tool.chmod(0o755)
        folders.append(str(tool.parent))
    return ":".join(folders)


def last_call(home):
    """The tool's `words` and `environment`."""
    return json.loads(Path(home, "call.json").read_text())
