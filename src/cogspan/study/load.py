"""From `study.yaml` to checked settings, or to every problem in it with its line."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cogspan.errors import InputError, Problem, suggestion
from cogspan.study.document import Document, Place, read_document
from cogspan.study.references import reference_problems
from cogspan.study.settings import Study

_FILLED_BY_LOADER = {"file", "name"}


def study_file(path: Path) -> Path:
    """The study file that a folder, or the file's own path, stands for."""
    path = path.absolute()
    return path if path.is_file() or path.suffix in (".yaml", ".yml") else path / "study.yaml"


def load_study(path: Path | str) -> Study:
    document = read_document(study_file(Path(path)))
    if not isinstance(document.data, dict):
        raise InputError(document.problem((), "the study file is not a list of keys", "start it with `cohorts:`"))
    context: dict[str, Any] = {"folder": document.file.parent}
    try:
        study = Study.model_validate(_completed(document), context=context)
    except ValidationError as error:
        raise InputError(*_problems(document, error.errors(), context.get("valid_keys", {}))) from None
    if problems := reference_problems(study, document):
        raise InputError(*problems)
    return _with_shared_withdrawals(study)


def _completed(document: Document) -> dict[str, Any]:
    """The data, with each model and analysis told its name and the study's seed and effort."""
    data = {key: value for key, value in document.data.items() if value is not None}
    inherited = {key: data[key] for key in ("seed", "effort") if key in data}
    taken: list[Place] = [("file",)] if "file" in data else []
    for section in ("models", "analyses"):
        if isinstance(methods := data.get(section), dict):
            given = {name: entry for name, entry in methods.items() if isinstance(entry, dict)}
            taken += [(section, name, "name") for name, entry in given.items() if "name" in entry]
            data[section] = methods | {name: inherited | entry | {"name": name} for name, entry in given.items()}
    if taken:
        raise InputError(*(document.problem(place, "this key is unknown", "remove it") for place in taken))
    return data | {"file": document.file}


def _with_shared_withdrawals(study: Study) -> Study:
    """A person who withdraws leaves every cohort that shares their id."""

    def shared(cohort: str, key: str) -> list[str]:
        together = [other for other in study.cohorts if study.id_space(other) == study.id_space(cohort)]
        return sorted({participant for other in together for participant in getattr(study.cohorts[other], key)})

    cohorts = {
        name: cohort.model_copy(update={key: shared(name, key) for key in ("withdrawn", "reinstated")})
        for name, cohort in study.cohorts.items()
    }
    return study.model_copy(update={"cohorts": cohorts})


def _problems(document: Document, errors: list[ErrorDetails], valid_keys: dict[Any, set[str]]) -> list[Problem]:
    placed = [(_place(document, error), error) for error in errors]
    misspelt = {place[:-1] for place, error in placed if error["type"] == "extra_forbidden"}
    problems: dict[tuple[Place, object], Problem] = {}
    # A value that may take several forms fails once per form. Our own message, or the deepest one, says most.
    for place, error in sorted(placed, key=lambda pair: pair[1]["type"] != "value_error"):
        is_missing = error["type"] == "missing"
        has_deeper = any(other[: len(place)] == place and other != place for other, _ in placed)
        is_inherited = len(place) == 2 and error["loc"][-1] in ("seed", "effort")
        if is_inherited or (place in misspelt if is_missing else has_deeper):
            continue
        problem = document.problem(place, *_cause_and_fix(error, valid_keys))
        problems.setdefault((place, error["loc"][-1] if is_missing else None), problem)
    return sorted(problems.values(), key=lambda problem: problem.line or 0)


def _place(document: Document, error: ErrorDetails) -> Place:
    """Pydantic's location, without the names of the forms that it tried on the way."""
    place: Place = ()
    for key in error["loc"]:
        place = next((longer for longer in ((*place, key), (*place, str(key))) if longer in document.lines), place)
    return place


def _cause_and_fix(error: ErrorDetails, valid_keys: dict[Any, set[str]]) -> tuple[str, str]:
    key, details = error["loc"][-1] if error["loc"] else "", error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return "this key is unknown", suggestion(str(key), valid_keys.get(key, set()) - _FILLED_BY_LOADER)
        case "missing":
            return f"`{key}` is missing", "add it"
        case "union_tag_not_found":
            return "`kind` is missing", "add it"
        case "union_tag_invalid":
            kinds = details["expected_tags"].replace("'", "").split(", ")
            return f"'{details['tag']}' is not a kind of analysis", suggestion(details["tag"], kinds)
        case "literal_error":
            return f"'{error['input']}' is not one of its values", f"use {details['expected']}"
        case "model_type" | "dict_type" | "model_attributes_type":
            return "it should hold keys and values", "write `key: value` lines, indented beneath it"
        case "list_type":
            return "it should be a list", "put it in square brackets"
        case "value_error":
            cause, _, fix = str(details["error"]).partition("; ")
            return cause, fix or "correct it"
    return error["msg"].replace("Input", "it", 1), "correct it (docs/study-file.md lists every key)"
