"""What CANN's own build of an operator lacks. Other builds of the operator are not bound by it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from comm_ops.declaration.limits import Limits
from comm_ops.declaration.socs import SOCS

Release = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Gap:
    socs: tuple[str, ...] = tuple(SOCS)
    before: Release | None = None
    """The release that closed it, if one has."""
    limits: Limits | None = None
    """They hold beside the operator's own."""
    mistakes: tuple[str, ...] = ()
    """Patterns for the names of those mistakes of L2 that it does not refuse."""
    outcome: str = "does not check for this mistake"

    def is_open(self, soc: str | None, release: Release | None) -> bool:
        """An unknown release counts as the newest."""
        is_old = self.before is None or (release is not None and release < self.before)
        return is_old and (soc is None or soc in self.socs)

    def misses(self, mistake: str) -> bool:
        return any(fnmatchcase(mistake, pattern) for pattern in self.mistakes)

    @property
    def subject(self) -> str:
        if self.before is None:
            return "CANN's own operator"
        return f"CANN's own operator before {self.before[0]}.{self.before[1]}"
