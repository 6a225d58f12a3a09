"""The layout of a results folder, its lock, and writes that are whole or absent."""

import json
import os
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cogspan.errors import InputError, Problem

FORMAT_VERSION = 1
"""Of snapshots, pointers and the warehouse. Raising it needs a migration, and a test that opens the old format."""


@dataclass(frozen=True)
class Results:
    folder: Path

    @property
    def warehouse(self) -> Path:
        return self.folder / "warehouse.duckdb"

    @property
    def analyst_database(self) -> Path:
        return self.folder / "analyst.duckdb"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def figures(self) -> Path:
        return self.folder / "figures"

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def dagster_home(self) -> Path:
        return self.folder / "dagster"

    @property
    def objects(self) -> Path:
        return self.folder / "store" / "objects"

    @property
    def pointers(self) -> Path:
        return self.folder / "store" / "pointers"

    @property
    def snapshots(self) -> Path:
        return self.folder / "store" / "snapshots"

    @property
    def withdrawals(self) -> Path:
        return self.folder / "store" / "withdrawals.json"

    @property
    def unfinished(self) -> Path:
        """Where files are written before they get their name."""
        return self.folder / "store" / "unfinished"

    @property
    def cache(self) -> Path:
        return self.folder / "store" / "cache"

    @contextmanager
    def replacing(self, target: Path) -> Iterator[Path]:
        """A scratch path that becomes `target` in one step if the block ends well."""
        self.unfinished.mkdir(parents=True, exist_ok=True)
        scratch = self.unfinished / f"{uuid.uuid4().hex}{target.suffix}"
        try:
            yield scratch
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)

    def write(self, target: Path, content: bytes | memoryview | str) -> None:
        with self.replacing(target) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)

    def update(self, target: Path, content: bytes | str) -> None:
        """Write a file unless it already has this content."""
        content = content.encode() if isinstance(content, str) else content
        if not target.exists() or target.read_bytes() != content:
            self.write(target, content)

    def keep_only(self, folder: Path, files: Collection[Path]) -> None:
        """Declare the files about to be written in a folder, and delete our earlier ones. A user's own are left."""
        record = self.folder / "store" / f"{folder.name}.json"
        names = sorted(file.relative_to(folder).as_posix() for file in files)
        for name in set(json.loads(record.read_bytes()) if record.exists() else ()) - set(names):
            (folder / name).unlink(missing_ok=True)
        self.update(record, json.dumps(names))

    def _lock(self) -> BaseFileLock:
        path = self.folder / "store" / "lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        # One object per path, so that the command and the job inside it can both hold it.
        return FileLock(path, is_singleton=True)

    def is_locked(self) -> bool:
        try:
            with self._lock().acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def locked(self, on_wait: Callable[[str], object] = lambda message: None) -> Iterator[None]:
        """Held for a whole run. The system frees it when its process dies, however that happens."""
        if self.is_locked():
            on_wait("Another run is using these results. Waiting for it to finish.")
        with self._lock():
            yield


def no_results(results: Results) -> InputError:
    return InputError(Problem(results.folder, "there are no results here", "run `cogspan run`, or pass --results DIR"))
