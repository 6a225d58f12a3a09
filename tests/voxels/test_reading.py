import errno
import gzip
from pathlib import Path
from unittest.mock import Mock

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cogspan.errors import InputError
from cogspan.voxels.grid import Grid
from cogspan.voxels.nifti import Image, UnusableImage
from cogspan.voxels.reading import read_image, read_map
from cogspan.voxels.settings import PublishedWeights, Recipe
from tests.voxels.synthetic import GRID, flipped, regridded, save, volumes

(VOLUME,) = volumes([50])
FLAT = VOLUME.ravel(order="F")


def read(path, **recipe):
    return read_map(Image(path), Recipe(**{"voxel_size": GRID.voxel_size} | recipe))


def tilted(degrees=8):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", [degrees, degrees / 2], degrees=True).as_matrix()
    return turn @ GRID.affine


def by_nilearn(image, grid):
    from nilearn.image import resample_img

    return resample_img(image, grid.affine, grid.shape, interpolation="linear").get_fdata().ravel(order="F")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr", "a.img", "a.img.gz"])
def test_every_format_gives_the_same_map(tmp_path, name):
    np.testing.assert_array_equal(read(save(tmp_path / name, VOLUME)), FLAT)


def test_orientation_background_and_rounding_change_nothing(tmp_path):
    nudged = GRID.affine + np.random.default_rng(0).normal(0, 1e-4, (4, 4)) * [[1], [1], [1], [0]]
    copies = [
        flipped(VOLUME, GRID.affine),
        flipped(*flipped(VOLUME, GRID.affine, 1), 2),
        (VOLUME.transpose(1, 2, 0), GRID.affine[:, [1, 2, 0, 3]]),
        (np.where(VOLUME == 0, np.nan, VOLUME), GRID.affine),
        (VOLUME.astype(np.float64)[..., None], GRID.affine),
        (VOLUME, nudged),
    ]
    for recipe in ({}, {"voxel_size": 6}, {"smoothing": 12}):
        expected = read(save(tmp_path / "a.nii.gz", VOLUME), **recipe)
        for copy in copies:
            np.testing.assert_array_equal(read(save(tmp_path / "b.nii.gz", *copy), **recipe), expected)
    np.testing.assert_array_equal(read(save(tmp_path / "b.nii.gz", *regridded(VOLUME, GRID.affine))), FLAT)


def test_slopes_byte_order_and_scale_are_applied(tmp_path):
    image = nib.Nifti1Image(VOLUME, GRID.affine, nib.Nifti1Header(endianness=">"), dtype=np.int16)
    image.set_sform(GRID.affine, "mni")
    nib.save(image, tmp_path / "a.nii.gz")
    assert nib.load(tmp_path / "a.nii.gz").dataobj.slope != 1
    np.testing.assert_allclose(read(tmp_path / "a.nii.gz"), FLAT, atol=2e-5)
    as_bytes = save(tmp_path / "b.nii", np.round(VOLUME * 255).clip(0, 255).astype(np.uint8))
    np.testing.assert_allclose(read(as_bytes, scale=255), FLAT, atol=0.002)


def test_a_file_of_several_gzip_members_is_read(tmp_path):
    content = save(tmp_path / "a.nii", VOLUME).read_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:9000]) + gzip.compress(content[9000:]))
    np.testing.assert_array_equal(read(tmp_path / "a.nii.gz"), FLAT)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "affine", [GRID.affine, np.add(GRID.affine, np.outer([1.3, -2.1, 4.7, 0], [0, 0, 0, 1])), tilted()]
)
@pytest.mark.parametrize("smoothing", [0, 12])
def test_resampling_and_smoothing_match_nilearn(tmp_path, affine, smoothing):
    from nilearn.image import smooth_img

    margin = np.eye(4)
    margin[:3, 3] = -4
    path = save(tmp_path / "a.nii", np.pad(VOLUME, 4), affine @ margin)
    expected = by_nilearn(smooth_img(path, smoothing or None), Grid(5))
    np.testing.assert_allclose(read(path, voxel_size=5, smoothing=smoothing), expected, atol=1e-3)


def _with_header(path, affine=GRID.affine, sform=4, qform=None):
    image = nib.Nifti1Image(VOLUME, None)
    image.set_sform(affine, sform)
    image.set_qform(qform, 0 if qform is None else 1)
    nib.save(image, path)


def _rewritten(path, change):
    path.write_bytes(change(save(path, VOLUME).read_bytes()))


def _declaring(path, shape):
    header = nib.Nifti1Image(VOLUME, GRID.affine).header
    header.set_data_shape(shape)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(1000)))


