"""The time limits that follow from `--timeout`, where 0 means none."""

import math
import os
import re

_LEAST_START_SECONDS = 60.0
_LINK_MARGIN_SECONDS = 10.0
_CARD_MARGIN_SECONDS = 10.0
_HCCL_CONNECT_SECONDS = 120
_HCCL_MOST_CONNECT_SECONDS = 7200


def call_seconds(timeout: float) -> float:
    return timeout or math.inf


def stall_seconds(timeout: float, device: str) -> float:
    """A card has the same timeout. It should fire first, since only it knows who was waiting."""
    return call_seconds(timeout) + (_CARD_MARGIN_SECONDS if device == "npu" else 0)


def connect_seconds(timeout: float) -> float:
    """HCCL has a limit of its own for making links, and only then says which one failed."""
    text = os.environ.get("HCCL_CONNECT_TIMEOUT", "")
    # HCCL itself refuses any other value, at once.
    valid = re.fullmatch("[0-9]{1,10}", text) and int(text) <= _HCCL_MOST_CONNECT_SECONDS
    seconds = int(text) if valid else _HCCL_CONNECT_SECONDS
    return max(call_seconds(timeout), seconds) + _CARD_MARGIN_SECONDS


def start_seconds(timeout: float) -> float:
    """Launchers, MPI and gloo show no progress while they start or shut down, and may be slow."""
    return max(call_seconds(timeout), _LEAST_START_SECONDS)


def link_seconds(timeout: float) -> float:
    """How long a host waits for a word from rank 0's, which speaks twice a second."""
    return call_seconds(timeout) + _LINK_MARGIN_SECONDS
