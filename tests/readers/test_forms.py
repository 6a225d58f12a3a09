"""One table, written in every form that cogspan reads, gives the same visits."""

import csv
import gzip
import io
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from cogspan.readers import regular_text, text
from tests.cohorts.support import read

TABLE = {
    "participant": "Subject",
    "visit": "Wave",
    "columns": {"age": "Age", "sex": "Sex", "site": "Site", "seen": "Seen", "change": "Change", "icv": "ICV"},
    "features": {"scan": ["thick_a", "thick_b"]},
}


def table_of(seed):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people := 25), rng.integers(1, 4, people))
    wave = np.concatenate([np.arange(count) + 1 for count in np.bincount(person)])

    def measure(mean, sd, decimals):
        values = rng.normal(mean, sd, len(person)).round(decimals) + 0
        return pl.Series(np.where(rng.random(len(person)) < 0.1, np.nan, values), nan_to_null=True)

    return pl.DataFrame(
        {
            "Subject": (1001 + person).astype(str),
            "Wave": wave,
            "Age": (rng.uniform(50, 85, people)[person] + 2 * wave).round(1),
            "Sex": rng.choice(["female", "male"], people)[person],
            "Site": rng.choice(["Zürich", "St Mary, North", 'The "Annex"'], people)[person],
            "Seen": [date(2015, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 3000, len(person))],
            "Change": measure(0, 2, 2),
            "ICV": measure(1.5e6, 1e5, 1),
            "thick_a": measure(2.5, 0.2, 3),
            "thick_b": measure(2.5, 0.2, 3),
        }
    )


def delimited(frame, separator=",", *, above=(), below=(), cell=str, header=str, blank="", ending="\n", **options):
    buffer = io.StringIO()
    rows = [[blank if value is None else cell(value) for value in row] for row in frame.rows()]
    writer = csv.writer(buffer, delimiter=separator, lineterminator=ending, **options)
    writer.writerows([*above, map(header, frame.columns), *rows, *below])
    return buffer.getvalue()


def as_text(name="t.csv", encoding="utf-8", edit=lambda text: text, keys=None, **options):
    def save(frame, folder):
        (folder / name).write_bytes(edit(delimited(frame, **options)).encode(encoding))
        return {"path": name, **(keys or {})}

    return save


def numbers_as(spell):
    return lambda value: spell(value) if isinstance(value, float) else str(value)


def dates_as(form):
    return as_text(cell=lambda value: value.strftime(form) if isinstance(value, date) else str(value))


def changed(change, save=None):
    return lambda frame, folder: (save or as_text())(change(frame), folder)


def packed(frame, folder):
    (folder / "t.csv.gz").write_bytes(gzip.compress(delimited(frame).encode()))
    return {"path": "t.csv.gz"}


def parquet(frame, folder):
    frame.write_parquet(folder / "t.parquet")
    return {"path": "t.parquet"}


def workbook(frame, folder, margin=0):
    book = openpyxl.Workbook()
    book.active.append(["These are notes", "and not data"])
    sheet = book.create_sheet("Visits")
    for row in [*[[]] * margin, *[["A title"], []] * (margin > 0), frame.columns, *frame.rows()]:
        sheet.append([*[None] * margin, *row])
    book.save(folder / "t.xlsx")
    return {"path": "t.xlsx"}


def statistical(ending, writer, labelled=True, **options):
    def save(frame, folder):
        frame, labels = frame.with_columns(pl.col("Subject").cast(pl.Float64)), {}
        if labelled:
            frame = frame.with_columns(pl.col("Sex").replace_strict({"male": 1, "female": 2}))
            labels = {"variable_value_labels": {"Sex": {1: "Male", 2: "Female"}}}
        writer(frame, folder / f"t.{ending}", **labels, **options)
        return {"path": f"t.{ending}"}

    return save


def wide(frame, folder):
    spread = frame.pivot("Wave", index=["Subject", "Sex", "Site"], separator="_W")
    columns = {name: h if name in ("sex", "site") else h + "_W{visit}" for name, h in TABLE["columns"].items()}
    keys = {"visit": {"waves": [1, 2, 3]}, "columns": columns, "features": {"scan": "thick_._W{visit}"}}
    return as_text(keys=keys)(spread, folder)


def deliveries(frame, folder):
    semicolons = as_text("t1.csv", separator=";", cell=numbers_as(lambda x: str(x).replace(".", ",")))
    semicolons(frame[::3], folder)
    parquet(frame[1::3].reverse(), folder)
    workbook(frame[2::3].select(reversed(frame.columns)), folder)
    as_text("t2.csv")(frame[:5], folder)
    (folder / "~$t.xlsx").write_text("a lock file")
    return {"path": "*t*.*"}