def _with_excess(path):
    path.write_bytes(gzip.compress(nib.Nifti1Image(VOLUME, GRID.affine).to_bytes() + bytes(3 * 2**20)))


REFUSALS = [
    ("a.nii", lambda path: _rewritten(path, lambda content: content[:-100]), "truncated"),
    ("a.nii.gz", lambda path: _rewritten(path, lambda content: content[:-4000]), "truncated"),
    ("a.nii.gz", lambda path: _rewritten(path, lambda content: content[:-8] + bytes(4) + content[-4:]), "damaged"),
    ("a.img.gz", lambda path: _rewritten(path, lambda content: content[:-8] + bytes(4) + content[-4:]), "damaged"),
    ("a.nii", lambda path: path.write_text("id,age\n" * 100), "not a NIfTI"),
    ("a.nii.gz", lambda path: path.touch(), "not a NIfTI"),
    ("a.hdr", lambda path: save(path, VOLUME).with_suffix(".img").unlink(), "other half"),
    ("a.nii", lambda path: save(path, VOLUME * 0), "empty"),
    ("a.nii", lambda path: save(path, VOLUME * np.nan), "empty"),
    ("a.nii", lambda path: save(path, np.round(VOLUME * 3)), "label image"),
    ("a.nii", lambda path: save(path, np.kron(np.arange(125.0).reshape(5, 5, 5), np.ones((4, 4, 4)))), "label image"),
    ("a.nii", lambda path: save(path, VOLUME - 0.4), "negative"),
    ("a.nii", lambda path: save(path, VOLUME, np.diag([9.0, 9, 9, 1])), "native space"),
    ("a.nii", lambda path: _with_header(path, tilted(), sform=1), "native space"),
    ("a.nii", lambda path: _with_header(path, sform=0), "no orientation"),
    ("a.hdr", lambda path: nib.save(nib.AnalyzeImage(VOLUME, GRID.affine), path), "no orientation"),
    ("a.nii", lambda path: _with_header(path, qform=flipped(VOLUME, GRID.affine)[1]), "left and right"),
    ("a.nii", lambda path: save(path, VOLUME[:, :, 10]), "three-dimensional"),
    ("a.nii", lambda path: save(path, np.stack([VOLUME, VOLUME], axis=-1)), "needs an `ids` list"),
    ("a.nii.gz", lambda path: _declaring(path, (30_000, 10, 10)), "limit of 1,024 voxels"),
    ("a.nii.gz", lambda path: _declaring(path, (1000, 1000, 1000)), "limit of 1 GB"),
    ("a.nii.gz", _with_excess, "more than its header declares"),
]


@pytest.mark.parametrize(("name", "write", "reason"), REFUSALS)
def test_what_is_no_usable_map_is_refused_with_its_reason(tmp_path, name, write, reason):
    write(tmp_path / name)
    with pytest.raises(UnusableImage, match=reason):
        read_image(tmp_path / name, None, Recipe(voxel_size=GRID.voxel_size))


def test_a_failing_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    path = save(tmp_path / "a.nii.gz", VOLUME)
    monkeypatch.setattr(Path, "read_bytes", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    with pytest.raises(InputError, match="run again"):
        read(path)


def test_weights_in_two_files_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"save it as \.nii"):
        PublishedWeights(path=save(tmp_path / "weights.hdr", VOLUME), intercept=0)


@pytest.mark.filterwarnings("ignore")
def test_real_maps_give_nilearns_voxels(shared):
    from nilearn.image import resample_img
    from nilearn.maskers import NiftiMasker

    files, grid = sorted((shared / "data/aomic/vbm").glob("sub-*.nii.gz")), Grid()
    mask = resample_img(shared / "data/aomic/vbm/GM226_mask.nii.gz", grid.affine, grid.shape, interpolation="nearest")
    inside = mask.get_fdata() > 0
    ours = [read_map(Image(file), Recipe()).reshape(grid.shape, order="F")[inside] for file in files]
    masker = NiftiMasker(shared / "data/aomic/vbm/GM226_mask.nii.gz").fit()
    theirs = [masker.inverse_transform(masker.transform(file)).get_fdata()[::-1][inside] for file in files]
    assert len(files) == 10
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-19)


def test_real_label_images_are_refused(shared):
    files = sorted((shared / "data/aomic/not_grey_matter").glob("*.nii.gz"))
    assert len(files) == 2
    for file in files:
        with pytest.raises(UnusableImage, match="label image"):
            read_image(file, None, Recipe())
