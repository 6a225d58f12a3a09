from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cogspan.errors import InputError, Problem, Skipped, suggestion
from cogspan.orchestration.cli.options import ResultsFolder, console, results_folder

if TYPE_CHECKING:
    from cogspan.ages.settings import ModelSettings
    from cogspan.study.settings import Study

command = typer.Typer(help="Pin, export and import trained models.", no_args_is_help=True)

ModelWords = Annotated[list[str], typer.Argument(metavar="[STUDY] MODEL", help="The study's folder, then the model.")]
FileWords = Annotated[list[Path], typer.Argument(metavar="[STUDY] FILE", help="The study's folder, then the file.")]


def _study(words: list[str] | list[Path]) -> "Study":
    from cogspan.study.load import load_study

    if len(words) > 2:
        raise InputError(
            Problem("cogspan model", "it takes one study and one model or file", "quote paths with spaces")
        )
    return load_study(Path(*words[:-1]))


def _settings(study: "Study", name: str) -> "ModelSettings":
    if name not in study.models:
        raise InputError(Problem(study.file, f"there is no age model '{name}'", suggestion(name, study.models)))
    return study.models[name]


@command.command()
def pin(words: ModelWords, results: ResultsFolder = None) -> None:
    """Keep a model as it is now, so that its scores stop moving when training data changes."""
    from cogspan.ages import portable
    from cogspan.ages.study_entries import add_key, replace_file
    from cogspan.pipeline.model_files import adapted_cohorts, fit_to_keep

    study = _study(words)
    settings = _settings(study, words[-1])
    if settings.stored:
        fix = "remove its `pinned` or `imported` key and run, to pin a newly trained one"
        raise InputError(Problem(study.file, f"'{settings.name}' is already fixed by {settings.stored.name}", fix))
    folder = results_folder(study.folder, results)
    fitted = fit_to_keep(study, folder, settings)
    path = study.folder / f"{settings.name}-{fitted['model_id'][:8]}.pin"
    replace_file(path, portable.pin(fitted, settings, adapted_cohorts(study, folder, settings)))
    add_key(study.file, ("models", settings.name), "pinned", path.name)
    console.print(f"Wrote {path}, and added `pinned: {path.name}` to {study.file.name}.")
    console.print("A pin can hold training measurements: guard it as you do the data. To share a model, export it.")


@command.command()
def export(
    words: ModelWords,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: MODEL.cogspan.")] = None,
    results: ResultsFolder = None,
) -> None:
    """Write a model, with no participant's id or row, for another study to import; and its card."""
    from cogspan.ages import portable
    from cogspan.ages.model_file import read_model_file
    from cogspan.ages.study_entries import replace_file
    from cogspan.pipeline.model_files import current_training, fit_to_keep

    study = _study(words)
    settings, folder = _settings(study, words[-1]), results_folder(study.folder, results)
    if settings.is_predicted_elsewhere or settings.imported:
        cause = f"'{settings.name}' was not trained by this study"
        raise InputError(Problem(study.file, cause, "pass on the model that it came from"))
    fitted = fit_to_keep(study, folder, settings)
    path = output or Path(f"{settings.name}.cogspan")
    if path.exists() and read_model_file(path)["purpose"] != "bundle":
        raise InputError(Problem(path, "this is a pin, which would be lost", "choose another --output"))
    try:
        content, card = portable.bundle(fitted, current_training(study, folder, settings.name), settings)
    except Skipped as reason:
        cause = f"exporting '{settings.name}' needs its training visits, but {reason}"
        raise InputError(Problem(study.file, cause, "restore them, and run the study")) from None
    card_path = path.with_name(f"{path.name}.md")
    replace_file(path, content)
    replace_file(card_path, portable.card_text(card).encode())
    console.print(portable.card_text(card | {"features": {}}))
    console.print(f"Wrote {path} and its card, {card_path}.")


