"""The time limits that follow from `--timeout`, where 0 means none."""

import math

_LEAST_START_SECONDS = 60.0
_LINK_MARGIN_SECONDS = 10.0
_CARD_MARGIN_SECONDS = 10.0


def call_seconds(timeout: float) -> float:
    return timeout or math.inf


def stall_seconds(timeout: float, device: str) -> float:
    """A card has the same timeout. It should fire first, since only it knows who was waiting."""
    return call_seconds(timeout) + (_CARD_MARGIN_SECONDS if device == "npu" else 0)


def start_seconds(timeout: float) -> float:
    """Launchers, MPI and gloo show no progress while they start or shut down, and may be slow."""
    return max(call_seconds(timeout), _LEAST_START_SECONDS)


def link_seconds(timeout: float) -> float:
    """How long a host waits for a word from rank 0's, which speaks twice a second."""
    return call_seconds(timeout) + _LINK_MARGIN_SECONDS
