"""Adding a key to a study file while keeping its comments and layout."""

import io
import json
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode

from cogspan.errors import InputError, Problem


def flow_text(value: object) -> str:
    """A value as one line of YAML."""
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 2**20
    yaml.dump({"value": value}, text)
    return text.getvalue().strip().removeprefix("{value: ").removesuffix("}")


def add_key(file: Path, place: tuple[str, ...], key: str, value: object) -> None:
    """Write `key: value` under the keys in `place`. The last of those may be new, or empty."""
    line = f"{flow_text(key)}: {flow_text(value)}"
    try:
        text = file.read_bytes().decode()
        edited = _inserted(text, place, line)
        # An anchor, or an unusual layout, could carry the edit elsewhere, so the result is read back.
        expected = section = _plain(text)
        for name in place:
            section[name] = section.get(name) or {}
            section = section[name]
        section[key] = value
        is_right = _plain(edited) == expected
    except (YAMLError, UnicodeDecodeError):
        is_right = False
    if not is_right:
        cause = "its layout does not let cogspan add a line safely"
        raise InputError(Problem(file, cause, f"add `{line}` under {'.'.join(place)} yourself"))
    replace_file(file.resolve(), edited.encode())


def replace_file(path: Path, content: bytes) -> None:
    """Write all of a file or none of it."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _plain(text: str) -> dict:
    """The data with text keys, and with a copy for each alias."""
    return json.loads(json.dumps(YAML(typ="safe", pure=True).load(text), default=str))


def _inserted(text: str, place: tuple[str, ...], line: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    node = YAML(typ="safe", pure=True).compose(text)
    for name in place:
        found = [(key, value) for key, value in node.value if key.value == name]
        if not found:
            indent = " " * node.start_mark.column
            return f"{text.rstrip()}{newline}{indent}{name}:{newline}{indent}  {line}{newline}"
        (key, node), *_ = found
        if not isinstance(node, MappingNode):
            at = text.index(":", key.end_mark.index) + 1
            return f"{text[:at]}{newline}{' ' * (key.start_mark.column + 2)}{line}{text[at:]}"
    if node.flow_style:
        at = text.index("{", node.start_mark.index) + 1
        return f"{text[:at]}{line}{', ' if node.value else ''}{text[at:]}"
    first = node.value[0][0].start_mark
    return f"{text[: first.index]}{line}{newline}{' ' * first.column}{text[first.index :]}"
