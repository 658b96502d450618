"""Which release of CANN's built-in MC2 operators is installed."""

import os
from pathlib import Path

from comm_ops.declaration import Operator
from comm_ops.declaration.builtin_gaps import Release
from comm_ops.declaration.cann_versions import installed_version


def builtin_release() -> Release | None:
    """They are a package of their own, which need not have the toolkit's version."""
    home = os.environ.get("ASCEND_HOME_PATH")
    version = installed_version(Path(home), "builtins") if home else None
    return version.release if version else None


def why_not_built_in(operator: Operator) -> str | None:
    """If the installed release is too old to have the operator."""
    release = builtin_release()
    for gap in operator.builtin_gaps:
        if release and gap.is_open(None, release) and gap.limits and gap.limits.unsupported:
            return f"{gap.limits.unsupported}, and this is {release[0]}.{release[1]}"
    return None
