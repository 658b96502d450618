"""The script that gdb runs first. It loads extension/ without importing comm_ops."""

import importlib
import importlib.util
import os
import sys

_spec = importlib.util.spec_from_file_location(
    "comm_ops_gdb", os.path.join(os.path.dirname(__file__), "extension", "__init__.py")
)
assert _spec
# gdb's `python` commands see this name, and session.py's calls `setup.install` by it.
comm_ops_gdb = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
importlib.import_module("comm_ops_gdb.setup")
