"""A DICOM series or radiograph as an image."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.dicom_series import RADIOGRAPHS, Frame, Stack, choose_stack, find_stacks
from spinedegen.images.image import Acquisition, Grid, Image
from spinedegen.images.limits import check_size
from spinedegen.images.read import picture


def read_dicom(paths: Sequence[Path], series: str | None, want: str) -> Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # scanners break the standard in harmless ways
            return _read_stack(choose_stack(find_stacks(paths), series, want))
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{paths[0].name} has a damaged or incomplete DICOM header ({error}).") from error


def film_scale(header: pydicom.Dataset) -> tuple[tuple[float, float], str | None]:
    """A radiograph's row and column spacing, and where it comes from (PS3.3 section 10.7)."""
    pixel, imager, aspect = (_pair(header, n) for n in ("PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"))
    magnification = float(header.get("EstimatedRadiographicMagnificationFactor") or 0)
    if pixel and (header.get("PixelSpacingCalibrationType") or (imager and not np.allclose(pixel, imager))):
        return pixel, "calibrated PixelSpacing"
    if imager and magnification > 1:
        return (imager[0] / magnification, imager[1] / magnification), "ImagerPixelSpacing / magnification"
    if imager:
        return imager, "ImagerPixelSpacing"
    if pixel:
        return pixel, "PixelSpacing of unknown calibration"
    return (aspect[0] / aspect[1] if aspect else 1.0, 1.0), None


def _pair(header: pydicom.Dataset, name: str) -> tuple[float, float] | None:
    values = np.atleast_1d(np.array(header.get(name) or [], float))
    return (float(values[0]), float(values[1])) if len(values) == 2 and (values > 0).all() else None


def _read_stack(stack: Stack) -> Image:
    header, first = stack.header, stack.frames[0]
    check_size(header.Rows * header.Columns, first.path.name, flat=True)
    check_size(
        header.Rows * header.Columns * max(len(stack.frames), int(header.get("NumberOfFrames") or 1)), stack.name
    )
    acquisition = Acquisition(header.get("Modality"), first.echo_time_ms, stack.name, files=(str(first.path),))
    if acquisition.modality in RADIOGRAPHS or first.orientation is None or first.position is None:
        spacing, source = film_scale(header)
        values = apply_voi_lut(apply_modality_lut(_stored_values(first.path)[first.index], header), header)
        if header.get("PhotometricInterpretation") == "MONOCHROME1":
            values = values.max() - values
        return picture(values.astype(np.float32), replace(acquisition, scale_source=source, oriented=False), spacing)

    along_row, along_column = first.orientation
    normal = np.cross(along_row, along_column)
    frames = sorted(stack.frames, key=lambda frame: float(frame.position @ normal))
    positions = np.array([frame.position for frame in frames])
    thickness = float(first.get("PixelMeasuresSequence", "SliceThickness") or 1)
    step = _slice_step(positions, stack) if len(frames) > 1 else normal * thickness
    rows_mm, columns_mm = map(float, first.get("PixelMeasuresSequence", "PixelSpacing"))
    steps = np.column_stack([step, along_column * rows_mm, along_row * columns_mm])
    files = {path: _stored_values(path) for path in {frame.path for frame in frames}}
    array = np.stack([_rescaled(files[frame.path][frame.index], frame) for frame in frames])
    acquisition = replace(acquisition, files=tuple(dict.fromkeys(str(frame.path) for frame in frames)))
    return Image(array, Grid.from_axes(array.shape, steps, positions[0]), acquisition)


def _slice_step(positions: Array, stack: Stack) -> Array:
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < 0.01:
        raise InputError(f"In {stack.name}, two slices lie at one position. Remove the duplicates.")
    if np.ptp(gaps) > 0.1 * gaps.min():
        raise InputError(
            f"In {stack.name}, slices are missing: they lie {gaps.min():.1f} to {gaps.max():.1f} mm apart."
        )
    return (positions[-1] - positions[0]) / len(gaps)


def _rescaled(stored: Array, frame: Frame) -> Array:
    slope, intercept = (frame.get("PixelValueTransformationSequence", f"Rescale{n}") for n in ("Slope", "Intercept"))
    slope, intercept = float(slope or 1), float(intercept or 0)
    if frame.header.get("PhotometricInterpretation") == "MONOCHROME1":
        slope, intercept = -slope, -intercept
    return stored if (slope, intercept) == (1, 0) else stored * np.float32(slope) + np.float32(intercept)


def _stored_values(path: Path) -> Array:
    """A file's frames as stored: not rescaled, windowed or inverted."""
    try:
        dataset = pydicom.dcmread(path)
        syntax = dataset.file_meta.TransferSyntaxUID
        values = (
            dataset.pixel_array if pydicom.pixels.get_decoder(syntax).is_available else _decoded_by_itk(path, dataset)
        )
    except (ValueError, RuntimeError, AttributeError, EOFError, OSError, NotImplementedError) as error:
        raise InputError(f"{path.name} cannot be read: its pixels are truncated or damaged.") from error
    return values.reshape(-1, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)[..., 0]


def _decoded_by_itk(path: Path, dataset: pydicom.Dataset) -> Array:
    """Lossless JPEG, for which pydicom ships no decoder. ITK inverts and rescales, and both are undone."""
    values = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")).astype(np.float32)
    frame = Frame(path, 0, dataset)
    slope, intercept = (frame.get("PixelValueTransformationSequence", f"Rescale{n}") for n in ("Slope", "Intercept"))
    values = np.round((values - float(intercept or 0)) / float(slope or 1)).astype(np.int32)
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    return (-1 if dataset.PixelRepresentation else 2**dataset.BitsStored - 1) - values if inverted else values
