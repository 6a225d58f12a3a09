"""Writes the pages that derive from the code. Run `uv run python docs/generate.py` after changing what they show."""

import json
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from cogspan.study.schema import study_schema
from cogspan.tables.registry import SUBJECTS

DOCS = Path(__file__).parent
_NOTICE = "<!-- Written by docs/generate.py. Edit the code that it reads, not this page. -->\n"

_STUDY_FILE = """\
# The study file

`study.yaml` says where a study's files are and what to compute. This page lists every key.
The [tutorial](tutorial.md) builds one step by step, and [input files](input-files.md) explains the readers.

- A key that is not listed here is an error, and so is a name that no cohort has.
- An analysis may name mapped or derived variables, and the scores of earlier tiers:
  visits → gaps (models) → reserve → lifestyle → agers → statistics.
- The file may be up to 4 MB, 32 levels deep, and 500,000 values once its aliases are expanded.
- For completion in an editor, start the file with `# yaml-language-server: $schema=PATH/study.schema.json`.
  The schema is [beside this page](study.schema.json), and `cogspan schema` prints it.
"""

_DICTIONARY = """\
# Data dictionary

Every table is in `results/warehouse.duckdb`, typed and empty when nothing fills it. The descriptions here are also
the tables' DuckDB comments. A missing or undefined value is NULL, never NaN.

| View | Holds |
|---|---|
| `warnings` | What failed, is stale or did not pass a check. |
| `left_out` | The counts of `data_issues` by cohort, step and reason. |
| `features_NAME` | One feature set: the visit key and a column per feature. |
| `voxel_index` | The voxels of each image set, with their MNI coordinates. |
| `voxel_values` | One row per non-zero voxel of each map in use. |

`features_NAME` and `voxel_values` read Parquet files in the results folder. Everything else works in a copy of the
warehouse file alone.
"""

_COOKBOOK = """\
# SQL cookbook

Each query runs on the demo, as in `cogspan sql cogspan-demo "QUERY"`. A score with a dot in its name needs double
quotes: `"brain_age.z"`. `--format csv` prints every row unrounded, and `--as-of 3` asks an earlier snapshot.

The warehouse is read-only and is replaced by each run. Keep your own tables in `analyst.duckdb`, which no run touches:
`cogspan sql cogspan-demo "CREATE TABLE analyst.baseline AS FROM visit_scores WHERE time = 0"`.
"""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _title(definition: str) -> str:
    name = definition.removesuffix("Settings")
    return "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in name).strip().capitalize()


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from [node["$ref"].rpartition("/")[2]] if "$ref" in node else []
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _references(item)


def _form(schema: dict[str, Any]) -> str:
    """What a value looks like, in a few words."""
    if "$ref" in schema:
        title = _title(next(_references(schema)))
        return f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_form(form) for form in forms if form.get("type") != "null"))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if schema.get("type") == "array":
        return f"list of {_form(schema.get('items') or schema['prefixItems'][0])}"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"name: {_form(values)}" if isinstance(values, dict) else "mapping"
    kind = schema.get("type", "any")
    return "text" if "string" in kind else "true, false" if kind == "boolean" else kind


def study_file_page() -> Iterator[str]:
    schema = study_schema()
    yield _STUDY_FILE
    waiting, seen = [("Study", schema)], set()
    while waiting:
        name, section = waiting.pop(0)
        yield f"## {_title(name)}\n"
        yield from [f"{_cell(section['description'])}\n"] if "description" in section else []
        yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
        for key, field in section["properties"].items():
            default = field.get("default")
            shown = "" if default in (None, "", [], {}) or isinstance(default, dict) else f"`{json.dumps(default)}`"
            shown = "required" if key in ("kind", *section.get("required", ())) else shown.replace('"', "")
            yield f"| `{key}` | {_form(field)} | {shown} | {_cell(field.get('description', ''))} |"
        yield ""
        inner = [used for used in dict.fromkeys(_references(section["properties"])) if used not in seen]
        seen.update(inner)
        waiting[:0] = [(used, schema["$defs"][used]) for used in inner]


def dictionary_page() -> Iterator[str]:
    yield _DICTIONARY
    for subject, tables in SUBJECTS.items():
        yield f"## {subject}\n"
        for table in tables:
            key = f" Key: {', '.join(table.key)}." if table.key else ""
            yield f"### `{table.name}`\n\n{table.description}{key}\n\n| Column | Type | Meaning |\n|---|---|---|"
            yield from (f"| `{column.name}` | {column.type} | {_cell(column.comment)} |" for column in table.columns)
            yield ""


def cookbook_page() -> Iterator[str]:
    yield _COOKBOOK
    for example in sorted((resources.files("cogspan.sql") / "examples").iterdir(), key=lambda file: file.name):
        lines = example.read_text(encoding="utf-8").splitlines()
        title, *about = (line.removeprefix("-- ") for line in lines if line.startswith("-- "))
        query = "\n".join(line for line in lines if not line.startswith("-- "))
        yield "\n\n".join([f"## {title}", *(["\n".join(about)] if about else []), f"```sql\n{query}\n```\n"])


def pages() -> dict[str, str]:
    markdown = {"study-file.md": study_file_page, "data-dictionary.md": dictionary_page, "sql.md": cookbook_page}
    written = {name: "\n".join([*page(), _NOTICE]) for name, page in markdown.items()}
    return written | {"study.schema.json": json.dumps(study_schema(), indent=1, ensure_ascii=False) + "\n"}


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8")
