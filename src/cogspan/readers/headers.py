"""Which of a file's headers feed which id, variable and feature."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from cogspan.expressions import names_in
from cogspan.readers import freesurfer
from cogspan.readers.settings import WAVE, FeatureSettings, FileSettings, TableSettings
from cogspan.readers.sheet import fold, tidy

USUAL_ID_HEADERS = ("participant_id", "record_id")
_HAS_LETTER = re.compile(r"[^-\d.]")
_WAVE_MARK = re.compile(r"[-_. ]*(?:(?<![a-z])(?:wave|visit|ses|[wvti])[-_. ]?)?$", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Slot:
    """One thing that the study file asks of a table."""

    role: Literal["id", "where", "variable", "feature"]
    name: str
    """For a feature, its name without letter case."""
    feature_set: str = ""

    @property
    def column(self) -> str:
        return f"{self.role}:{self.feature_set}:{self.name}"


PARTICIPANT, VISIT, WHEN = Slot("id", "participant"), Slot("id", "visit"), Slot("id", "when")


@dataclass
class Request:
    """How the study file asked for a slot."""

    header: str
    spelling: str
    """The name that results give it."""
    is_required: bool = True
    is_per_wave: bool = False
    twin: str | None = None
    """The variable that is mapped from the same column as this feature, and whose missing codes hold for it too."""


@dataclass
class Plan:
    """What one set of headers offers."""

    headers: list[str]
    is_freesurfer: bool
    requests: dict[Slot, Request] = field(default_factory=dict)
    positions: dict[str | None, dict[Slot, list[int]]] = field(default_factory=dict)
    """By wave, which is None in a long table. A slot has several positions when a header is repeated."""

    @property
    def found(self) -> frozenset[Slot]:
        return frozenset(slot for slots in self.positions.values() for slot in slots)


def renamed(header: str, settings: FileSettings) -> str:
    header = tidy(header)
    for pattern, replacement in settings.rename.items():
        if match := re.fullmatch(pattern, header, re.IGNORECASE):
            header = match.expand(replacement)
    return header


def recognise(table: TableSettings, row: Sequence[str]) -> int:
    """How many of the headers that the table names are in this row."""
    named = [table.participant.column, table.visit and table.visit.column, *(c.column for c in table.columns.values())]
    named += [header for chosen in table.features.values() if isinstance(chosen.match, list) for header in chosen.match]
    wanted = {fold(header) for header in named if header} | set(() if table.participant.column else USUAL_ID_HEADERS)
    words = set(filter(_HAS_LETTER.search, set(row)))
    cells = {fold(spelled) for cell in words for spelled in (cell, renamed(cell, table))}
    return len(wanted & cells) + (len(row) > 1 and bool(freesurfer.id_header(list(cells))))


class _Headers:
    def __init__(self, headers: Sequence[str], table: TableSettings) -> None:
        self.table = table
        self.spelled = [renamed(header, table) for header in headers]
        self.current = [freesurfer.current_name(header) for header in self.spelled]
        self.freesurfer_id = freesurfer.id_header(self.spelled)
        self._by_fold: dict[str, list[int]] = {}
        for at, header in enumerate(self.current):
            self._by_fold.setdefault(fold(header), []).append(at)

    def named(self, header: str) -> list[int]:
        """Letter case counts only where it tells two headers apart."""
        for name in (tidy(header), renamed(header, self.table)):
            name = freesurfer.current_name(name)
            if found := self._by_fold.get(fold(name)):
                return [at for at in found if self.current[at] == name] or found
        return []

    def matching(self, pattern: str, wave: str | None) -> dict[int, str]:
        """The positions that a pattern matches, and the feature's name at each."""
        first, *others = pattern.split(WAVE)
        token = re.escape(wave or "")
        regex = re.compile(first + (f"(?P<wave>{token})" + token.join(others) if others else ""), re.IGNORECASE)
        names = {}
        for at, spellings in enumerate(zip(self.current, self.spelled, strict=True)):
            if spellings[0] and (match := regex.fullmatch(spellings[0]) or regex.fullmatch(spellings[1])):
                if match.groupdict().get("name"):
                    names[at] = match["name"]
                elif others and match["wave"] is not None:
                    names[at] = _without_wave(match.string[: match.start("wave")], match.string[match.end("wave") :])
                else:
                    names[at] = spellings[0]
        return names


