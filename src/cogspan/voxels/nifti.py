"""NIfTI files to arrays, within limits, and with a reason for each file that cannot be used."""

import errno
import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import deflate
import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from cogspan.errors import InputError, Problem, Skipped

MOST_VOXELS_ALONG_AXIS = 1024
MOST_BYTES_PER_VOLUME = 2**30
"""Decompressed, and no less than four bytes a voxel. A 0.5 mm map of the whole head takes a quarter of it."""
MOST_VOLUMES = 200_000

_MOST_PADDING = 2**20
_DAMAGED = "the file is truncated or damaged"
_SCANNER_SPACE = 1
_MILLIMETRES = {1: 1000.0, 3: 0.001}
"""By NIfTI's codes for metres and microns."""


class UnusableImage(Skipped):
    """The message is the reason. It names neither the file nor the participant."""


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise UnusableImage("the file, or the other half of its .hdr/.img pair, is missing or unreadable") from error
    except (ImageFileError, HeaderDataError) as error:
        raise UnusableImage("the file is not a NIfTI image, or its header is damaged") from error
    except (OSError, EOFError, ValueError, OverflowError, zlib.error, deflate.DeflateError) as error:
        # A refusal is remembered for as long as the file's content stays, and a failing disk is no fault of that.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL, errno.EISDIR):
            cause = f"a file could not be read ({error.strerror})"
            raise InputError(Problem("the images", cause, "check the disk and run again", example=path.name)) from error
        raise UnusableImage(_DAMAGED) from error


class Image:
    """A file whose header has been checked. No voxel is read until a volume is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _readable(self._path):
            loaded: Any = nib.load(path, mmap=False)
            if not isinstance(loaded, nib.Nifti1Pair):
                raise UnusableImage("the file has no orientation, since it is not NIfTI: left and right are unknown")
            self._image: Any = loaded
            self._check_size()
            if self.volumes > 1:
                # Kept open, so that the volumes of a compressed 4D file are inflated once when they are read in order.
                self._image = nib.load(path, mmap=False, keep_file_open=True)
            self.affine = self._oriented_affine()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(length) for length in self._image.shape[:3])

    @property
    def volumes(self) -> int:
        return math.prod(int(length) for length in self._image.shape[3:])

    @property
    def is_in_scanner_space(self) -> bool:
        header = self._image.header
        return int(header["sform_code"] or header["qform_code"]) == _SCANNER_SPACE

    def _check_size(self) -> None:
        dtype = self._image.get_data_dtype()
        if len(self.shape) < 3 or min(self.shape) < 2 or self.volumes < 1 or dtype.kind not in "iuf":
            raise UnusableImage("the file is not a three-dimensional map of real numbers")
        if max(self.shape) > MOST_VOXELS_ALONG_AXIS:
            raise UnusableImage(f"the image is over the limit of {MOST_VOXELS_ALONG_AXIS:,} voxels along an axis")
        if math.prod(self.shape) * max(dtype.itemsize, 4) + self._image.dataobj.offset > MOST_BYTES_PER_VOLUME:
            raise UnusableImage(f"the image is over the limit of {MOST_BYTES_PER_VOLUME >> 30} GB for one volume")
        if self.volumes > MOST_VOLUMES:
            raise UnusableImage(f"the file is over the limit of {MOST_VOLUMES:,} volumes")

    def _oriented_affine(self) -> NDArray[np.float64]:
        header = self._image.header
        if not header["sform_code"] and not header["qform_code"]:
            raise UnusableImage("the header has no orientation (sform and qform codes are 0)")
        affine = np.array(self._image.affine, dtype=np.float64)
        if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-30:
            raise UnusableImage("the header has no orientation (its affine is not valid)")
        if header["sform_code"] and header["qform_code"] and np.linalg.det(affine @ header.get_qform()) < 0:
            raise UnusableImage("the header's sform and qform disagree about left and right")
        affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
        if not all(0.05 <= side <= 50 for side in np.linalg.norm(affine[:3, :3], axis=0)):
            raise UnusableImage("the header's voxel sizes are not between 0.05 and 50 mm")
        return affine

    def stored_values(self, volume: int = 0) -> tuple[NDArray[Any], float, float]:
        """One volume as the file holds it, and the slope and intercept that give its true values."""
        proxy = self._image.dataobj
        with _readable(self._path):
            values = self._inflated_at_once()
            if values is None and self._fault:
                raise UnusableImage(self._fault)
            if self.volumes > 1:
                return np.asarray(proxy[(..., *np.unravel_index(volume, proxy.shape[3:], order="F"))]), 1.0, 0.0
            values = np.asarray(proxy.get_unscaled()) if values is None else values
            return values.reshape(self.shape, order="F"), float(proxy.slope), float(proxy.inter)

    @property
    def _declared_size(self) -> int:
        proxy = self._image.dataobj
        return proxy.offset + math.prod(self.shape) * self.volumes * proxy.dtype.itemsize

    @cached_property
    def _fault(self) -> str | None:
        """nibabel stops at the last voxel, so it never reaches the checksum that ends a compressed file."""
        path = self._image.file_map["image"].filename
        if not path.lower().endswith(".gz"):
            return None
        try:
            with gzip.open(path) as stream:
                stream.seek(self._declared_size + _MOST_PADDING)
                return "the file decompresses to more than its header declares" if stream.read(1) else None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return _DAMAGED

    def _inflated_at_once(self) -> NDArray[Any] | None:
        """libdeflate is several times as fast as zlib, for a file whose trailer declares the size that it should."""
        proxy, size = self._image.dataobj, self._declared_size
        if self.volumes > 1 or not self._path.name.endswith(".nii.gz") or self._path.stat().st_size > 2 * size + 1024:
            return None
        packed = self._path.read_bytes()
        if int.from_bytes(packed[-4:], "little") != size:
            return None
        return np.frombuffer(deflate.gzip_decompress(packed), proxy.dtype, offset=proxy.offset)


def named_volume(path: Path) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The values, with zero for NaN, and the affine of an image that the study file names. Raises `InputError`."""
    try:
        image = Image(path)
        if image.volumes > 1:
            raise UnusableImage("the file holds several volumes")
        stored, slope, inter = image.stored_values()
    except UnusableImage as error:
        raise InputError(Problem(path.name, str(error), "give one whole 3D NIfTI image in MNI space")) from error
    return np.nan_to_num(stored.astype(np.float64) * slope + inter, posinf=0, neginf=0), image.affine


def nifti_bytes(volume: NDArray[np.float32], affine: NDArray[np.float64]) -> bytes:
    """A `.nii.gz` file in MNI space, whose bytes depend on the content alone."""
    image = nib.Nifti1Image(volume, affine)
    image.set_sform(affine, code="mni")
    image.set_qform(affine, code="mni")
    image.header.set_xyzt_units("mm")
    return bytes(deflate.gzip_compress(image.to_bytes()))