@command.command("import")
def import_(
    words: FileWords,
    name: Annotated[str | None, typer.Option(help="Its name in this study. Default: its own.")] = None,
    features: Annotated[
        list[str] | None, typer.Option(help="This study's name for a feature set. Repeat it for each, in order.")
    ] = None,
    images: Annotated[str | None, typer.Option(help="This study's name for the image set.")] = None,
    intercept: Annotated[float | None, typer.Option(help="For a weight map: years added to the sum.")] = None,
    slope: Annotated[float, typer.Option(help="For a weight map: what the sum is divided by.")] = 1.0,
    mean: Annotated[float, typer.Option(help="For a weight map: the mean taken from every voxel.")] = 0.0,
    sd: Annotated[float, typer.Option(help="For a weight map: what every voxel is divided by.")] = 1.0,
) -> None:
    """Add a model to a study: a cogspan bundle, a published voxel weight map, or the APPROX-CR booster."""
    study, source = _study(words), Path(words[-1])
    entry: dict[str, Any]
    if source.suffix.lower() in (".ubj", ".json"):
        from cogspan.reserve import published

        published.read_booster(source)
        section, own_name, note = "analyses", "approx_cr", published.INPUTS_HELP
        entry = published.study_entry(source.name)
    elif source.name.lower().endswith((".nii", ".nii.gz", ".mat", ".csv", ".tsv")):
        if intercept is None or images is None:
            raise InputError(
                Problem(source, "a weight map does not say how to use it", "give --images and --intercept")
            )
        weights = {"path": source.name, "intercept": intercept, "slope": slope, "mean": mean, "sd": sd}
        section, own_name, note = "models", "published_age", ""
        entry = {"kind": "brain", "images": images, "voxels": {"weights": weights}}
    else:
        own_name, entry, note = _bundle_entry(source, features, images)
        section = "models"
    _add_to_study(study, source, section, name or own_name, entry)
    console.print(f"{note}\nAdded '{name or own_name}' to {study.file}. `cogspan run` will score with it.".strip())


def _bundle_entry(source: Path, features: list[str] | None, images: str | None) -> tuple[str, dict[str, Any], str]:
    from cogspan.ages.model_file import read_model_file
    from cogspan.ages.portable import card_text

    stored = read_model_file(source)
    if stored["purpose"] != "bundle":
        raise InputError(Problem(source, "this is a pin, which stays with its study", "use `cogspan model export`"))
    card = stored["card"]
    entry = card["entry"] | {"imported": source.name}
    if features:
        if len(features) != len(theirs := entry.get("features", [])):
            cause = f"the model's feature sets are: {', '.join(theirs) or 'none'}"
            raise InputError(Problem(source, cause, "give --features once for each, in that order"))
        if isinstance(adjust := entry.get("adjust"), dict):
            entry["adjust"] = {ours: adjust.get(old, []) for old, ours in zip(theirs, features, strict=True)}
        entry["features"] = features
    if images:
        entry["images"] = images
    return card["name"], entry, card_text(card | {"features": {}})


def _add_to_study(study: "Study", source: Path, section: str, name: str, entry: dict[str, Any]) -> None:
    """Copy the file beside the study file and add the entry. If the study would not load with it, undo both."""
    from cogspan.ages.study_entries import add_key, replace_file
    from cogspan.study.load import load_study

    if name in study.methods:
        raise InputError(Problem(study.file, f"there is already a '{name}'", "choose another with --name"))
    copy, content, before = study.folder / source.name, source.read_bytes(), study.file.read_bytes()
    if not (is_new := not copy.exists()) and copy.read_bytes() != content:
        raise InputError(Problem(copy, "the study already has another file of this name", "rename the new file"))
    if is_new:
        replace_file(copy, content)
    add_key(study.file, (section,), name, entry)
    try:
        load_study(study.file)
    except InputError as error:
        replace_file(study.file.resolve(), before)
        if is_new:
            copy.unlink()
        fix = "put that right, or name this study's inputs with --features or --images, and import again"
        raise InputError(*error.problems, Problem(source, "it was not imported", fix)) from None
