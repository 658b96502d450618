"""What kernels use without including it, and get away with in CANN's build.

Only a kernel that names one of these gets it, so that the others compile as fast as without, and
may use the names for their own things.
"""

import re

from comm_ops.build.sim_scan import KernelScan

_STANDARD_HEADERS = {
    "cmath": r"(?:ceil|floor|round|trunc|fabs|fmod|pow|sqrt|exp2?|log(?:2|10)?)f?",
    "algorithm": r"min|max|clamp|sort|find|fill|copy",
}
_HOST_LOGS = ("OP_LOGD", "OP_LOGI", "OP_LOGW", "OP_LOGE")
# They leak from the header of TopK.
_NUMBERS = {
    "TWO": 2,
    "THREE": 3,
    "FOUR": 4,
    "FIVE": 5,
    "SIX": 6,
    "SEVEN": 7,
    "EIGHT": 8,
    "NINE": 9,
    "TWELVE": 12,
    "SIXTEEN": 16,
    "THIRTY_TWO": 32,
    "FORTYEIGHT": 48,
}


def implied_lines(scan: KernelScan) -> list[str]:
    """For the top of a unit. Headers shared with tiling have host functions, which never run."""
    code = scan.code
    lines = [
        f"#include <{header}>"
        for header, names in _STANDARD_HEADERS.items()
        if re.search(rf"std::(?:{names})\b", code)
        # A kernel that adds to that namespace may have defined the function itself.
        and not re.search(r"namespace\s+std\s*\{", code)
    ]
    lines += [f"#define {name}(...)" for name in _HOST_LOGS if _lacks_macro(scan, name)]
    lines += [
        f"constexpr unsigned {name} = {value};"
        for name, value in _NUMBERS.items()
        if scan.uses(name) and not _may_declare(code, name)
    ]
    return lines


def _lacks_macro(scan: KernelScan, name: str) -> bool:
    return scan.uses(name) and not re.search(rf"(?:define|void)\s+{name}\b", scan.source)


def _may_declare(code: str, name: str) -> bool:
    after_a_type = rf"\b(?!return\b|case\b|else\b)\w+\s+{name}\b"
    return (
        re.search(rf"{after_a_type}|\b{name}\s*(?:=[^=]|[{{(\[])|\benum\b[^;]*\b{name}\b", code)
        is not None
    )