def per_person(frame, folder):
    for (subject,), rows in frame.group_by("Subject"):
        (folder / f"sub-{subject}").mkdir()
        as_text(f"sub-{subject}/sub-{subject}_sessions.tsv", separator="\t", blank="n/a")(rows.drop("Subject"), folder)
    return {"path": "sub-{participant}/sub-{participant}_sessions.tsv", "participant": ...}


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "csv": as_text(),
    "tsv": as_text("t.tsv", separator="\t", blank="n/a"),
    "pipes": as_text("t.txt", separator="|", blank="NULL"),
    "gzip": packed,
    "all quoted": as_text(quoting=csv.QUOTE_ALL, blank="NA"),
    "decimal commas": as_text(separator=";", cell=numbers_as(lambda x: str(x).replace(".", ","))),
    "decimal commas, quoted": as_text(cell=numbers_as(lambda x: str(x).replace(".", ","))),
    "thousands": as_text(cell=numbers_as("{:,}".format)),
    "thousands by point": as_text(separator=";", cell=numbers_as(german)),
    "thousands by space": as_text(cell=numbers_as(lambda x: f"{x:,}".replace(",", "\u202f").replace("-", "−"))),
    "byte-order mark": as_text(encoding="utf-8-sig"),
    "utf-16": as_text("t.txt", "utf-16", separator="\t", ending="\r\n"),
    "windows": as_text(encoding="cp1252", ending="\r\n", keys={"encoding": "cp1252"}),
    "old mac": as_text(ending="\r"),
    "no last line end": as_text(edit=str.rstrip),
    "title": as_text(above=[["Ageing study, release 4"], ["Subject", "listing"], []]),
    "excel's hint": as_text(separator=";", edit=lambda text: f"sep=;\n{text}"),
    "empty rows": as_text(below=[[], [""] * 10, ["  "]], edit=lambda text: text.replace("\n1003", "\n\n1003")),
    "separator after rows": as_text(edit=lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1)),
    "two exports joined": as_text(edit=lambda text: text + text),
    "stray spaces": as_text(cell=" {} ".format, header=" {}\u00a0".format),
    "header case": as_text(header=str.upper),
    "level case": changed(lambda frame: frame.with_columns(pl.col("Sex").str.head(1).str.to_uppercase())),
    "float ids": changed(lambda frame: frame.with_columns(pl.col("Subject", "Wave").cast(pl.Float64))),
    "shuffled": changed(lambda frame: frame.sample(fraction=1, shuffle=True, seed=0).select(sorted(frame.columns))),
    **{form: dates_as(form) for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y", "%Y/%m/%d 09:30")},
    "parquet": parquet,
    "parquet float32": changed(lambda frame: frame.with_columns(pl.col("^thick.*$").cast(pl.Float32)), parquet),
    "excel": workbook,
    "excel with margins": lambda frame, folder: workbook(frame, folder, margin=2) | {"sheet": "visits"},
    "spss": statistical("sav", pyreadstat.write_sav),
    "spss compressed": statistical("zsav", pyreadstat.write_sav, compress=True),
    "stata": statistical("dta", pyreadstat.write_dta),
    "sas transport": statistical("xpt", pyreadstat.write_xport, labelled=False, file_format_version=5),
    "wide": wide,
    "deliveries": deliveries,
    "a file per person": per_person,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_table_back(form, seed, tmp_path):
    frame = table_of(seed)
    found = read(tmp_path, {}, TABLE | FORMS[form](frame, tmp_path))

    keys = {"participant_id": "Subject", "visit_id": pl.col("Wave").cast(pl.String)}
    expected = frame.select(**keys, **TABLE["columns"]).with_columns(pl.col("seen").cast(pl.String))
    assert_frame_equal(found.visits.select(expected.columns), expected, rel_tol=1e-12)
    scans = frame.select(**keys, thick_a="thick_a", thick_b="thick_b")
    scans = scans.filter(pl.coalesce("thick_a", "thick_b").is_not_null())
    assert_frame_equal(found.features["scan"].drop("cohort"), scans, rel_tol=1e-12)
    assert found.issues.is_empty()


@pytest.mark.parametrize("form", [form for form, save in FORMS.items() if save.__qualname__.startswith("as_text")])
def test_the_reader_for_large_files_agrees(form, tmp_path, monkeypatch):
    table = TABLE | FORMS[form](table_of(0), tmp_path)
    expected = read(tmp_path, {}, table)
    monkeypatch.setattr(text, "LARGE_BYTES", 0)
    monkeypatch.setattr(regular_text, "BATCH_BYTES", 700)
    if form in ("csv", "tsv", "all quoted", "decimal commas", "title", "no last line end"):
        monkeypatch.delattr(text, "_read_strictly")
    found = read(tmp_path, {}, table)
    assert_frame_equal(found.visits, expected.visits)
    assert_frame_equal(found.features["scan"], expected.features["scan"])


def test_words_for_no_value_are_listed(tmp_path):
    found = read(tmp_path, {"t.csv": "id,x\na,3\nb,none\nc,ND\nd,NA\ne,1\n"}, {"columns": {"x": "x"}})
    assert found.listed("no value") == [("b", "x", "none"), ("c", "x", "ND")]
