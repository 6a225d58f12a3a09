import pytest
from ruamel.yaml import YAML

from cogspan.ages.study_entries import add_key
from cogspan.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "models:\n  m: {kind: brain}  # kept\n",
        "models:\n    m:\n        # kept\n        kind: brain\nseed: 1",
        "\ufeffmodels:  # kept ±\r\n  m:\r\n    kind: brain\r\n",
        "{models: {m: {kind: brain}}}  # kept",
    ],
)
def test_a_key_is_added_and_the_rest_is_untouched(text, tmp_path):
    (file := tmp_path / "study.yaml").write_bytes(text.encode())
    add_key(file, ("models", "m"), "pinned", "a: b.pin")
    assert YAML(typ="safe").load(file)["models"]["m"] == {"kind": "brain", "pinned": "a: b.pin"}
    assert all(
        line.split("{")[-1].encode() in file.read_bytes() for line in text.splitlines() if "kind: brain}" not in line
    )
    assert b"# kept" in file.read_bytes()


@pytest.mark.parametrize(
    "text", ["seed: 1", "models:\nseed: 1\n", "models: {}\nseed: 1\n", "seed: 1\nmodels:  # none\n"]
)
def test_a_missing_or_empty_section_is_filled(text, tmp_path):
    (file := tmp_path / "study.yaml").write_text(text)
    add_key(file, ("models",), "m", {"features": ["a"]})
    assert YAML(typ="safe").load(file) == {"seed": 1, "models": {"m": {"features": ["a"]}}}


def test_an_edit_that_an_anchor_would_spread_is_refused(tmp_path):
    (file := tmp_path / "study.yaml").write_text(text := "models:\n  m: &both {kind: brain}\n  n: *both\n")
    with pytest.raises(InputError, match=r"add `pinned: m\.pin` under models\.m yourself"):
        add_key(file, ("models", "m"), "pinned", "m.pin")
    assert file.read_text() == text
