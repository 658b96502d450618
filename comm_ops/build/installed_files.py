"""Hashes the compiler's programs and headers: many megabytes that seldom change.

The cache remembers each hash under the files' signatures, so a warm build only asks for those.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from comm_ops.build.cache import CacheError, cache_root, digest, store_record
from comm_ops.build.cache_records import read_record
from comm_ops.build.cache_users import mark_used
from comm_ops.build.digests import content_of, is_settled, signature_of

_FORMAT = 1


class InstalledFiles:
    """One build's view of them."""

    def __init__(self) -> None:
        self._signatures: dict[str, str | None] = {}
        self._unsettled: set[str] = set()

    def state(
        self,
        files: Sequence[str],
        folders: Sequence[str] = (),
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> str:
        """A digest of the content of `files`, and of those of `names` that `folders` have."""
        key = digest(_FORMAT, files, self._signatures_of(files), folders, names)
        record = cache_root() / "hashes" / key
        if known := read_record(record):
            state, watched, signatures = known
            if self._signatures_of(watched) == signatures:
                mark_used(record)
                return str(state)
        wanted = [name for group in (names or {}).values() for name in group]
        # A folder's signature changes when it gains or loses a file.
        below = {""}.union(*map(_folders_on_the_way, wanted))
        watched = [f"{top}/{each}" for top in folders for each in sorted(below)]
        watched = [each for each in watched if each.endswith("/") or os.path.isdir(each)]
        signatures = self._signatures_of(watched)
        paths = (f"{top}/{name}" for top in folders for name in wanted)
        # The compiler may report such a file by where a link led at the time.
        present = [(path, content) for path in paths if (content := content_of(path))]
        state = digest(list(map(content_of, files)), present)
        if self._unsettled.isdisjoint((*files, *watched)):
            with suppress(CacheError):
                store_record(record, [state, watched, signatures])
        return state

    def _signatures_of(self, paths: Sequence[str]) -> list[str | None]:
        known = self._signatures
        return [known[path] if path in known else self._signature(path) for path in paths]

    def _signature(self, path: str) -> str | None:
        try:
            status = os.stat(path)
        except OSError:
            signature = None
        else:
            signature = signature_of(status)
            if not is_settled(status):
                self._unsettled.add(path)
        self._signatures[path] = signature
        return signature


def _folders_on_the_way(name: str) -> list[str]:
    return [name[:at] for at, letter in enumerate(name) if letter == "/"]
