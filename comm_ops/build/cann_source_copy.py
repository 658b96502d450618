"""Completes a package's copy of the kernel sources, from which graph mode compiles on the spot."""

import re
from pathlib import Path


def source_copy_of(package: Path) -> Path:
    """The folder that stands for the project. Its dynamic/ stands for src/."""
    return package / "op_impl/ai_core/tbe" / f"{package.name}_impl"


def point_scripts_at_copy(package: Path, project: Path) -> None:
    """CANN writes each -I into the kernel's script, and the project is about to be deleted."""
    in_project = re.compile(rf"'-I[^']*/{re.escape(project.name)}/")
    for script in source_copy_of(package).glob("dynamic/*.py"):
        # The script sets PYF_PATH to its own folder.
        text = in_project.sub("'-I' + PYF_PATH + '/../", script.read_text(encoding="utf-8"))
        script.write_text(text, encoding="utf-8")
