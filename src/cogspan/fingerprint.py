"""One hash for anything that work depends on: rows, arrays, settings and files."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel
from xxhash import xxh3_128


def file_checksum(path: Path) -> str:
    digest = xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def fingerprint(value: object, checksum: Callable[[Path], str] = file_checksum) -> str:
    """Equal content gives an equal fingerprint, wherever a file lies and however a frame is chunked."""
    digest = xxh3_128()

    def label(*parts: object) -> None:
        digest.update(repr(parts).encode())

    def feed(item: Any) -> None:
        if item is None or isinstance(item, str | int | float):
            label(item.item() if isinstance(item, np.generic) else item)
        elif isinstance(item, np.generic):
            feed(item.item())
        elif isinstance(item, bytes):
            label("bytes", len(item))
            digest.update(item)
        elif isinstance(item, Path):
            label("file", checksum(item))
        elif isinstance(item, np.ndarray) and item.dtype != object:
            label("array", item.dtype.str, item.shape)
            digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        elif isinstance(item, pl.Series):
            label("column", item.name, str(item.dtype))
            feed(_column_parts(item))
        elif isinstance(item, pl.DataFrame):
            feed(item.get_columns())
        elif callable(getattr(item, "content", None)):
            feed(item.content())
        elif isinstance(item, BaseModel):
            feed(dict(item))
        elif dataclasses.is_dataclass(item):
            feed({field.name: getattr(item, field.name) for field in dataclasses.fields(item)})
        elif isinstance(item, Mapping):
            # In the order given: the order of a setting's keys can decide the order of a model's inputs.
            label("mapping")
            feed(list(item.items()))
        elif isinstance(item, set | frozenset):
            feed(sorted(item))
        elif isinstance(item, list | tuple):
            label("list", len(item))
            for element in item:
                feed(element)
        else:
            raise TypeError(f"A {type(item).__name__} cannot be fingerprinted")

    feed(value)
    return digest.hexdigest()


def _column_parts(column: pl.Series) -> list[object]:
    """A column as plain buffers, free of whatever lies under its nulls."""
    nulls = column.is_null().to_numpy() if column.has_nulls() else None
    if isinstance(column.dtype, pl.List | pl.Array):
        lists = column.cast(pl.List(column.dtype.inner))
        return [nulls, lists.list.len(), lists.explode()]
    present = column if nulls is None else column.drop_nulls()
    if column.dtype.is_float() or column.dtype.is_integer() or column.dtype == pl.Boolean:
        return [nulls, present.to_numpy()]
    text = present.cast(pl.String)
    return [nulls, text.str.len_bytes().to_numpy(), text.str.join("").item().encode()]
