"""FreeSurfer's tables and `.stats` files: names that line up across versions, and zeros that mean "absent"."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers import limits
from cogspan.readers.formats import reading
from cogspan.readers.paths import File
from cogspan.readers.sheet import LINE, Sheet, without_lines

_ID_HEADER = re.compile(r"Measure[:._]\w+|(?P<side>[lr]h)\.(?:aparc|BA)[\w.]*\.(?P<measure>\w+)", re.IGNORECASE)
_CORTICAL = re.compile(r"[lr]h_.+_(?:thickness|area|volume|thicknessstd|meancurv|gauscurv)", re.IGNORECASE)
_OFTEN_ZERO = re.compile(
    r"5th-Ventricle|intensit|vessel|Optic-Chiasm|SurfaceHoles|lesion|wmh|infarct|lacun|bleed|stroke|tumou?r",
    re.IGNORECASE,
)
_OWN_MEASURE = re.compile(r"(?:Left|Right|wm|ctx)-.+|(?:[lr]h|CC)_.+|\w+Vol(?:NotVent\w*)?|[es]TIV|CSF")
_WHOLE_BRAIN = ("BrainSegVolNotVent", "eTIV")
_BARE_REGIONS = ("bankssts", "cuneus", "insula", "S_central")
_PAIRED = (
    *("Lateral-Ventricle", "Inf-Lat-Vent", "Cerebellum-White-Matter", "Cerebellum-Cortex", "Thalamus", "Caudate"),
    *("Putamen", "Pallidum", "Hippocampus", "Amygdala", "Accumbens-area", "VentralDC", "vessel", "choroid-plexus"),
    *("WM-hypointensities", "non-WM-hypointensities"),
)
_SUBCORTICAL = (
    *(f"{side}-{region}" for side in ("Left", "Right") for region in _PAIRED),
    *("3rd-Ventricle", "4th-Ventricle", "5th-Ventricle", "Brain-Stem", "Optic-Chiasm", "WM-hypointensities"),
    *("non-WM-hypointensities", "BrainSegVol-to-eTIV", "MaskVol-to-eTIV"),
)
_RENAMED = {
    "Left-Thalamus-Proper": "Left-Thalamus",
    "Right-Thalamus-Proper": "Right-Thalamus",
    "EstimatedTotalIntraCranialVol": "eTIV",
    **{f"{side}CorticalWhiteMatterVol": f"{side}CerebralWhiteMatterVol" for side in ("", "lh", "rh")},
}
_TODAY = {old.casefold(): new for old, new in {**{name: name for name in _SUBCORTICAL}, **_RENAMED}.items()}
_CORTICAL_MEASURES = {"ThickAvg": "thickness", "SurfArea": "area", "GrayVol": "volume", "MeanCurv": "meancurv"}
_SIDED_MEASURES = {"MeanThickness": "thickness", "WhiteSurfArea": "area", "NumVert": "count"}


def current_name(header: str) -> str:
    """The name that FreeSurfer 7 gives a measure, from an older one or from R's spelling of it."""
    dashed = re.sub(r"^x(?=\d)", "", header.casefold()).replace(".", "-")
    return _TODAY.get(dashed) or re.sub(r"(?<=_G)[&+.](?=S_)", "_and_", header)


def is_id_header(header: str) -> bool:
    return bool(_ID_HEADER.fullmatch(header))


def id_header(headers: Sequence[str]) -> str | None:
    """The id column, if these are the headers of one of FreeSurfer's tables."""
    return next(filter(is_id_header, headers), None)


def zero_is_absent(header: str, is_own_table: bool) -> bool:
    """The table scripts write 0.0 for a region that a person's file lacks. A few structures really can be empty.

    People add their own columns to these tables, such as a rating of 0, so only FreeSurfer's names count.
    """
    if _OFTEN_ZERO.search(header):
        return False
    return bool(
        _CORTICAL.fullmatch(header) or header in _SUBCORTICAL or (is_own_table and _OWN_MEASURE.fullmatch(header))
    )


def in_usual_shape(sheet: Sheet) -> Sheet:
    """Undo the table scripts' `--transpose` and `--parcid-only`."""
    if not sheet.headers or not (title := _ID_HEADER.fullmatch(sheet.headers[0].strip())):
        return sheet
    if not any(map(_is_measure, sheet.headers[1:])) and any(map(_is_measure, sheet.read([0], ())["0"].drop_nulls())):
        cells = sheet.read(range(len(sheet.headers)), ()).drop(LINE).cast(pl.String).filter(pl.col("0") != "")
        turned = cells.drop("0").transpose().insert_column(0, pl.Series("id", sheet.headers[1:]))
        headers = [sheet.headers[0], *cells["0"]]
        sheet = Sheet(headers, lambda at, _: without_lines(turned.select(pl.nth(at)), at), sheet.is_text)
    if title["side"] and any(header in _BARE_REGIONS for header in sheet.headers):
        regions = [h if h in _WHOLE_BRAIN else f"{title['side']}_{h}_{title['measure']}" for h in sheet.headers[1:]]
        sheet = replace(sheet, headers=[sheet.headers[0], *regions])
    return sheet


def _is_measure(name: object) -> bool:
    name = current_name(str(name).strip())
    return bool(_CORTICAL.fullmatch(name)) or name in _SUBCORTICAL or name in _BARE_REGIONS


def open_stats(files: Sequence[File]) -> Sheet:
    """Many people's copies of one `.stats` file as a table: a row per file, headed as the table scripts would."""
    rows = []
    for file in files:
        with reading(file.name):
            limits.hold_to(limits.SIDE_FILE_BYTES, file.path.stat().st_size, "bytes", file.name)
            rows.append(_measures(file))
    headers = sorted({name for row in rows for name in row})

    def read(positions: Sequence[int], numeric: object) -> pl.DataFrame:
        columns = {str(at): [row.get(headers[at]) for row in rows] for at in positions}
        return pl.DataFrame({**columns, LINE: [0] * len(rows)}, {**dict.fromkeys(columns, pl.Float64), LINE: pl.Int64})

    return Sheet(headers, read)


def _measures(file: File) -> dict[str, float]:
    side = file.path.name.partition(".")[0]
    measures: dict[str, float] = {}
    columns: list[str] = []
    regions = 0
    for line in file.path.read_text("utf-8-sig").splitlines():
        if line.startswith("# Measure "):
            _, described, *_, value, _ = line.split(",")
            # FreeSurfer 6 leaves out the comma after CortexVol.
            name = described.strip().partition(" ")[0]
            measures[f"{side}_{name}_{_SIDED_MEASURES[name]}" if name in _SIDED_MEASURES else name] = float(value)
        elif line.startswith("# ColHeaders"):
            columns = line.split()[2:]
        elif "StructName" in columns and line.strip() and not line.startswith("#"):
            row, regions = dict(zip(columns, line.split(), strict=True)), regions + 1
            if "Volume_mm3" in row:
                measures[row["StructName"]] = float(row["Volume_mm3"])
            for column in _CORTICAL_MEASURES.keys() & row.keys():
                measures[f"{side}_{row['StructName']}_{_CORTICAL_MEASURES[column]}"] = float(row[column])
    if not regions:
        fix = "check that FreeSurfer finished, and name only files such as aseg.stats and lh.aparc.stats in `path`"
        raise InputError(Problem(file.name, "it holds no table of regions", fix))
    return measures
