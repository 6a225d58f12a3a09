"""Checksums of input files, remembered so that an unchanged file is not read again."""

import json
import time
from pathlib import Path

from cogspan.fingerprint import file_checksum, fingerprint
from cogspan.store.folder import Results

# A file written twice within one tick of a coarse file-system clock keeps its times.
_CLOCK_TICK_NS = 2 * 10**9


def file_signature(path: Path) -> str:
    """Changes whenever the file does, and costs no read. The change time catches copies that keep their date."""
    try:
        status = path.stat()
    except OSError:
        return "unreadable"
    return fingerprint([str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino])


class Checksums:
    """Keyed by signature, not by path: a path can hold a participant's id."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._file = results.cache / "checksums.json"
        self._earlier: dict[str, str] = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        self._known: dict[str, str] = {}

    def __call__(self, path: Path) -> str:
        signature = file_signature(path)
        checksum = self._known.get(signature) or self._earlier.get(signature)
        if checksum is None:
            try:
                is_settled = time.time_ns() - path.stat().st_ctime_ns > _CLOCK_TICK_NS
                checksum = file_checksum(path)
            except OSError:
                return "unreadable"  # Its reader says why.
            if not is_settled:
                return checksum
        self._known[signature] = checksum
        return checksum

    def save(self) -> None:
        if self._known != self._earlier:
            self._results.write(self._file, json.dumps(self._known))
