"""Drives real gdb through `comm-ops debug`."""

import re
import subprocess
import sys

from comm_ops.declaration.catalog import find_operator

DEBUG = [sys.executable, "-m", "comm_ops", "debug"]


def kernel_line(op, text):
    """FILE:LINE of the first line of the operator's kernel that holds `text`."""
    for path in sorted((find_operator(op).source_dir / "op_kernel").iterdir()):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if text in line:
                return f"op_kernel/{path.name}:{number}"
    raise LookupError(f"{op}'s kernel has no line with {text!r}")


class Transcript(dict):
    """What each command printed, by its label. `whole` is everything, `status` the exit status."""

    def __init__(self, words, commands, program=(), **keywords):
        flags = [
            word
            for label, command in commands.items()
            for word in ("-ex", f"echo \\n@@{label}@@\\n", "-ex", command)
        ]
        done = subprocess.run(
            [*DEBUG, *map(str, words), "--batch", *flags, *(["--", *program] if program else [])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **keywords,
        )
        self.whole, self.status = done.stdout, done.returncode
        parts = re.split(r"\n@@(.*)@@\n", self.whole)
        super().__init__(zip(parts[1::2], parts[2::2], strict=True))
        assert self.keys() == commands.keys() and "Python Exception" not in self.whole, self.whole

    def rows(self, label):
        """A table's rows by column name, with `*` for whether the row has the focus."""
        heading, *lines = self[label].splitlines()
        names = re.split(r"\s{2,}", heading.strip())
        return [
            {
                "*": line[0] == "*",
                **dict(zip(names, re.split(r"\s{2,}", line[1:].strip()), strict=True)),
            }
            for line in lines
        ]

    def focused(self, label):
        (row,) = (row for row in self.rows(label) if row["*"])
        return row

    def numbers(self, label):
        """Those between braces, as `print` and `memory read` show values."""
        inside = " ".join(re.findall(r"\{(.*?)\}", self[label], re.DOTALL))
        return [float(word) for word in re.split(r"[,\s]+", inside.replace("...", "")) if word]
