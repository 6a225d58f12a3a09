"""Notices, without reading any data, when a study's files have changed and have stopped changing."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from cogspan.fingerprint import fingerprint
from cogspan.pipeline.stages import STAGES
from cogspan.store.checksums import file_signature
from cogspan.study.settings import Study


def files_signature(study: Study) -> str:
    """Changes when the study file, or any file that it names or matches, is added, changed or removed."""
    matched = [file for s in STAGES for cohort in s.partitions(study) for file in s.files_for(study, cohort)]
    return fingerprint(sorted({file_signature(file) for file in (*matched, *_named_files(study))}))


def _named_files(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel | Mapping | list | tuple):
        for item in dict(value).values() if isinstance(value, BaseModel | Mapping) else value:
            yield from _named_files(item)


class Watch(BaseModel):
    """What a watcher remembers between looks."""

    seen: str = ""
    seen_since: float = 0
    launched_for: str = ""

    def after_seeing(self, signature: str, now: float) -> "Watch":
        return self if signature == self.seen else self.model_copy(update={"seen": signature, "seen_since": now})

    @property
    def has_news(self) -> bool:
        return self.seen != self.launched_for

    def has_settled(self, now: float, settle_seconds: float) -> bool:
        return now - self.seen_since >= settle_seconds

    def after_launch(self) -> "Watch":
        return self.model_copy(update={"launched_for": self.seen})
