"""The requirements in pyproject.toml, read before any package that could parse them is there."""

import ast
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path


def declared_requirements(checkout: Path, *keys: str) -> list[str]:
    """The arrays under these keys, such as `dependencies` or an extra. Python 3.10 has no TOML."""
    text = (checkout / "pyproject.toml").read_text(encoding="utf-8")
    arrays = dict(re.findall(r"^(\w+) = (\[.*?\])$", text, re.MULTILINE | re.DOTALL))
    return [requirement for key in keys for requirement in ast.literal_eval(arrays[key])]


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def unmet(requirements: Iterable[str]) -> list[str]:
    """Those of the form `name` or `name>=version` that this interpreter does not satisfy."""

    def is_met(requirement: str) -> bool:
        name, _, least = requirement.partition(">=")
        version = installed_version(name)
        return version is not None and _release(version) >= _release(least)

    return [requirement for requirement in requirements if not is_met(requirement)]


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
