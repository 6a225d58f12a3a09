"""The study file as plain data that remembers its lines."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from cogspan.errors import InputError, Problem

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 500_000

_TEXT = "tag:yaml.org,2002:str"
_ID_LISTS = ("withdrawn", "reinstated")


@dataclass(frozen=True)
class Document:
    file: Path
    data: Any
    lines: dict[Place, int]

    def problem(self, place: Place, cause: str, fix: str) -> Problem:
        known = next(place[:length] for length in range(len(place), -1, -1) if place[:length] in self.lines)
        where = ".".join(str(key) for key in place if isinstance(key, str))
        return Problem(self.file, f"{where}: {cause}" if where else cause, fix, line=self.lines[known])


def read_document(file: Path) -> Document:
    def refuse(cause: str, fix: str, line: int | None = None) -> InputError:
        return InputError(Problem(file, cause, fix, line))

    if not file.is_file():
        raise refuse("there is no study file here", "name the study's folder, or draft one with `cogspan init`")
    if file.stat().st_size > MAX_BYTES:
        raise refuse(f"the study file is over {MAX_BYTES // 2**20} MB", "match features by pattern, not by list")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    lines: dict[Place, int] = {(): 1}

    def visit(node: Node, place: Place) -> None:
        # An alias counts each time that it is used, which bounds what a small file can expand to.
        if len(place) > MAX_DEPTH or len(lines) > MAX_VALUES:
            raise refuse(f"its aliases expand past {MAX_DEPTH} levels or {MAX_VALUES:,} values", "use fewer aliases")
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if len(place) == 1 and not key.tag.endswith(":merge"):
                    key.tag = _TEXT  # A cohort may be called 2020.
                here = (*place, str(key.value))
                if here in lines:
                    raise refuse(f"'{key.value}' is given twice", "keep one of them", key.start_mark.line + 1)
                lines[here] = key.start_mark.line + 1
                visit(value, here)
        elif isinstance(node, SequenceNode):
            for position, item in enumerate(node.value):
                lines[*place, position] = item.start_mark.line + 1
                visit(item, (*place, position))
        elif isinstance(node, ScalarNode):
            is_id = len(place) == 4 and place[2] in _ID_LISTS  # 007 is an id, not the number 7.
            if is_id or str(node.tag).endswith(":timestamp"):
                node.tag = _TEXT

    try:
        root = yaml.compose(file.read_bytes())
        if root is None:
            raise refuse("the study file is empty", "list at least one cohort, or draft it with `cogspan init`")
        visit(root, ())
        return Document(file, yaml.constructor.construct_document(root), lines)
    except MaxDepthExceededError:
        raise refuse(f"it is nested more than {MAX_DEPTH} levels deep", "check its brackets and indentation") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        what = getattr(error, "problem", None) or re.sub(r"\s+in \".*", "", str(error), flags=re.DOTALL)
        fix = "indent with spaces, put patterns in 'single quotes', and save the file as UTF-8"
        raise refuse(f"this is not valid YAML ({what})", fix, mark.line + 1 if mark else None) from None
