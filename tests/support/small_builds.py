"""A library of one function, built in a cache of the test's own."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile

from comm_ops.build.toolchain import Target, build

RETURNS_VALUE = 'extern "C" int value() { return VALUE; }\n'


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def defining(value):
    return f"#define VALUE {value}\n"


def script(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def target_in(root, *include_dirs, source="a.cpp", **fields):
    folders = [root / name for name in include_dirs]
    return Target("libvalue.so", [root / source], folders, root=root, **fields)


def value_of(target):
    """From a copy, since the loader would not read a path again that it has loaded before."""
    descriptor, copy = tempfile.mkstemp(suffix=".so")
    os.close(descriptor)
    try:
        return ctypes.CDLL(shutil.copyfile(build(target), copy)).value()
    finally:
        os.unlink(copy)


def edit_unseen(path, old, new):
    """With the same size and times."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def python_with(code, **options):
    """A process that has the names of the toolchain and the cache."""
    imports = "import sys; from pathlib import PosixPath; from comm_ops.build.toolchain import *\n"
    imports += "from comm_ops.build.cache import *\n"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*options.pop("under", ()), sys.executable, "-c", imports + code]
    return subprocess.Popen(command, text=True, **pipes, **options)


def output_of(code, **options):
    process = python_with(code, **options)
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.strip()
