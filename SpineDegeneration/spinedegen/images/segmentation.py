"""Label maps as Slicer's .seg.nrrd, and any label file as a label map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from spinedegen.errors import InputError
from spinedegen.images.image import Grid, Image
from spinedegen.images.read import as_image, read_image, read_itk
from spinedegen.images.resample import on_grid

ANATOMY = ("123037004", "Anatomical Structure")
VERTEBRA = ("51282000", "Vertebra")
BONE_COLOUR = (0.89, 0.82, 0.68)


@dataclass(frozen=True)
class Segment:
    label: int
    name: str
    colour: tuple[float, ...]
    snomed: tuple[str, str]  # code and meaning

    @property
    def id(self) -> str:
        """Carries the label, because Slicer may store a segment under another value."""
        return f"label_{self.label}"

    @property
    def terminology(self) -> str:
        return (
            "Segmentation category and type - DICOM master list"
            f"~SCT^{'^'.join(ANATOMY)}~SCT^{'^'.join(self.snomed)}~^^~Anatomic codes - DICOM master list~^^~^^"
        )


def label_of(segment_id: str) -> int | None:
    number = segment_id.removeprefix("label_")
    return int(number) if number != segment_id and number.isdecimal() else None


def write_segmentation(labels: Image, segments: Sequence[Segment], path: Path) -> None:
    image = labels.to_itk()
    for n, segment in enumerate(segments):
        fields = {
            "ID": segment.id,
            "Name": segment.name,
            "Color": " ".join(f"{part:.3f}" for part in segment.colour),
            "LabelValue": str(segment.label),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in image.GetSize()),
            "Tags": f"TerminologyEntry:{segment.terminology}|",
        }
        for key, value in fields.items():
            image.SetMetaData(f"Segment{n}_{key}", value)
    image.SetMetaData("Segmentation_SourceRepresentation", "Binary labelmap")
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written. Is the disk full?") from error


def read_labels(path: Path | str, label_named: Callable[[str], int | None] = lambda name: None) -> Image:
    """A label map from any image file. Segments that Slicer saved are known by their ID or name."""
    path = Path(path)
    if path.is_file() and path.name.lower().endswith(".nrrd"):
        image = read_itk(path)
        if image.HasMetaDataKey("Segment0_ID"):
            return _flatten(image, path, label_named)
        return as_labels(as_image(image, path))
    return as_labels(read_image(path))


def as_labels(image: Image) -> Image:
    with np.errstate(invalid="ignore"):
        labels = image.array.astype(np.uint8, copy=False)
    if labels is not image.array and not np.array_equal(labels, image.array):
        raise InputError("The segmentation holds values that are not whole numbers from 0 to 255.")
    return image.with_array(labels)


def labels_for(labels: Image, scan: Image) -> Image:
    """A label map on the scan's grid."""
    if labels.grid.shape == scan.grid.shape and not labels.acquisition.oriented:
        return replace(labels, grid=scan.grid)  # a picture has no geometry of its own
    placed = on_grid(labels, scan.grid)
    given = np.count_nonzero(labels.array) * labels.grid.voxel_mm3
    if np.count_nonzero(placed.array) * scan.grid.voxel_mm3 < 0.2 * given:
        raise InputError("The segmentation lies outside the scan. Check that it was made for this scan.")
    return placed


def _flatten(image: sitk.Image, path: Path, label_named: Callable[[str], int | None]) -> Image:
    layered = image.GetNumberOfComponentsPerPixel() > 1
    layers = sitk.GetArrayViewFromImage(image)
    layers = layers if layered else layers[..., None]
    grid: Grid = as_image(sitk.VectorIndexSelectionCast(image, 0) if layered else image, path).grid
    labels = np.zeros(grid.shape, np.uint8)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    for prefix in [key[:-2] for key in header if key.startswith("Segment") and key.endswith("_ID")]:
        stored = int(header.get(f"{prefix}LabelValue", 1))
        label = label_of(header[f"{prefix}ID"]) or label_named(header.get(f"{prefix}Name", "")) or stored
        if not 0 < label < 256:
            raise InputError(f"{path.name} has the label {label}. Labels run from 1 to 255.")
        labels[layers[..., int(header.get(f"{prefix}Layer", 0))] == stored] = label
    return Image(labels, grid)
