"""A command that a vendor's tool starts. msprof and mssanitizer exit with 0 however it ends."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WrappedCommand:
    words: list[str]
    """To give the tool in place of the command."""
    status_file: Path

    def status(self) -> int | None:
        """None unless the command has run to its end."""
        text = self.status_file.read_text().strip() if self.status_file.exists() else ""
        return int(text) if text else None


@contextmanager
def keeping_status(command: Sequence[str]) -> Iterator[WrappedCommand]:
    # In a script, since msprof drops empty arguments and takes only 512.
    with tempfile.TemporaryDirectory(prefix="comm-ops-") as folder:
        script, status = Path(folder, "command.sh"), Path(folder, "status")
        # The trap lets the shell outlive a Ctrl-C, which reaches the command by itself.
        lines = [
            "trap : INT",
            f"(exec {shlex.join(command)})",
            "status=$?",
            f"echo $status > {shlex.quote(str(status))}",
            "exit $status",
        ]
        script.write_text("\n".join(lines) + "\n", errors="surrogateescape")
        yield WrappedCommand(["/bin/sh", str(script)], status)
