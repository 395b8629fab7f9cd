"""The one reader for every image that the product takes."""

import gzip
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import SimpleITK as sitk

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Acquisition, Grid, Image
from spinedegen.images.limits import check_size

PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
VOLUMES = {
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


def read_image(
    source: Path | str | Sequence[Path],
    mm_per_pixel: float | None = None,
    *,
    series: str | None = None,
    want: str = "any",
) -> Image:
    """Read a DICOM folder, file or list of files, NIfTI, NRRD, MetaImage, PNG, JPEG or TIFF.

    `mm_per_pixel` is the scale of a 2D image. Among several DICOM series, `series` names one;
    otherwise `want` says which kind to look for (see `dicom_series.WANTED`).
    """
    paths = [Path(source)] if isinstance(source, Path | str) else list(source)
    if absent := next((path for path in paths if not path.exists()), None):
        raise InputError(f"{absent} does not exist.")
    path = paths[0]
    if path.is_file() and path.name.lower().endswith(PICTURES):
        image = _read_picture(path)
    elif path.is_file() and path.name.lower().endswith(tuple(VOLUMES)):
        image = as_image(read_itk(path), path)
    else:
        from spinedegen.images.dicom import read_dicom  # pydicom is slow to import

        image = read_dicom(paths, series, want)
    if image.array.dtype.kind == "f" and not np.isfinite(image.array).all():
        image = image.with_array(np.nan_to_num(image.array, posinf=0, neginf=0))
    return image if mm_per_pixel is None else with_scale(image, mm_per_pixel)


def with_scale(image: Image, mm_per_pixel: float) -> Image:
    """A 2D image whose pixels are this wide. Pixels that are not square keep their proportions."""
    if not 0.01 <= mm_per_pixel <= 10:
        raise InputError(f"A scale of {mm_per_pixel} mm per pixel is not possible: give 0.01 to 10.")
    if min(image.grid.shape) > 1:
        raise InputError("--mm-per-pixel is for single pictures. A volume has its own spacing.")
    across = max(axis for axis, size in enumerate(image.grid.shape) if size > 1)
    affine = image.grid.affine.copy()
    affine[:3, :3] *= mm_per_pixel / image.grid.spacing[across]
    return Image(image.array, Grid(image.grid.shape, affine), replace(image.acquisition, scale_source="user"))


def picture(array: Array, acquisition: Acquisition, spacing: tuple[float, float] = (1.0, 1.0)) -> Image:
    """A 2D array (rows, columns) as one sagittal slice."""
    grid = Grid.from_axes((1, *array.shape), SAGITTAL * [-spacing[1], *spacing], np.zeros(3))
    return Image(array[None], grid, acquisition)


def read_itk(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(next(io for end, io in VOLUMES.items() if path.name.lower().endswith(end)))
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_size(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path.name)
        if reader.GetImageIO() == "NiftiImageIO":
            _check_nifti_is_whole(path, reader)
        return reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path.name} cannot be read: the file is truncated or damaged.") from error


def as_image(image: sitk.Image, path: Path) -> Image:
    if image.GetNumberOfComponentsPerPixel() > 1 or math.prod(image.GetSize()[3:]) > 1:
        raise InputError(f"{path.name} holds several volumes or channels. Save the one to measure alone.")
    if image.GetDimension() == 2:
        acquisition = Acquisition(oriented=False)
        return picture(sitk.GetArrayFromImage(image), acquisition, image.GetSpacing()[::-1])
    return Image.from_itk(image[:, :, :, 0] if image.GetDimension() == 4 else image)


def _check_nifti_is_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills the missing end of a NIfTI file with zeros and reports nothing."""
    voxel_bytes = int(header.GetMetaData("bitpix")) // 8
    needed = float(header.GetMetaData("vox_offset")) + math.prod(header.GetSize()) * voxel_bytes
    with path.open("rb") as file:
        size = file.seek(0, 2)
        if path.suffix.lower() == ".gz":
            file.seek(-4, 2)
            size = int.from_bytes(file.read(), "little")  # gzip ends with its unpacked size
            if size != needed:  # cut short, or packed in several parts
                with gzip.open(path) as unpacked:
                    size = unpacked.seek(0, 2)
    if size < needed:
        raise EOFError


def _read_picture(path: Path) -> Image:
    try:
        with PIL.Image.open(path) as file:
            check_size(file.width * file.height, path.name, flat=True)
            if getattr(file, "n_frames", 1) > 1 and file.format == "TIFF":
                raise InputError(f"{path.name} has several pages and no slice spacing. Save it as NIfTI.")
            upright = PIL.ImageOps.exif_transpose(file)
            array = np.asarray(upright if upright.mode[0] in "IF" else upright.convert("L"))
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path.name} has too many pixels: the limit is 80 million.") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path.name} cannot be read: the file is truncated or damaged.") from error
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return picture(native, Acquisition(scale_source=None, oriented=False))
