"""What sources need that include torch's or torch_npu's headers. torch itself is not imported."""

import dataclasses
import functools
import importlib.util
import os
import re
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.dialect.torch_device import rewrite_torch_device
from comm_ops.build.listing import names_in, text_of
from comm_ops.build.toolchain import NATIVE_DIR, Source
from comm_ops.errors import UsageError

TORCH_DIR = NATIVE_DIR / "torch"
_OWN_HEADERS = TORCH_DIR / "include" / "comm_ops_torch"
_OF_TORCH = ("torch/", "ATen/", "c10/", "torch_npu/")
_WHOLE_API = {"torch/all.h", "torch/torch.h", "torch/extension.h"}
_NARROW_HEADERS = re.compile(r"#\s*define\s+(AT_PER_OPERATOR_HEADERS|TORCH_ASSERT_\w+)")


@dataclass(frozen=True)
class TorchUse:
    """Of one source file."""

    search_flags: Sequence[str]
    precompiled: Sequence[str]
    """One of few sets, so that most sources share it."""

    def applied_to(self, source: Source) -> Source:
        """Any pass over the file. All are unoptimised, so that one precompiled header fits them."""
        shared = ["-fPIC", "-pthread", "-O0", *self.search_flags, *string_flags()]
        standards = ["-std=c++17", *(flag for flag in source.flags if flag.startswith("-std="))]
        # A precompiled header is passed over if a macro that it asks about has changed. So the
        # cores' passes get this one only after it.
        is_instrumented = "-fsanitize=thread" in source.flags
        late = ["-U__SANITIZE_THREAD__", "-include", str(_OWN_HEADERS / "instrumented.h")]
        flags = [*late * is_instrumented, *source.flags, *shared, "-fexceptions"]
        return dataclasses.replace(
            source,
            flags=[*flags, "-include", str(_OWN_HEADERS / "bridge.h")],
            standard_headers=self.precompiled,
            header_flags=[standards[-1], *shared, "-g1"],
            rewrites=[*source.rewrites, rewrite_torch_device],
        )


def torch_use(source: Path, include_dirs: Sequence[Path]) -> TorchUse | None:
    texts = _reached_texts(source, include_dirs)
    names = {name for text in texts for name in names_in(text) if name.startswith(_OF_TORCH)}
    if not names:
        return None
    precompiled = ["ATen/ATen.h", "torch/library.h"]
    if any(map(_NARROW_HEADERS.search, texts)):
        # Such a macro must come before torch's first header.
        precompiled = []
    elif names & _WHOLE_API:
        precompiled = ["torch/all.h", "torch/library.h"]
    return TorchUse(_search_flags(source), precompiled)


def bridge_source() -> Source:
    """It must be linked after all the others."""
    bridge = TORCH_DIR / "bridge.cpp"
    folders = [NATIVE_DIR / "sim", NATIVE_DIR / "sim" / "tiling_include", NATIVE_DIR / "include"]
    return Source(bridge, ["-O0", "-g0", *_search_flags(bridge), *string_flags()], folders)


@functools.cache
def string_flags() -> list[str]:
    """For all sources of the library. Some wheels of torch 2.6 have libstdc++'s old std::string."""
    library = _torch_folder(TORCH_DIR) / "lib" / "libc10.so"
    return [] if b"__cxx11" in library.read_bytes() else ["-D_GLIBCXX_USE_CXX11_ABI=0"]


def link_flags() -> list[str]:
    folder = _torch_folder(TORCH_DIR) / "lib"
    return [f"-L{folder}", "-ltorch_cpu", "-lc10", f"-Wl,-rpath,{folder}"]


def _search_flags(source: Path) -> list[str]:
    top = _torch_folder(source)
    folders = [TORCH_DIR / "include", top / "include", top / "include/torch/csrc/api/include"]
    # torch/extension.h includes Python.h.
    folders += [Path(sysconfig.get_path("include"))]
    return [f"-isystem{folder}" for folder in folders]


def _torch_folder(source: Path) -> Path:
    found = importlib.util.find_spec("torch")
    if found is None or found.origin is None:
        raise UsageError(f"{source} includes torch's headers: install it with pip install torch")
    return Path(found.origin).parent


def _reached_texts(source: Path, include_dirs: Sequence[Path]) -> list[str]:
    """The file's own, and those of the user's headers that it can include."""
    pending, texts = [str(source)], {}
    for path in pending:
        if (real := os.path.realpath(path)) in texts:
            continue
        texts[real] = text_of(path)
        for name in (each for each in names_in(texts[real]) if not each.startswith(_OF_TORCH)):
            places = (os.path.join(top, name) for top in (Path(path).parent, *include_dirs))
            pending += filter(os.path.isfile, places)
    return list(texts.values())
