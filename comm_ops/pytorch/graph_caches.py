"""Keeps torch.compile from reusing a graph that it traced from another version of an operator.

Its caches on disk are keyed by the calls that a program makes, not by what they expand to.
"""

import functools
import hashlib
import sys
from pathlib import Path

import torch.distributed as dist

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import companion_file


def add_to_cache_keys(operator: Operator) -> None:
    """Called as a call is traced, which is before the caches are asked."""
    _add(f"torch.ops.comm_ops.{operator.name}", _version_of(operator))


def add_rank_to_cache_keys(group: dist.ProcessGroup) -> None:
    """A call on DTensors names neither its group nor this rank, but expands by both."""
    _add(f"comm_ops group {group.group_name}", f"rank {group.rank()} of {group.size()}")


def _add(name: str, value: str) -> None:
    config = sys.modules.get("torch._inductor.config")
    # Its values are part of the keys. A torch without it caches no such graph by default.
    versions = getattr(config, "unsafe_marked_cacheable_functions", None)
    if versions is not None:
        versions[name] = value


@functools.cache
def _version_of(operator: Operator) -> str:
    own = (companion_file(operator, name) for name in ("op.py", "gradient.py"))
    files = [*sorted(Path(__file__).parent.glob("*.py")), *filter(None, own)]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()
