"""Builds the CPython extension of the PyTorch API. It needs neither Python's headers nor torch."""

from pathlib import Path

from comm_ops.build.toolchain import NATIVE_DIR, Target, build


def extension_library() -> Path:
    # Python ends a daemon thread by unwinding it. No destructor may run then, without the GIL.
    flags = ["-fvisibility=hidden", "-fvisibility-inlines-hidden", "-fno-exceptions", "-fno-plt"]
    sources = [NATIVE_DIR / "python/module.cpp"]
    return build(Target("libcomm_ops_python.so", sources, flags=flags, link_flags=["-ldl"]))