def _without_wave(before: str, after: str) -> str:
    return freesurfer.current_name((_WAVE_MARK.sub("", before, count=1) + after).strip("-_. "))


def _at_wave(header: str, wave: str | None) -> str:
    return header if wave is None else header.replace(WAVE, wave)


def plan_for(table: TableSettings, file_headers: Sequence[str]) -> Plan:
    headers = _Headers(file_headers, table)
    plan = Plan(headers.current, bool(headers.freesurfer_id))
    plan.requests = _named_requests(table, headers)
    by_name = dict(plan.requests)
    for wave in (table.visit and table.visit.waves) or [None]:
        positions = {slot: headers.named(_at_wave(request.header, wave)) for slot, request in by_name.items()}
        positions = {slot: found for slot, found in positions.items() if found}
        twins = {
            at: slot.name
            for slot, found in positions.items()
            if slot.role == "variable" and not (table.columns[slot.name].pattern or table.columns[slot.name].levels)
            for at in found
        }
        # A pattern such as `.*` must not take the ids for features, nor hand a model the age that it is to predict.
        taken = {at for slot, found in positions.items() if slot.role == "id" or _is_standard(slot) for at in found}
        taken |= {
            at for at, header in enumerate(headers.spelled) if plan.is_freesurfer and freesurfer.is_id_header(header)
        }
        for feature_set, chosen in table.features.items():
            for at, request in _features(chosen, headers, wave, taken):
                slot = Slot("feature", fold(request.spelling), feature_set)
                request = plan.requests.setdefault(slot, request)
                if at is not None:
                    positions.setdefault(slot, []).append(at)
                    request.twin = twins.get(at, request.twin)
        plan.positions[wave] = positions
    return plan


def _is_standard(slot: Slot) -> bool:
    return slot.role == "variable" and slot.name in ("age", "age_at_scan", "time", "sex", "site")


def _named_requests(table: TableSettings, headers: _Headers) -> dict[Slot, Request]:
    requests = {}
    named = table.participant.column

    def in_this_file(header: str) -> str:
        """Each of FreeSurfer's tables heads its ids differently, so one such header stands for any."""
        return (headers.freesurfer_id or header) if freesurfer.is_id_header(header) else header

    if named or "{participant}" not in table.path:
        named = named or headers.freesurfer_id or next(filter(headers.named, USUAL_ID_HEADERS), USUAL_ID_HEADERS[0])
        requests[PARTICIPANT] = Request(in_this_file(named), "participant")
    if visit := table.visit:
        if visit.column:
            requests[VISIT] = Request(in_this_file(visit.column), "visit")
        if when := visit.order_by or visit.nearest:
            requests[WHEN] = Request(when, when)
    for name in names_in(table.where) if table.where else ():
        requests[Slot("where", name)] = Request(name, name)
    for name, source in table.columns.items():
        if source.column is not None:
            requests[Slot("variable", name)] = Request(source.column, name, not source.optional, WAVE in source.column)
    return requests


def _features(
    chosen: FeatureSettings, headers: _Headers, wave: str | None, taken: set[int]
) -> list[tuple[int | None, Request]]:
    """Each feature's position, which is None for a listed header that the file lacks."""
    if isinstance(chosen.exclude, str):
        excluded = set(headers.matching(chosen.exclude, wave))
    else:
        excluded = {at for header in chosen.exclude for at in headers.named(_at_wave(header, wave))}
    if isinstance(chosen.match, str):
        return [
            (at, Request(headers.current[at], name, is_required=False, is_per_wave=WAVE in chosen.match))
            for at, name in headers.matching(chosen.match, wave).items()
            if at not in excluded and at not in taken
        ]
    found: list[tuple[int | None, Request]] = []
    for header in chosen.match or ():
        before, mark, after = header.partition(WAVE)
        name = _without_wave(before, after) if mark else freesurfer.current_name(tidy(header))
        request = Request(header, name, not chosen.optional, is_per_wave=bool(mark))
        positions = headers.named(_at_wave(header, wave))
        found += [(at, request) for at in positions if at not in excluded] if positions else [(None, request)]
    return found
