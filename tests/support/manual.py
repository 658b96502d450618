"""Runs a page of the manual as its reader would.

A `bash` block is run, and must succeed unless its last line ends with `# exit status N`. Each line
of a `text` block right after it must be in the output, where `…` stands for anything. A `python`
block that starts with `# some/path.py` is saved there. Other blocks, such as `sh`, are only read.
"""

import re
import sys

from support.packages import execute

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAMES = {"python": r"# (\S+\.py)\n", "cpp": r"// (\S+\.asc)\n"}


def run_page(page, folder, env):
    """Returns how many command blocks ran. The working folder carries over between blocks."""
    env = _with_comm_ops_command(folder, env)
    last_folder = folder / ".cwd"
    cwd, output, ran = folder, None, 0
    for kind, text in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if kind == "text" and output is not None:
            for line in filter(None, map(str.strip, text.splitlines())):
                pattern = ".*".join(map(re.escape, line.split("…")))
                assert re.search(pattern, output), f"{page.name} shows {line!r}, not in:\n{output}"
        output = None
        if kind in _FILE_NAMES and (name := re.match(_FILE_NAMES[kind], text)):
            (cwd / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (cwd / name[1]).write_text(text, encoding="utf-8")
        elif kind == "bash":
            script = f"set -e; trap 'pwd >\"$0\"' EXIT\n{text}"
            done = execute(["bash", "-c", script, last_folder], env, cwd)
            status = re.search(r"# exit status (\d+)\n\Z", text)
            assert done.returncode == (int(status[1]) if status else 0), f"{text}\n{done.stdout}"
            cwd, output, ran = folder / last_folder.read_text().strip(), done.stdout, ran + 1
    return ran


def _with_comm_ops_command(folder, env):
    """The command exists only once the package is installed, and the tests also run before."""
    command = folder / ".bin/comm-ops"
    command.parent.mkdir()
    command.write_text('#!/bin/sh\nexec "$MANUAL_PYTHON" -m comm_ops "$@"\n')
    command.chmod(0o755)
    return {**env, "MANUAL_PYTHON": sys.executable, "PATH": f"{command.parent}:{env['PATH']}"}
