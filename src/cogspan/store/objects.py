"""Immutable files named by their content, under `objects/KIND/COHORT/`."""

import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cogspan.fingerprint import fingerprint
from cogspan.state import State, state_from_bytes, state_to_bytes
from cogspan.store.folder import Results


@dataclass(frozen=True)
class Objects:
    """An object's name is its path below the objects folder, so the results folder can move."""

    results: Results

    def path(self, name: str) -> Path:
        return self.results.objects / name

    def put_rows(self, kind: str, cohort: str, rows: pl.DataFrame) -> str:
        name = f"{kind}/{cohort}/{fingerprint(rows)}.parquet"
        if not self.path(name).exists():
            # Through memory, so that a full disk is a plain OSError.
            buffer = io.BytesIO()
            rows.write_parquet(buffer, compression_level=1)
            self.results.write(self.path(name), buffer.getbuffer())
        return name

    def put_bytes(self, kind: str, cohort: str, content: bytes, suffix: str = ".bin") -> str:
        name = f"{kind}/{cohort}/{fingerprint(content)}{suffix}"
        if not self.path(name).exists():
            self.results.write(self.path(name), content)
        return name

    def put_state(self, cohort: str, state: State) -> str:
        return self.put_bytes("_fitted", cohort, state_to_bytes(state))

    def scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.path(name), glob=False, hive_partitioning=False)

    def rows(self, name: str) -> pl.DataFrame:
        return self.scan(name).collect()

    def height(self, name: str) -> int:
        return self.scan(name).select(pl.len()).collect().item()

    def state(self, name: str) -> State:
        return state_from_bytes(self.path(name).read_bytes())
