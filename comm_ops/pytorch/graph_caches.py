"""Keeps torch.compile from reusing a graph that it traced from another version of an operator.

Its caches on disk are keyed by the calls that a program makes, not by what they expand to.
"""

import functools
import hashlib
import sys
from pathlib import Path

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import companion_file


def add_to_cache_keys(operator: Operator) -> None:
    """Called as a call is traced, which is before the caches are asked."""
    config = sys.modules.get("torch._inductor.config")
    # Its values are part of the keys. A torch without it caches no such graph by default.
    versions = getattr(config, "unsafe_marked_cacheable_functions", None)
    if versions is not None:
        versions[f"torch.ops.comm_ops.{operator.name}"] = _version_of(operator)


@functools.cache
def _version_of(operator: Operator) -> str:
    own = (companion_file(operator, name) for name in ("op.py", "gradient.py"))
    files = [*sorted(Path(__file__).parent.glob("*.py")), *filter(None, own)]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()
