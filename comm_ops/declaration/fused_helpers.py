"""For an op.py whose Ascend C code uses the headers in comm_ops/native/ascendc."""

from pathlib import Path

FUSED_HELPERS = str(Path(__file__).resolve().parent.parent / "native/ascendc")
"""An entry for `include_dirs`."""

FUSED_TILES = (256, 2048, 4096, 16384, 65536)
"""The element counts at which PlanTurns adds a grain, core, tile or turn, for `tiles`."""
