"""Fitted things as plain data: nested dicts and lists of JSON values, arrays and bytes. Never a pickle."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

State = dict[str, Any]

_INDEX = "state.json"
_ARRAY, _BYTES = "$array", "$bytes"


def state_to_bytes(state: Mapping[str, Any]) -> bytes:
    """A zip archive whose bytes depend on the content alone. Tuples come back as lists."""
    members: dict[str, bytes] = {}

    def pack(value: Any) -> Any:
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) and key not in (_ARRAY, _BYTES) for key in value):
                raise TypeError("The keys of a state must be plain text")
            return {key: pack(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [pack(item) for item in value]
        if isinstance(value, np.ndarray):
            buffer = io.BytesIO()
            np.save(buffer, np.asarray(value, order="C"), allow_pickle=False)
            members[name := f"{len(members)}.npy"] = buffer.getvalue()
            return {_ARRAY: name}
        if isinstance(value, bytes | bytearray):
            members[name := f"{len(members)}.bin"] = bytes(value)
            return {_BYTES: name}
        return value.item() if isinstance(value, np.generic) else value

    index = json.dumps(pack(state)).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {_INDEX: index, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def state_from_bytes(content: bytes) -> State:
    """The inverse of `state_to_bytes`. Raises ValueError for anything that it did not write."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Ours are never compressed, so no member can be larger than the file.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("the archive was repacked")

            def unpack(node: dict[str, Any]) -> Any:
                if _ARRAY in node:
                    return np.load(io.BytesIO(archive.read(node[_ARRAY])), allow_pickle=False)
                return archive.read(node[_BYTES]) if _BYTES in node else node

            return json.loads(archive.read(_INDEX), object_hook=unpack)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError("it is not a whole cogspan archive") from error
