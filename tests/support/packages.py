"""Keeps tests of packages away from what is installed on the machine."""

import os
import shutil
import subprocess
from pathlib import Path

import comm_ops
from comm_ops.build.cache import cache_root

CHECKOUT = Path(comm_ops.__file__).parent.parent
AWKWARD = 'it\'s a "目录" $(touch pwned) `id`, ok'


def without_packages(home, **variables):
    """An environment in which nothing is installed, and a default install lands under `home`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ASCEND_")}
    own = {
        "XDG_DATA_HOME": home / "data",
        "COMM_OPS_CACHE": cache_root().parent,
        "PYTHONPATH": CHECKOUT,
        # With no toolkit in it, it also hides a CANN that the machine may have.
        "ASCEND_HOME_PATH": home / "ascend",
    }
    merged = {**kept, **own, **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


def execute(command, env, cwd=None):
    """The finished process, with both of its streams in `.stdout`."""
    return subprocess.run(
        [str(word) for word in command],
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


def succeed(command, env, cwd=None):
    done = execute(command, env, cwd)
    assert done.returncode == 0, done.stdout
    return done.stdout


def snapshot(folder):
    """Every path under `folder`, with the content of each file."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def copy_checkout(destination):
    """What a fresh clone would need to build and run, without the tests and docs."""
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("comm_ops", "experimental", "golden", "launch"):
        shutil.copytree(CHECKOUT / name, destination / name, ignore=ignored)
    for name in [
        "build.sh",
        "pyproject.toml",
        "setup.py",
        "MANIFEST.in",
        "README.md",
        "LICENSE",
        ".gitignore",
    ]:
        shutil.copy(CHECKOUT / name, destination)
    return destination
