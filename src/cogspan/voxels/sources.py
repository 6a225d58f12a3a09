"""Which files a pattern in the study file stands for, and whose they are."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cogspan.voxels.settings import ImageSettings

_PLACEHOLDERS = ("{participant}", "{visit}")
_MARKS = re.compile(r"(\{[^{}]*\}|\*\*/|\*)")
_PARTNERS = {".hdr": ".img", ".img": ".hdr", ".hdr.gz": ".img.gz", ".img.gz": ".hdr.gz"}


@dataclass(frozen=True)
class Source:
    """One map: a file, or a volume of a 4D file, and the ids as its name or the id list spells them."""

    path: Path
    participant: str
    visit: str | None = None
    volume: int | None = None


def check_pattern(pattern: str) -> str:
    for mark in _MARKS.findall(pattern):
        if mark.startswith("{") and mark not in _PLACEHOLDERS:
            raise ValueError(f"{mark} is not a placeholder; use {{participant}} and {{visit}}")
    if re.search(r"[}*][{]|[}][*]", pattern):
        raise ValueError("nothing marks where the id ends or starts; put the text that does between the placeholders")
    return pattern


def pattern_regex(pattern: str) -> re.Pattern[str]:
    """A placeholder takes the shortest text that fits, and the same text wherever it occurs again."""
    parts, seen = [], set()
    for part in _MARKS.split(pattern):
        if part in _PLACEHOLDERS:
            parts.append(f"(?P={part[1:-1]})" if part in seen else f"(?P<{part[1:-1]}>[^/]+?)")
            seen.add(part)
        else:
            parts.append({"*": "[^/]*", "**/": "(?:[^/]+/)*"}.get(part) or re.escape(part))
    return re.compile("".join(parts))


def matching_names(pattern: str, folder: Path) -> list[str]:
    """The files that have the pattern's shape, spelled as the pattern is: relative to `folder`, or absolute."""
    parts = _MARKS.split(pattern)
    wildcards = "".join("*" if p in _PLACEHOLDERS else p if p in ("*", "**/") else glob.escape(p) for p in parts)
    names = glob.glob(wildcards, root_dir=folder, recursive=True)  # noqa: PTH207 (pathlib refuses absolute patterns)
    return sorted({name.replace(os.sep, "/") for name in names})


def with_partner(path: Path) -> list[Path]:
    """The file, and the other half of a `.hdr`/`.img` pair."""
    for ending, other in _PARTNERS.items():
        if path.name.endswith(ending):
            return sorted([path, path.with_name(path.name.removesuffix(ending) + other)])
    return [path]


def image_files(settings: "ImageSettings", folder: Path) -> list[Path]:
    """Every file that exists and belongs to the image set. Nothing is opened."""
    files = {file for name in matching_names(settings.path, folder) for file in with_partner(folder / name)}
    if settings.ids:
        files.add(folder / settings.ids)
    return sorted(file for file in files if os.path.isfile(file))  # noqa: PTH113 (it never raises)
