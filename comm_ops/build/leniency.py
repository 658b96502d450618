"""Narrows -fpermissive to code that CANN's compiler takes, or that cannot change a result.

The flag also lets through conversions that could call the wrong overload, so those stay errors.
"""

import re

LENIENT_FLAGS = ("-fpermissive", "-Wno-error=narrowing")
PLAIN_FIELDS = "-DCOMM_OPS_SIM_PLAIN_FIELDS"
_TOLERATED = re.compile(
    # A member may have the name of its type.
    r"changes meaning of|"
    # The low 32 bits of a pointer into UB are its offset there, as on a chip.
    r"cast from .* to .*'(unsigned )?int'}? loses precision|"
    # A missing name matters only if the template is used, and is then an error again.
    r"there are no arguments to .* that depend on a template parameter"
)
_LET_THROUGH = re.compile(r": warning: (.*) \[-fpermissive\]$", re.MULTILINE)


def with_errors_restored(output: str) -> str:
    return _LET_THROUGH.sub(
        lambda found: found[0] if _TOLERATED.search(found[1]) else f": error: {found[1]}", output
    )


def may_need_plain_fields(errors: str) -> bool:
    """The fields of parameter structures are classes here, and integers in CANN (sim/narrow.h)."""
    # An assertion on a field's size or type need not name the class.
    return "field_lookup::Field<" in errors or "static assertion failed" in errors
