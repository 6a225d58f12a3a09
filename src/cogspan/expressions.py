"""Conditions and derived variables: one DuckDB expression over a row's own values, and nothing else."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

import polars as pl

from cogspan.errors import suggestion

if TYPE_CHECKING:
    import duckdb

Node = dict[str, Any]

MAX_LENGTH = 5_000
MAX_DEPTH = 100

# An allow-list, so that a new DuckDB cannot bring in a function that reads a file or the clock.
_SQL_FUNCTIONS = frozenset(
    """+ - * / // % ** ^ || ~~ !~~ ~~* !~~* ^@ abs ceil ceiling floor round round_even trunc sign exp pow power cbrt
    sin cos tan tanh atan pi mod greatest least if nullif isnan isfinite xor
    lower upper trim ltrim rtrim length left right substr substring concat concat_ws contains starts_with ends_with
    prefix suffix position strpos split_part regexp_matches regexp_full_match regexp_extract
    list_value list_contains list_sum list_avg list_min list_max list_median list_count
    year month day quarter date_part datepart date_diff datediff date_sub datesub date_trunc make_date strptime
    try_strptime strftime to_years to_months to_weeks to_days julian epoch""".split()  # noqa: SIM905
)
_PARTIAL_FUNCTIONS = ("ln", "log10", "log2", "sqrt")
_MACROS = {
    "years_between": "(earlier, later) AS (later::DATE - earlier::DATE) / 365.25",
    # DuckDB stops at the logarithm of zero. For one visit that is a missing value, not the end of the run.
    **{name: f"(x) AS TRY({name}(x))" for name in _PARTIAL_FUNCTIONS},
    "log": "(x) AS TRY(log(x)), (base, x) AS TRY(log(base, x))",
}
_NODE_CLASSES = frozenset(
    {"BETWEEN", "CASE", "CAST", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "OPERATOR", "TYPE"}
)
_ONE_EXPRESSION = "write one SQL expression over the variables of a visit, such as `coalesce(cdr, 0) = 0`"


def names_in(expression: str) -> set[str]:
    """The variables that an expression names. Raises ValueError("cause; fix") unless it is one safe expression."""
    return {_name(node) for node in _nodes(_parse(expression)) if node["class"] == "COLUMN_REF"}


def evaluate(rows: pl.DataFrame, expression: str) -> pl.Series:
    """The expression's value in each row: Boolean, Float64, Date or String, with null for what is not finite.

    Raises ValueError("cause; fix"), which quotes no value from the rows.
    """
    tree = _parse(expression)
    inputs = {"row": pl.int_range(rows.height, eager=True)}

    def stand_in(node: Node, values: pl.Series) -> None:
        inputs[name := f"v{len(inputs)}"] = values
        node.clear()
        node.update({"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [name]})

    # Innermost first, so that a function of ours finds its arguments ready.
    for node in reversed(list(_nodes(tree))):
        name = node.get("function_name", "").lower()
        if node["class"] == "COLUMN_REF":
            values = rows[resolve(_name(node), rows.columns)]
            # A blank column is read as numbers, but may be compared with the text that it will come to hold.
            is_blank = values.dtype == pl.Float64 and not values.count()
            stand_in(node, pl.Series([None] * rows.height, dtype=pl.Null) if is_blank else values)
        elif name in _MACROS:
            node.update(function_name=f"our_{name}", qualified_name={"path": [f"our_{name}"]})
        elif name and name not in _SQL_FUNCTIONS:
            arguments = [_run(argument["expression"], inputs, expression) for argument in node.get("arguments", [])]
            stand_in(node, _call(name, arguments))
    return _as_variable(_run(tree, inputs, expression), expression)


def resolve(name: str, variables: list[str]) -> str:
    """The variable that SQL, which ignores letter case, means by this name."""
    if name in variables:
        return name
    if found := [variable for variable in variables if variable.casefold() == name.casefold()]:
        return found[0]
    raise ValueError(f"there is no variable '{name}'; {suggestion(name, variables)}, or put text in 'single quotes'")


def _formulas() -> dict[str, Callable[..., Any]]:
    from cogspan.reserve import derived_inputs

    return {name: getattr(derived_inputs, name) for name in derived_inputs.SQL_FUNCTIONS}


def _call(name: str, arguments: list[pl.Series]) -> pl.Series:
    """A published formula sees whole columns, so that it can check their units."""
    formula = _formulas()[name]
    parameters = signature(formula).parameters
    count = sum(parameter.default is Parameter.empty for parameter in parameters.values())
    measures, options = arguments[:count], arguments[count:]
    are_numbers = all(measure.dtype.is_numeric() or measure.dtype == pl.Null for measure in measures)
    if not count <= len(arguments) <= len(parameters) or not are_numbers:
        raise ValueError(f"{name} was not given the numbers that it takes; write {name}({', '.join(parameters)})")
    if any(option.n_unique() > 1 for option in options):
        raise ValueError(f"the last argument of {name} differs between visits; give it a constant")
    if measures[0].is_empty():
        return pl.Series(dtype=pl.Float64)
    constants = (option.head(1).to_list()[0] for option in options)
    return pl.Series(formula(*(m.cast(pl.Float64).to_numpy() for m in measures), *constants), nan_to_null=True)


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    import duckdb

    shut = {"enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"}
    database = duckdb.connect(config={**dict.fromkeys(shut, False), "threads": 1, "python_enable_replacements": False})
    for name, definition in _MACROS.items():
        database.execute(f"CREATE MACRO our_{name}{definition}")
    # Levels that differ by letter case are one level, so a condition need not know which spelling a file has.
    database.execute("SET GLOBAL default_collation = 'nocase'")
    # Otherwise 1 / 0 is infinite, and meets a condition such as `> 30`.
    database.execute("SET GLOBAL ieee_floating_point_ops = false; SET GLOBAL error_on_division_by_zero = false")
    database.execute("SET lock_configuration = true")
    return database


@cache
def _serialised(expression: str) -> str:
    with _database().cursor() as cursor:
        return cursor.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()[0][0]


def _statement(tree: Node) -> Node:
    statement = json.loads(_serialised("1"))
    statement["statements"][0]["node"]["select_list"] = [tree]
    return statement


def _parse(expression: str) -> Node:
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"the expression has more than {MAX_LENGTH:,} characters; split it into derived variables")
    try:
        parsed = json.loads(_serialised(expression))
    except RecursionError:
        raise ValueError("the expression is nested too deeply; split it into derived variables") from None
    if parsed["error"]:
        raise ValueError(f"`{expression}` is not a valid expression ({parsed['error_message']}); {_ONE_EXPRESSION}")
    selects = [statement["node"] for statement in parsed["statements"]]
    bare = _statement({})["statements"][0]["node"]
    if (
        len(selects) != 1
        or len(selects[0].get("select_list", [])) != 1
        or any(selects[0].get(clause) != bare[clause] for clause in bare if clause != "select_list")
    ):
        raise ValueError(f"`{expression}` is more than one expression; {_ONE_EXPRESSION}")
    tree = selects[0]["select_list"][0]
    if tree.get("alias"):
        raise ValueError(f"`{expression}` ends in the stray word '{tree['alias']}'; put an operator before it")
    for node in _nodes(tree):
        if node["class"] not in _NODE_CLASSES:
            raise ValueError(f"`{expression}` holds a {node['class'].lower()}, which is not allowed; {_ONE_EXPRESSION}")
        if node["class"] == "FUNCTION":
            _check_function(node["function_name"].lower())
    return tree


def _check_function(name: str) -> None:
    if name not in _SQL_FUNCTIONS and name not in _MACROS and name not in _formulas():
        known = [known for known in (*_SQL_FUNCTIONS, *_MACROS, *_formulas()) if known[0].isalpha()]
        raise ValueError(
            f"the function '{name}' is not available: an expression sees one visit, and no file, clock or random "
            f"number; {suggestion(name, known)}"
        )


def _nodes(tree: Any, depth: int = 0) -> Iterator[Node]:
    """Every expression in the tree, each before its parts."""
    if isinstance(tree, dict) and "class" in tree:
        if (depth := depth + 1) > MAX_DEPTH:
            raise ValueError("the expression is nested too deeply; split it into derived variables")
        yield tree
    for part in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(part, dict | list):
            yield from _nodes(part, depth)


def _name(reference: Node) -> str:
    return ".".join(reference["column_names"])


def _run(tree: Node, inputs: dict[str, pl.Series], expression: str) -> pl.Series:
    import duckdb

    with _database().cursor() as cursor:
        cursor.register("inputs", pl.DataFrame(inputs).to_arrow())
        query = cursor.execute("SELECT json_deserialize_sql(?)", [json.dumps(_statement(tree))]).fetchall()[0][0]
        try:
            relation = cursor.sql(f"{query} FROM inputs")
            if relation.types[0] == "INTERVAL":
                raise ValueError(f"`{expression}` gives a span of time; use years_between(earlier, later)")
            return relation.pl().to_series()
        except duckdb.BinderException as error:
            cause = str(error).splitlines()[0].removeprefix("Binder Error: ").split(". ")[0].split(" - ")[0]
            raise ValueError(f"`{expression}` mixes types ({cause}); compare text with 'quoted text'") from None
        except duckdb.Error:
            # DuckDB's own message would quote a participant's value.
            raise ValueError(
                f"`{expression}` meets a value that it cannot work with, such as text in place of a number; compare "
                "a categorical variable with 'quoted text', or wrap the expression in try(…) to get a missing value"
            ) from None


def _as_variable(values: pl.Series, expression: str) -> pl.Series:
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        values = values.cast(pl.Float64)
        values = values.set(values.is_finite().not_().fill_null(False), None)
    elif values.dtype == pl.Datetime:
        values = values.cast(pl.Date)
    elif values.dtype not in (pl.Boolean, pl.String, pl.Date):
        raise ValueError(f"`{expression}` gives neither a number, a text, a date nor true or false; {_ONE_EXPRESSION}")
    return values.alias("value")
