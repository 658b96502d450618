"""Builds the runtime library that serves the `cpu` and `sim` devices."""

import functools
from pathlib import Path

from comm_ops.abi.library import CANN_LIBRARIES
from comm_ops.build.cache import cached_folder, digest, link_to
from comm_ops.build.cache_place import name_in_cache
from comm_ops.build.toolchain import NATIVE_DIR, Target, build
from comm_ops.build.tree_copy import copy_tree

RUNTIME_NAME = "libcomm_ops_runtime.so"


def runtime_include_dir() -> Path:
    """Holds acl/, aclnn/, hccl/ and comm_ops/."""
    return NATIVE_DIR / "include"


def runtime_target() -> Target:
    return Target(
        RUNTIME_NAME,
        sources=sorted((NATIVE_DIR / "runtime").glob("*.cpp")),
        include_dirs=[runtime_include_dir()],
        flags=["-fvisibility=hidden", "-fvisibility-inlines-hidden"],
        # Stream threads and fork handlers outlive any dlclose.
        link_flags=["-Wl,-z,nodelete", "-Wl,-z,defs", "-Wl,-Bsymbolic-functions"],
    )


@functools.cache
def runtime_library() -> Path:
    return build(runtime_target())


def runtime_as_cann_install() -> Path:
    """The runtime under CANN's names, to serve as ASCEND_HOME_PATH where there is no toolkit.

    The names are links to one file, so a process that loads them all has a single runtime.
    """
    library = runtime_library()
    headers = sorted(runtime_include_dir().rglob("*.h"))

    def fill(folder: Path) -> None:
        copy_tree(runtime_include_dir(), folder / "include")
        (folder / "lib64").mkdir()
        for name in (RUNTIME_NAME, *CANN_LIBRARIES):
            link_to(library, folder / "lib64" / name, depth=1)

    texts = [(path.relative_to(runtime_include_dir()), path.read_text()) for path in headers]
    return cached_folder("cann", digest(name_in_cache(library), CANN_LIBRARIES, texts), fill)
