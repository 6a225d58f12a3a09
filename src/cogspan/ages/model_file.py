"""The file format of pins and bundles: a model card and a model, under one checksum."""

from hashlib import sha256
from pathlib import Path
from typing import Literal

from cogspan.errors import InputError, Problem
from cogspan.state import State, state_from_bytes, state_to_bytes

Purpose = Literal["pin", "bundle"]

FORMAT, VERSION = "cogspan age model", 1
MAX_BYTES = 4 * 2**30


def model_file_bytes(purpose: Purpose, card: State, fitted: State) -> bytes:
    content = state_to_bytes({"purpose": purpose, "card": card, "model": fitted})
    return state_to_bytes(
        {"format": FORMAT, "version": VERSION, "sha256": sha256(content).hexdigest(), "content": content}
    )


def read_model_file(path: Path) -> State:
    """`purpose`, `card` and `model`."""

    def refuse(cause: str, fix: str = "restore it from a copy, or write it again with `cogspan model`") -> InputError:
        return InputError(Problem(path, cause, fix))

    if path.stat().st_size > MAX_BYTES:
        raise refuse(f"a model file can be {MAX_BYTES // 2**30} GB at most", "train with fewer `repeats`")
    try:
        envelope = state_from_bytes(path.read_bytes())
        if not isinstance(envelope, dict) or envelope.get("format") != FORMAT:
            raise ValueError("it is some other archive")
        if envelope.get("version") != VERSION:
            cause = f"its format is version {envelope.get('version')}, and this cogspan reads version {VERSION}"
            raise refuse(cause, "use the cogspan that wrote it, or a later one")
        content = envelope.get("content")
        if not isinstance(content, bytes) or sha256(content).hexdigest() != envelope.get("sha256"):
            raise refuse("the model does not match its checksum, so the file is damaged or was edited")
        return state_from_bytes(content)
    except ValueError as error:
        raise refuse(f"this is damaged, or is not a cogspan age model ({error})") from None
