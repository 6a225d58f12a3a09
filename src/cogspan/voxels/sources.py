"""Which files a pattern in the study file stands for, and whose they are."""

import glob
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cogspan.voxels.settings import ImageSettings

_PLACEHOLDERS = ("{participant}", "{visit}")
_MARKS = re.compile(r"(\{[^{}]*\}|\*\*/|\*)")
_LONGEST_ID = 80
_PARTNERS = {".hdr": ".img", ".img": ".hdr", ".hdr.gz": ".img.gz", ".img.gz": ".hdr.gz"}


def check_pattern(pattern: str) -> str:
    for mark in _MARKS.findall(pattern):
        if mark.startswith("{") and mark not in _PLACEHOLDERS:
            raise ValueError(f"{mark} is not a placeholder; use {{participant}} and {{visit}}")
    if re.search(r"[}*][{]|[}][*]", pattern):
        raise ValueError("nothing marks where the id ends or starts; put the text that does between the placeholders")
    if pattern.count("*") > 8:
        raise ValueError("the pattern has over 8 wildcards; spell more of it out")
    return pattern


@lru_cache(maxsize=512)
def _regex(pattern: str, id_length: int) -> re.Pattern[str]:
    """A placeholder that occurs again stands for the same text."""
    parts, seen = [], set()
    forms = {"{participant}": f"[^/]{{{id_length}}}", "{visit}": "[^/]+?", "*": "[^/]*", "**/": "(?:[^/]+/)*"}
    for part in _MARKS.split(pattern):
        if part in _PLACEHOLDERS:
            parts.append(f"(?P={part[1:-1]})" if part in seen else f"(?P<{part[1:-1]}>{forms[part]})")
            seen.add(part)
        else:
            parts.append(forms.get(part) or re.escape(part))
    return re.compile("".join(parts))


def readings(pattern: str, name: str) -> list[tuple[str, str | None]]:
    """Every participant and visit that a name could stand for: in `OAS1_0001_MR1`, either `_` could end the id."""
    matches = (_regex(pattern, length).fullmatch(name) for length in range(1, min(len(name), _LONGEST_ID) + 1))
    return [(match["participant"], match.groupdict().get("visit")) for match in matches if match]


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
