"""Objects that are named by the rows of other objects."""

from collections.abc import Iterable

from cogspan.store.objects import Objects


def voxel_files(objects: Objects, names: Iterable[str]) -> set[str]:
    """The stored maps that the `images` tables among these objects refer to."""
    indexes = {name for name in names if name.startswith("images/") and objects.path(name).exists()}
    return {
        stored
        for index in indexes
        for stored in objects.scan(index).select("stored_file").drop_nulls().collect()["stored_file"]
    }
