"""Operator checks as pytest nodes. A test file needs only `operator_tests`."""

from comm_ops.pytest_plugin.suite import operator_tests

__all__ = ["operator_tests"]
