"""File formats: from a file on disk to a frame of its columns."""
