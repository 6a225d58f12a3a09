"""Ready mappings for well-known exports. They are data: the keys of a table, in `mappings/`."""

from pathlib import Path
from typing import Any

from cogspan.errors import suggestion
from cogspan.study.document import read_document

MAPPINGS = Path(__file__).parent / "mappings"
_SECTIONS = {"columns": "column", "features": "match"}


def preset_names() -> list[str]:
    return sorted(path.stem for path in MAPPINGS.glob("*.yaml"))


def with_preset(keys: dict[str, Any], folder: Path | None) -> dict[str, Any]:
    """A table's keys laid over those of its preset."""
    preset = _load(keys["preset"], folder or Path())
    merged = {**preset, **keys}
    for section in (*_SECTIONS, "derived", "rename"):
        theirs, ours = preset.get(section) or {}, keys.get(section) or {}
        if not isinstance(theirs, dict) or not isinstance(ours, dict):
            continue
        if short_key := _SECTIONS.get(section):
            # An extract holds only some of a study's fields.
            theirs = {
                name: {"optional": True, **(source if isinstance(source, dict) else {short_key: source})}
                for name, source in theirs.items()
            }
        merged[section] = {name: source for name, source in {**theirs, **ours}.items() if source is not None}
    return merged


def _load(name: str, folder: Path) -> dict[str, Any]:
    path = MAPPINGS / f"{name.lower()}.yaml" if name.lower() in preset_names() else folder / name
    if not path.is_file():
        raise ValueError(f"'{name}' is neither a preset nor a file; {suggestion(name, preset_names())}")
    preset = read_document(path).data
    if not isinstance(preset, dict):
        raise ValueError(f"{name} is not a preset; write in it the keys of a table, such as `columns`")
    return preset
