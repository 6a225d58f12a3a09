import pytest

from cogspan.errors import InputError
from cogspan.study.load import load_study

VALID = """\
cohorts:
  home:
    reference: true
    withdrawn: [007, 1.50]
    tables:
      - path: visits.csv
        participant: id
        columns:
          age: Age
          sex: {column: Sex, levels: {1: male, 2: female}}
          memory: Memory
        features: {mri: 'f.*'}
models:
  gap: {kind: brain, features: [mri]}
analyses:
  link: {kind: correlation, score: gap, measures: [memory]}
"""


def _load(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path)


def test_ids_stay_as_typed_and_methods_inherit_seed_and_effort(tmp_path):
    study = _load(tmp_path, "seed: 4\neffort: paper\n" + VALID.replace("kind: brain", "kind: brain, effort: quick"))
    assert study.cohorts["home"].withdrawn == ["007", "1.50"]
    assert [(m.name, m.seed, m.effort) for m in study.methods.values()] == [("gap", 4, "quick"), ("link", 4, "paper")]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("reference:", "refrence:", 3, "use 'reference'"),
        ("participant:", "participnt:", 7, "use 'participant'"),
        ("levels:", "level:", 10, "use 'levels'"),
        ("models:", "model:", 13, "use 'models'"),
        ("kind: correlation", "kind: corelation", 16, "use 'correlation'"),
        ("kind: brain", "kind: brain, learner: trees", 14, "'xgboost'"),
        ("kind: brain, ", "", 14, "`kind` is missing"),
        ("features: [mri]", "features: [mrl]", 14, "no cohort has the feature set 'mrl'"),
        ("[memory]", "[memry]", 16, "use 'memory'"),
        ("kind: brain", "kind: brain, train_on: [hme]", 14, "use 'home'"),
        ("kind: brain", "kind: brain, adjust: [gap]", 14, "earlier tier"),
        ("  gap: {", "  memory: {", 14, "already a variable's"),
        ("  home:", "  ../home:", 2, "cannot be a name"),
        ("  home:", "  Pooled:", 2, "reserved"),
        ("memory: Memory", "age: Memory", 11, "given twice"),
        ("    reference", "\treference", 3, "not valid YAML"),
        ("cohorts:", "effort: fast\ncohorts:", 1, "'standard'"),
    ],
)
def test_a_slip_is_told_with_its_line_and_a_fix(tmp_path, old, new, line, message):
    with pytest.raises(InputError) as refusal:
        _load(tmp_path, VALID.replace(old, new, 1))
    first = refusal.value.problems[0]
    assert (first.file.name, first.line) == ("study.yaml", line)
    assert message in first.describe()


def test_every_slip_is_told_at_once(tmp_path):
    with pytest.raises(InputError) as refusal:
        _load(tmp_path, VALID.replace("reference:", "refrence:").replace("score:", "scor:"))
    assert [problem.line for problem in refusal.value.problems] == [3, 16]


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 5000 + "]" * 5000,
        "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(25)),
        "a: &a [*a]",
        "#" * 5_000_000,
        "a: !!python/object/apply:os.getcwd []",
        "- a list",
        "",
    ],
    ids=["deep", "aliases", "cycle", "large", "tag", "list", "empty"],
)
def test_a_file_past_a_limit_or_of_another_kind_is_refused(tmp_path, text):
    with pytest.raises(InputError):
        _load(tmp_path, text)


def test_a_withdrawal_holds_in_every_cohort_that_shares_ids(tmp_path):
    twin = "  later:\n    id_space: home\n    tables: [{path: more.csv, participant: id, columns: {age: Age}}]\nmodels:"
    assert _load(tmp_path, VALID.replace("models:", twin)).cohorts["later"].withdrawn == ["007", "1.50"]
