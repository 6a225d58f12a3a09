from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogspan.errors import InputError, Problem, suggestion
from cogspan.orchestration.cli.commands.sql import Format
from cogspan.orchestration.cli.options import ResultsFolder, console, error_console, results_folder

if TYPE_CHECKING:
    import polars as pl

    from cogspan.readers.settings import FileSettings
    from cogspan.reserve.entries import Form


def command(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[STUDY] NAME=VALUE... | FILE",
            help="The study's folder, then one person's values, or a file of people with variables as headers.",
        ),
    ],
    proxy: Annotated[str | None, typer.Option(help="ANALYSIS.PROXY. Default: the study's only one.")] = None,
    cohort: Annotated[str | None, typer.Option(help="Whose fit to use, where each cohort has its own.")] = None,
    output: Annotated[
        Format | None, typer.Option("--format", help="Default: table for values, csv for a file.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(help="For text that is not UTF-8, such as cp1252.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, where the file leaves it open.")] = None,
    results: ResultsFolder = None,
) -> None:
    """Give reserve scores from a trained proxy, with percentiles and what drove them. For research only."""
    from cogspan.reserve.current import current_forms
    from cogspan.study.load import load_study

    pairs = [word for word in words if "=" in word and not Path(word).exists()]
    paths = [Path(word) for word in words if word not in pairs]
    file = None if pairs else paths.pop()
    if len(paths) > 1 or (file and file.is_dir()):
        raise _misuse("it takes a study, then values or one file", "write, say, `cogspan score STUDY age=74 mmse=28`")
    study = Path(*paths)
    forms = current_forms(load_study(study), results_folder(study, results), proxy, cohort)
    if len(forms) > 1:
        raise _misuse("the study has several proxies", f"choose with --proxy, from {', '.join(forms)}")
    ((name, form),) = forms.items()
    if file:
        _score_file(form, file, _file_settings(sheet, encoding, decimal), output or Format.csv)
    else:
        _score_values(name, form, pairs, output or Format.table)


def _misuse(cause: str, fix: str) -> InputError:
    return InputError(Problem("cogspan score", cause, fix))


def _file_settings(sheet: str | None, encoding: str | None, decimal: str | None) -> "FileSettings":
    from pydantic import ValidationError

    from cogspan.readers.settings import FileSettings

    try:
        return FileSettings.model_validate({"sheet": sheet, "encoding": encoding, "decimal": decimal})
    except ValidationError as error:
        raise _misuse(f"--{error.errors()[0]['loc'][0]} is not valid", "see `cogspan score --help`") from None


def _score_values(name: str, form: "Form", pairs: list[str], output: Format) -> None:
    import polars as pl

    from cogspan.reserve.entries import RESEARCH_ONLY, name_key

    fields, typed = {key: field.name for key, field in form.by_key.items()}, {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if name_key(key) not in fields:
            raise _misuse(f"{name} has no input '{key}'", suggestion(key, fields.values()))
        if fields[name_key(key)] in typed:
            raise _misuse(f"'{key}' is given twice", "give it once")
        typed[fields[name_key(key)]] = value
    assessment = form.assess(pl.DataFrame([typed]))
    answer = assessment.one()
    if answer.reason:
        fix = "correct it or leave it out" if answer.refusals else f"give more of {', '.join(fields.values())}"
        raise _misuse(f"there is no score: {answer.reason}", fix)
    if output is not Format.table:
        return _print(assessment.table, output)
    rank = f", percentile {answer.percentile:.0f} in {', '.join(form.cohorts)}" if form.cohorts else ""
    console.print(f"{name}: {answer.score:+.3f}{rank}\n")
    width = max(len(driver.label) for driver in answer.drivers)
    for driver in answer.drivers:
        console.print(f"  {driver.shap:+.3f}  {driver.label:{width}}  {driver.value}")
    console.print(f"  {answer.baseline:+.3f}  Starting point\n\n{form.caution}\n{RESEARCH_ONLY}")


def _score_file(form: "Form", file: Path, settings: "FileSettings", output: Format) -> None:
    from cogspan.reserve.entries import RESEARCH_ONLY
    from cogspan.reserve.entry_files import read_entries

    entries = read_entries(file, form, settings)
    assessment = form.assess(entries.cells)
    table = assessment.table
    others = entries.others.rename({name: f"{name} (in the file)" for name in table.columns}, strict=False)
    _print(others.hstack(table) if others.width else table, output)
    if absent := [name for name in form.proxy.inputs if assessment.inputs[name].is_null().all()]:
        error_console.print(f"No row has {', '.join(absent)}. Not used: {', '.join(entries.others.columns) or 'none'}.")
    error_console.print(f"Scored {table['score'].count()} of {table.height} rows. {form.caution} {RESEARCH_ONLY}")
    if refused := table["score"].null_count():
        error_console.print(f"The `reason` column says why {refused} have no score.")
    raise typer.Exit(1 if refused == table.height else 0)


def _print(rows: "pl.DataFrame", output: Format) -> None:
    import polars as pl

    from cogspan.export import as_spreadsheet_text

    if output is Format.table:
        whole = pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=-1, fmt_str_lengths=200, float_precision=3)
        with whole, pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            console.print(str(rows.drop(pl.selectors.starts_with("shap_"))))
    else:
        print(rows.write_json() if output is Format.json else as_spreadsheet_text(rows).write_csv().rstrip("\n"))
